"""The difficulty band: the target passes at most 1 of 3 trials, and the teacher at least 2."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from engine.config.campaign import Campaign, Selection
from engine.config.manifest import manifest_for
from engine.pins import changes
from engine.records.run import Run
from engine.records.trial import Trial
from engine.running.campaign import run_campaign
from engine.running.regrade import regrade
from engine.suites.protocol import Case
from engine.synthesis.candidates import Interrupted, Rejected, Stopped

TRIALS, _TARGET_AT_MOST, _TEACHER_AT_LEAST = 3, 1, 2


def band_trials(campaign: Campaign, models: Sequence[str], cases: Sequence[Case]) -> Selection:
    agents, by_id = {name: campaign.agents[name] for name in models}, {case.id: case for case in cases}
    return Selection(campaign=campaign, agents=agents, config=campaign.config, cases=by_id, repeats=TRIALS)


class DifficultyBand:
    """Every batch resumes the same run, which so keeps one budget and knows what is already paid for."""

    def __init__(self, campaign: Campaign, run: Path, target: str, teacher: str, *, in_terminal: bool) -> None:
        self._campaign, self._run, self._in_terminal = campaign, run, in_terminal
        self._target, self._teacher = target, teacher
        graded = {(t.model, t.task, t.repeat) for batch in Run(run).history() for t in batch if t.status != "error"}
        self._graded_before = Counter(slot[:2] for slot in graded)

    async def rejections(self, cases: Sequence[Case]) -> dict[str, Rejected]:
        """The teacher, which is usually the dearer, meets only what the target fails."""
        rejected = {}
        for model in self._target, self._teacher:
            left = [case for case in cases if case.id not in rejected]
            if not left:
                break
            for task, trials in (await self._trials(model, left)).items():
                passed = sum(trial.status == "pass" for trial in trials)
                errors = [trial.error for trial in trials if trial.error]
                score = f"{model} passed {passed} of {TRIALS}."
                if model == self._target and passed > _TARGET_AT_MOST:
                    rejected[task] = Rejected("too_easy", score)
                elif errors:
                    rejected[task] = Rejected("errors", errors[0])
                elif model == self._teacher and passed < _TEACHER_AT_LEAST:
                    rejected[task] = Rejected("too_hard", score)
        return rejected

    async def _trials(self, model: str, cases: Sequence[Case]) -> dict[str, list[Trial]]:
        has_work = any(self._graded_before[model, case.id] < TRIALS for case in cases)
        selection = band_trials(self._campaign, [model], cases)
        await self._regrade_if_checks_changed(selection)
        outcome = await run_campaign(selection, self._run, in_terminal=self._in_terminal and has_work)
        if outcome.interrupted:
            raise Interrupted("Interrupted.")
        trials = defaultdict(list)
        for trial in Run(self._run).trials():
            trials[trial.task].append(trial)
        if any(len(trials[case.id]) < TRIALS for case in cases):
            raise Stopped(outcome.halted or f"{model} is stopped: {outcome.stopped.get(model, 'trials are missing.')}")
        return trials

    async def _regrade_if_checks_changed(self, selection: Selection) -> None:
        """As they may have with an upgrade, since the round began."""
        run = Run(self._run)
        found = changes(run.manifest, manifest_for(selection, self._run), selection.agents, selection.cases)
        if any(change.regradable for change in found):
            regraded = await regrade(self._campaign, run, selection.cases)
            if regraded.halted:
                raise Stopped(regraded.halted)
