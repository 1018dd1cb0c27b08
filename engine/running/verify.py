"""Confirming a run's pins and verdicts by replaying its tool calls. Nothing is changed, and no model is called."""

from engine.config.campaign import Campaign
from engine.config.manifest import manifest_for
from engine.pins import changes
from engine.records.run import Run
from engine.records.trial import Detail, Trial
from engine.running.runner import Runner, open_runner
from engine.running.slow_work import SlowWork
from engine.sandbox.protocol import DEFINITION
from engine.suites.protocol import Case
from engine.trial.config import TrialConfig
from engine.trial.replay import EffectsDiffer, ReplayError, replay


async def verify(campaign: Campaign, run: Run) -> tuple[int, list[str]]:
    """The number of trials replayed, and each departure from the pins or a verdict."""
    old, new = run.manifest, manifest_for(campaign.select(campaign.agents.values()), run.path)
    problems = [f"Since the run, {change.text}." for change in changes(old, new, old.models, old.tasks)]
    lost = [name for name, pin in old.tasks.items() if pin.active and name not in campaign.cases]
    problems += [f'The campaign no longer has the task "{name}".' for name in lost]
    replayed, config = 0, TrialConfig(seed=old.settings["seed"], claims="claims" in old.settings)
    async with open_runner(config, lambda _: None) as runner:
        with SlowWork() as slow:
            for trial in run.trials():
                if trial.status != "error" and trial.task in campaign.cases and run.is_whole(trial):
                    replayed += 1
                    with slow.step(f"{trial.label}: its replay has yet to finish"):
                        problem = await _departure(runner, campaign.cases[trial.task], trial, run.detail(trial))
                    if problem:
                        problems.append(f"{trial.label}: {problem}")
    return replayed, problems + [f"A record is damaged: {place}." for place in sorted(run.damage)]


async def _departure(runner: Runner, case: Case, trial: Trial, stored: Detail) -> str:
    cause = ""
    try:
        replayed = await replay(case, stored, runner.config.world_seed(trial.task, trial.repeat))
    except EffectsDiffer as difference:
        replayed, cause = difference.replayed, f", and {difference}"
    except ReplayError as error:
        return str(error)
    if any(DEFINITION in effect.row for effect in stored.effects):  # no replay makes, alters or drops a table
        replayed.violations = stored.violations
    again, _ = await runner.regrade(case, trial, replayed)
    if (again.status, again.kinds, again.fields) != (trial.status, trial.kinds, trial.fields):
        return f"stored as {_summary(trial)}, but a replay gives {_summary(again)}{cause}."
    return ""


def _summary(trial: Trial) -> str:
    return trial.status + (f" ({', '.join(trial.kinds)})" if trial.kinds else "")
