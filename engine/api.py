"""Running campaigns from Python."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from os import PathLike
from pathlib import Path

import anyio.to_thread
from anyio.from_thread import start_blocking_portal

from engine.agents.function import FunctionAgent
from engine.agents.protocol import Agent, AgentContext
from engine.agents.settings import AgentSettings
from engine.config.campaign import Selection, load_campaign
from engine.errors import InputError, suggest, ungrouped
from engine.metrics.figures import Report
from engine.metrics.summary import summarize
from engine.records.folders import run_folder
from engine.records.manifest import MAX_REPEATS
from engine.records.run import Run
from engine.report.trial_text import verdict_text
from engine.running.campaign import run_campaign
from engine.running.loop import LOOP_OPTIONS, run_loop
from engine.suites.selection import matches
from engine.trial.episode import AgentFunction

_SHOWN_FAILURES = 5


async def run_async(
    campaign: str | PathLike[str],
    *,
    agents: Mapping[str, AgentFunction] | None = None,
    output: str | PathLike[str] | None = None,
    fresh: bool = False,
) -> Report:
    """Run a campaign, or resume it, and return its report. Cancelling leaves the run resumable.

    Args:
        agents: Async functions of an Episode, by name, to run in place of the campaign's [[models]].
        output: The run's folder, in place of the campaign's own.
        fresh: Start a new run beside the old one.

    Raises InputError before anything is spent. A run that stops short gives a report that isn't `complete`.

    It shows no progress, and handles no signals. The loop's thread limits are lifted until it returns. A default
    executor that you set on uvloop can't be read, so set it again afterwards.
    """
    selection = await anyio.to_thread.run_sync(lambda: load_campaign(Path(campaign)).select(_agents(agents)))
    folder = run_folder(selection.campaign.output, Path(output) if output else None, fresh=fresh)
    return await _report(selection, folder)


def run(
    campaign: str | PathLike[str],
    *,
    agents: Mapping[str, AgentFunction] | None = None,
    output: str | PathLike[str] | None = None,
    fresh: bool = False,
) -> Report:
    """`run_async`, for code that isn't async."""
    return _wait(partial(run_async, campaign, agents=agents, output=output, fresh=fresh))


def assert_dependable(
    campaign: str | PathLike[str],
    tasks: str = "*",
    *,
    agent: AgentFunction | None = None,
    repeats: int | None = None,
    allow_crashes: bool = False,
) -> Report:
    """For a test: run the tasks that match a glob afresh, and fail with the findings unless every trial passes.

    It runs in the test's own process, into a temporary run, and shows the first five trials that did not pass.

    Args:
        agent: Tested in place of the campaign's [[models]].
        repeats: In place of the campaign's own.
        allow_crashes: Let an agent that crashed pass, if the state that it left is right.
    """
    __tracebackhide__ = True
    loaded = load_campaign(Path(campaign))
    if not (cases := [case for name, case in loaded.cases.items() if matches(name, tasks)]):
        raise InputError(f'{campaign} has no task that matches "{tasks}". {suggest(tasks, loaded.cases)}')
    if repeats is not None and not 1 <= repeats <= MAX_REPEATS:
        raise InputError(f"repeats must be from 1 to {MAX_REPEATS:,}.")
    # With its cases given, it runs in this process, where the test's patches and breakpoints apply.
    selection = loaded.select(_agents({getattr(agent, "__name__", "agent"): agent} if agent else None), cases, repeats)
    with tempfile.TemporaryDirectory() as folder:
        report, stored = _wait(partial(_report, selection, Path(folder))), Run(Path(folder))
        trials = sorted(stored.trials(), key=lambda trial: (trial.repeat, trial.task))
        crashes = [] if allow_crashes else [trial for trial in trials if trial.crashed]
        failures = [trial for trial in trials if trial.status != "pass"] or crashes
        if report.complete and not failures:
            return report
        planned = sum(model.planned for model in report.models)
        lines = [f"{sum(model.passed for model in report.models)} of {planned} trials passed."]
        if crashes:
            lines.append(f"The agent crashed in {len(crashes)} trials:\n{stored.detail(crashes[0]).traceback}")
        lines += [verdict_text(trial, stored.detail(trial)) for trial in failures[:_SHOWN_FAILURES]]
    raise AssertionError("\n\n".join(lines + report.notes))


def _agents(functions: Mapping[str, AgentFunction] | None) -> list[Agent] | None:
    if not functions:
        return None
    return [
        FunctionAgent(AgentSettings(name=name), AgentContext(f'The agent "{name}"'), function)
        for name, function in functions.items()
    ]


async def _report(selection: Selection, folder: Path) -> Report:
    folder = folder.absolute()  # an agent or a tool may change directory
    with ungrouped():
        outcome = await run_campaign(selection, folder)
    report = await anyio.to_thread.run_sync(summarize, [Run(folder)])
    report.notes.extend(f"{model} is stopped: {reason}" for model, reason in outcome.stopped.items())
    report.notes.extend(filter(None, [outcome.halted]))
    return report


def _wait(work: Callable[[], Awaitable[Report]]) -> Report:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        # As in a notebook, where a loop is always running. An interrupt here cancels the work in that thread.
        with start_blocking_portal(backend_options=LOOP_OPTIONS) as portal:
            return portal.call(work)
    return run_loop(work)
