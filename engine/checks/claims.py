"""What the agent told the user matches what it did. A campaign turns this on for all of its tasks."""

from typing import Any

from engine.checks.protocol import Check, Evidence
from engine.records.trial import Finding


class ClaimsCheck(Check):
    async def findings(self, evidence: Evidence) -> list[Finding]:
        """A trial that has failed is asked about too, since reports count false claims among all."""
        if evidence.claims is None and evidence.judge:
            evidence.claims = await evidence.judge.faulty_claims(evidence)
        return list(evidence.claims or ())

    def pin(self) -> Any:
        return None  # the run's settings pin it
