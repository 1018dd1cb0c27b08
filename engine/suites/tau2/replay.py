"""Making the calls of imported trials again, to recover their effects and findings. No model is called.

Each task is graded as the results state it, with the answers that their judge gave. If a writing call gives another
result, or the verdict differs, the trial keeps the source's verdict and findings, and is flagged `unreplayed`.
"""

import json
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from engine.checks.grade import grade, inspect
from engine.checks.protocol import Evidence
from engine.errors import InputError
from engine.grading.values import show
from engine.records.importers.harness import ImportedTrial, Results
from engine.records.importers.tau2 import NAME
from engine.records.transcript import Message, exchanges
from engine.records.trial import Finding
from engine.sandbox.protocol import Sandbox
from engine.suites.tau2.case import Tau2Case
from engine.suites.tau2.suite import Benchmark, case_of


class _Unreplayable(Exception):
    """The message says why."""


async def replay(results: Results, checkout: Path) -> Results:
    """The verdicts stay the source's own. Each task is as the results state it, since tasks change between releases."""
    if results.source != NAME:
        raise InputError(f"Only the results of {NAME} can be replayed, and these are of {results.source}.")
    benchmark, trials = Benchmark(checkout), list(results.trials)
    graded = [trial for _, trial in trials if trial.status != "error"]

    @cache
    def case_for(task: str) -> Tau2Case:
        if task not in results.tasks:
            raise _Unreplayable("the results don't list its task")
        return case_of(benchmark, task.split("/")[1], results.tasks[task])

    problems, idle_passes = [], set()
    for trial in graded:
        try:
            case = case_for(trial.task)
            if case.idle_passes:
                idle_passes.add(trial.task)
            await _replay(trial, case)
        except Exception as error:  # a task of another release may not load here, or may break upstream's checks
            reason = str(error) if isinstance(error, _Unreplayable | InputError) else f"{error!r:.300}"
            trial.flags = ("unreplayed",)
            trial.notes = [Finding("check", f"it did not replay: {reason}")]
            problems.append(f"The first is of {trial.task}: {reason}")
    for _, trial in trials:
        trial.pin.idle_passes = trial.task in idle_passes
    note = f"A replay reproduced {len(graded) - len(problems):,} of {len(graded):,} verdicts."
    if problems:
        note += f" The others are flagged as unreplayed, and keep the source's findings. {problems[0]}"
    return replace(results, trials=trials, notes=[*results.notes, note])


async def _replay(trial: ImportedTrial, case: Tau2Case) -> None:
    """The trial is changed only if its verdict is reproduced."""
    if not trial.messages:
        raise _Unreplayable("it has no transcript")
    sandbox = await case.template.open(0)
    await _make_calls(case, sandbox, trial.messages)
    evidence = Evidence(
        messages=trial.messages,
        effects=sandbox.effects,
        ending=trial.ending,
        backend=case.backend,
        violations=await inspect(case.checks, case.backend, sandbox, trial.messages),
        answers=trial.answers,
    )
    verdict = await grade(case.checks, case.backend.tools, evidence)
    if verdict.findings and trial.status == "pass":
        raise _Unreplayable(f"it passed in the source, and fails here ({' '.join(str(verdict.findings[0]).split())})")
    if not verdict.findings and trial.status == "fail":
        raise _Unreplayable("it failed in the source, and passes here")
    trial.verdict, trial.findings, trial.effects = verdict, verdict.findings, sandbox.effects
    trial.flags, trial.notes = tuple(sorted(evidence.flags)), evidence.notes


async def _make_calls(case: Tau2Case, sandbox: Sandbox, messages: list[Message]) -> None:
    """As upstream does, it requires the same result only of a tool that writes."""
    by_user = {call.number for message in messages if message.role == "user" for call in message.calls}
    for call, recorded in exchanges(messages):
        result = case.refusal(call, "user" if call.number in by_user else "assistant") or await sandbox.call(call)
        tool = case.backend.tools.get(call.name)
        if tool and tool.writes and _parsed(result.text) != _parsed(recorded.text):
            difference = f"{show(recorded.text)} in the source, and {show(result.text)} here"
            raise _Unreplayable(f"call {call.number}, {call.name}, gave {difference}")


def _parsed(result: str) -> object:
    try:
        return json.loads(result)
    except (ValueError, RecursionError):
        return result
