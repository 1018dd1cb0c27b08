"""The final state keeps the rules that are written as queries."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from engine.checks.protocol import Check, Evidence
from engine.grading.expectation import Invariant
from engine.records.trial import Finding


@dataclass
class InvariantCheck(Check):
    rules: Sequence[Invariant]

    def __post_init__(self) -> None:
        self.needs_sandbox = bool(self.rules)

    async def findings(self, evidence: Evidence) -> list[Finding]:
        return await evidence.sandbox.violations(self.rules) if evidence.sandbox else []

    def pin(self) -> Any:
        return self.rules
