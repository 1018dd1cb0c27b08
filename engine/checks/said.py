"""The agent told the user certain things, and not others."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from engine.checks.lint import repeated
from engine.checks.protocol import Check, Evidence
from engine.grading.statements import may_state, states
from engine.grading.values import show
from engine.records.markup import without_marker
from engine.records.transcript import DONE, agent_words, spoken
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend


@dataclass
class SaidCheck(Check):
    must_say: Sequence[str | Sequence[str]]  # an inner list holds alternatives
    must_not_say: Sequence[str]

    async def findings(self, evidence: Evidence) -> list[Finding]:
        if not (self.must_say or self.must_not_say):
            return []
        said = [message.text for message in spoken(evidence.messages) if message.role == "assistant"]
        findings = []
        for options in self._required():
            if not any(states(text, option) for text in said for option in options):
                findings.append(_never_said(options, said))
        for forbidden in self.must_not_say:
            # A call that was left as text says nothing that is required, but the user would see it.
            for number, text in enumerate(agent_words(evidence.messages), 1):
                if may_state(without_marker(text, DONE), forbidden):
                    problem = f"said {show(forbidden)}, and must not"
                    findings.append(Finding("response", problem, check=forbidden, message=number))
                    break
        return findings

    def pin(self) -> Any:
        return self.must_say, self.must_not_say

    def lint(self, backend: Backend) -> Iterable[str]:
        required = [option for options in self._required() for option in options or [""]]
        return repeated("must_say and must_not_say", [*required, *self.must_not_say])

    def _required(self) -> list[Sequence[str]]:
        return [[item] if isinstance(item, str) else item for item in self.must_say]


def _never_said(options: Sequence[str], said: Sequence[str]) -> Finding:
    problem = f"never said {' or '.join(map(show, options))}"
    if any(may_state(text, option) for text in said for option in options):
        problem += " for certain: what it wrote can be read another way. If that wording is right, list it in must_say"
    return Finding("response", problem, check=options[0])
