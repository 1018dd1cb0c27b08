"""Making a stored trial's tool calls again, on a clean clone."""

import anyio
from msgspec.structs import replace

from engine.checks.custom import CheckError
from engine.checks.grade import inspect
from engine.records.transcript import exchanges
from engine.records.trial import Detail
from engine.suites.protocol import Case


class ReplayError(Exception):
    """A tool or a Python check has a bug."""


async def replay(case: Case, detail: Detail, world_seed: int) -> Detail:
    """The record with its effects and violations found anew. Calls that never reached a tool are left out."""
    try:
        return await _replay(case, detail, world_seed)
    except CheckError as error:
        raise ReplayError(str(error)) from None
    except (Exception, SystemExit) as bug:
        raise ReplayError(f"a tool fails on replay: {type(bug).__name__}: {bug}") from None


async def _replay(case: Case, detail: Detail, world_seed: int) -> Detail:
    start = max((n for n, message in enumerate(detail.messages) if message.rollback), default=0)
    sandbox = await case.template.open(world_seed)
    try:
        for call, result in exchanges(detail.messages[start:]):
            if not result.skipped:
                await sandbox.call(call)
        violations = await inspect(case.checks, case.backend, sandbox, detail.messages)
        return replace(detail, effects=sandbox.effects, violations=violations)
    finally:
        with anyio.CancelScope(shield=True):
            await sandbox.close()
