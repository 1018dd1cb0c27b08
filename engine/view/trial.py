"""All that the page shows of one trial."""

from collections.abc import Iterator

from msgspec import Struct

from engine.errors import InputError
from engine.records.run import DamagedRecord, Run
from engine.records.transcript import Prompt
from engine.records.trial import Detail, Trial
from engine.report import numbers
from engine.report.evidence import EmbeddedFinding, blamed_calls, embedded_finding
from engine.report.tables import SIGNATURE_NAMES
from engine.report.trial_text import TranscriptLine, last_claim, show_command
from engine.view.alignment import Pair, align, distance, steps_of
from engine.view.index import Cell, Entry, Index
from engine.view.transcript import readable_lines

MAX_PASSES_TRIED = 20  # the usual number of repeats


class Address(Struct, forbid_unknown_fields=True):
    model: str
    task: str
    repeat: int


class Rubric(Struct):
    text: str
    met: bool
    reason: str


class NearestPass(Struct):
    model: str
    repeat: int
    pairs: list[Pair]


class WholeTrial(Struct, kw_only=True):
    model: str
    task: str
    repeat: int
    status: str
    silent: bool | None
    facts: list[str]
    statuses: dict[int, str]  # of each repeat of this model and task
    claim: str
    faults: list[EmbeddedFinding]
    notes: list[EmbeddedFinding]
    rubrics: list[Rubric]
    error: str
    blamed: list[int]
    system: list[str]
    tools: list[tuple[str, str]]  # each name and description
    transcript: list[TranscriptLine]
    nearest: NearestPass | None
    command: str


def whole_trial(index: Index, address: Address) -> WholeTrial:
    index.check_model(address.model)
    cell = index.cell(address.model, address.task)
    entry = next((each for each in cell.entries if each.repeat == address.repeat), None)
    if entry is None:
        raise InputError(f"{address.model} has no trial #{address.repeat} of {address.task} yet.")
    run, trial = cell.index.run, cell.index.trial(entry)
    detail = run.detail(trial)
    prompt = _prompt(run, detail)
    return WholeTrial(
        model=address.model,
        task=trial.task,
        repeat=trial.repeat,
        status=trial.status,
        silent=trial.silent,
        facts=list(_facts(trial, run)),
        statuses={each.repeat: each.outcome.status for each in cell.entries},
        claim=last_claim(detail),
        faults=[embedded_finding(finding) for finding in detail.findings],
        notes=[embedded_finding(finding) for finding in detail.notes],
        rubrics=[Rubric(text, met, detail.reasons.get(text, "")) for text, met in detail.answers.items()],
        error="\n\n".join(filter(None, (trial.error, detail.traceback))),
        blamed=blamed_calls(detail),
        system=list(prompt.system),
        tools=[(tool.name, tool.description) for tool in prompt.tools],
        transcript=readable_lines(detail),
        nearest=_nearest_pass(index, cell, detail) if trial.status == "fail" and detail.messages else None,
        command=show_command(run.path, trial),
    )


def _prompt(run: Run, detail: Detail) -> Prompt:
    try:
        return run.prompt(detail.prompt) if detail.prompt else Prompt(())
    except InputError as error:  # the rest of the trial is still worth reading
        return Prompt((str(error),))


def _facts(trial: Trial, run: Run) -> Iterator[str]:
    if run.manifest.models[trial.model].simulated:
        yield "simulated"
    if trial.signature:
        yield SIGNATURE_NAMES[trial.signature]
    yield f"ended: {trial.ending}"
    if trial.seconds is not None:
        yield numbers.seconds(trial.seconds)
    if trial.agent.tokens:
        yield f"{'at least ' if trial.agent.unmetered else ''}{trial.agent.tokens:,} tokens"
    if trial.agent.usd:
        yield numbers.dollars(trial.agent.usd)
    if trial.attempt > 1:
        yield f"attempt {trial.attempt}"
    if trial.flags:
        yield f"flagged: {', '.join(trial.flags)}"


def _nearest_pass(index: Index, own: Cell, failure: Detail) -> NearestPass | None:
    """Of the same model. If that never passed the task, of the same one in another run, and failing that of any."""
    cells = list(index.cells(own.task))
    namesakes = [cell for cell in cells if index.models[cell.name][1] == index.models[own.name][1]]
    candidates = []
    for cell, entry in (_passes([own]) or _passes(namesakes) or _passes(cells))[:MAX_PASSES_TRIED]:
        try:
            candidates.append((cell.name, entry.repeat, steps_of(cell.index.run.detail(cell.index.trial(entry)))))
        except DamagedRecord:
            continue
    if not candidates:
        return None
    steps = steps_of(failure)
    candidates.sort(key=lambda candidate: distance(steps, candidate[2]))
    model, repeat, _ = candidates[0]
    return NearestPass(model, repeat, align(steps, [each for _, _, each in candidates], failure.findings))


def _passes(cells: list[Cell]) -> list[tuple[Cell, Entry]]:
    return [(cell, entry) for cell in cells for entry in cell.entries if entry.outcome.status == "pass"]
