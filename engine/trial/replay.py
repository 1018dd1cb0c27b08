"""Making a stored trial's tool calls again, on a clean clone."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest

import anyio
from msgspec.structs import replace

from engine.checks.custom import CheckError
from engine.checks.grade import inspect
from engine.grading.state import ignored
from engine.records.transcript import Effect, exchanges
from engine.records.trial import Detail
from engine.suites.protocol import Case


class ReplayError(Exception):
    """A tool or a Python check has a bug."""


class EffectsDiffer(ReplayError):
    """The calls do not rebuild the state that the trial left, so no check may be put to what they do build."""

    def __init__(self, reason: str, replayed: Detail) -> None:
        super().__init__(reason)
        self.replayed = replayed


async def replay(case: Case, detail: Detail, world_seed: int) -> Detail:
    """The record with its effects and violations found anew. Calls that never reached a tool are left out."""
    try:
        replayed = await _replay(case, detail, world_seed)
    except CheckError as error:
        raise ReplayError(str(error)) from None
    except (Exception, SystemExit) as bug:
        raise ReplayError(f"a tool fails on replay: {type(bug).__name__}: {bug}") from None
    for old, new in zip_longest(_graded(case, detail.effects), _graded(case, replayed.effects)):
        if old != new:
            number = min(effect.call for effect in (old, new) if effect)
            tool = next((call.name for call, _ in exchanges(detail.messages) if call.number == number), None)
            cause = f'the tool "{tool}"' if tool else "what was written outside any call"
            raise EffectsDiffer(f"{cause} has other effects on replay", replayed)
    return replayed


def _graded(case: Case, effects: Sequence[Effect]) -> Iterator[Effect]:
    """Without the columns that the backend ignores, and those that are null, which a record may leave out."""
    ignore = case.backend.ignore
    for effect in effects:
        row = {c: v for c, v in effect.row.items() if v is not None and not ignored(ignore, effect.table, c)}
        if row:
            yield Effect(effect.table, effect.op, effect.key, row, call=effect.call)


async def _replay(case: Case, detail: Detail, world_seed: int) -> Detail:
    start = max((n for n, message in enumerate(detail.messages) if message.rollback), default=0)
    sandbox = await case.template.open(world_seed)
    try:
        if not await sandbox.restore(detail.effects):
            for call, result in exchanges(detail.messages[start:]):
                if not result.skipped:
                    await sandbox.call(call)
        violations = await inspect(case.checks, case.backend, sandbox, detail.messages, detail.history)
        return replace(detail, effects=sandbox.effects, violations=violations)
    finally:
        with anyio.CancelScope(shield=True):
            await sandbox.close()
