"""What one tool wrote holds certain values, even if a later call overwrote it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from engine.checks.lint import bad_matches, unknown_columns, unknown_tool_name
from engine.checks.protocol import Check, Evidence
from engine.grading.expectation import Payload
from engine.grading.summary import summarised
from engine.grading.values import demand, holds, show, stated
from engine.records.many_effects import computed
from engine.records.transcript import Effect
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend


@dataclass
class PayloadCheck(Check):
    payloads: Sequence[Payload]

    async def findings(self, evidence: Evidence) -> list[Finding]:
        def find() -> list[Finding]:
            found = (payload_findings(each, evidence.effects, evidence.tool_names) for each in self.payloads)
            return summarised([finding for findings in found for finding in findings])

        return await computed(evidence.effects, find) if self.payloads else []

    def pin(self) -> Any:
        return self.payloads

    def lint(self, backend: Backend) -> Iterator[str]:
        for n, payload in enumerate(self.payloads):
            yield from unknown_tool_name(f"payloads[{n}]", payload.tool, backend)
            yield from unknown_columns(f"payloads[{n}]", payload.table, payload.values, backend.schema)
            yield from bad_matches(f"payloads[{n}]", payload.values)
            if not payload.values:
                yield f"payloads[{n}] checks no values."


def payload_findings(payload: Payload, effects: Sequence[Effect], names: Mapping[int, str]) -> Iterator[Finding]:
    written = [e for e in effects if e.table == payload.table and names.get(e.call) == payload.tool]
    if not written:
        text = f"was never written by {payload.tool} ({payload.name})"
        yield Finding("payload", text, payload.table, check=payload.name)
    for effect in written:
        for column, expected in payload.values.items():
            if not holds(actual := effect.row.get(column), expected, {}):
                text = f"was written as {show(actual)}, must {demand(expected, {})} ({payload.name})"
                place = effect.table, effect.key, column
                yield Finding("payload", text, *place, actual, stated(expected), effect.call, check=payload.name)
