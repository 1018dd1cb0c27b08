"""Making a stored trial's tool calls again, on a clean clone."""

import anyio
from msgspec.structs import replace

from engine.records.transcript import exchanges
from engine.records.trial import Detail
from engine.suites.suite import Case
from engine.trial.run import world_seed


async def replay(case: Case, detail: Detail, campaign_seed: int) -> Detail:
    """The record with its effects and broken invariants found anew. Calls that never reached a tool are left out."""
    start = max((n for n, message in enumerate(detail.messages) if message.rollback), default=0)
    sandbox = await case.template.open(world_seed(campaign_seed, detail.task, detail.repeat))
    try:
        for call, result in exchanges(detail.messages[start:]):
            if not result.skipped:
                await sandbox.call(call)
        violations = await sandbox.violations(case.expectation.invariants)
        return replace(detail, effects=sandbox.effects, violations=violations)
    finally:
        with anyio.CancelScope(shield=True):
            await sandbox.close()
