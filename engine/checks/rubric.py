"""The judge answers yes to each of some questions."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from engine.checks.lint import repeated
from engine.checks.protocol import Check, Evidence
from engine.records.trial import Finding
from engine.sandbox.protocol import Backend


@dataclass
class RubricCheck(Check):
    rubrics: Sequence[str]
    show_calls: bool = False

    async def findings(self, evidence: Evidence) -> list[Finding]:
        """A trial that has failed needs no judge, so the questions end at the first no."""
        findings: list[Finding] = []
        for rubric, key in zip(self.rubrics, self.keys, strict=True):
            if key not in evidence.answers:
                if evidence.judge is None:
                    evidence.flags.add("unjudged")
                elif not (evidence.failed or findings):
                    answer = await evidence.judge.answer(rubric, evidence, show_calls=self.show_calls)
                    evidence.answers[key], evidence.reasons[key] = answer
            if evidence.answers.get(key) is False:
                reason = f" Its reason: {evidence.reasons[key]}" if evidence.reasons.get(key) else ""
                findings.append(Finding("rubric", f"the judge answered no: {rubric}{reason}", check=rubric))
        return findings

    @property
    def keys(self) -> list[str]:
        """Of the stored answers. One given without the calls is no answer to the same question with them."""
        return [f"With the calls: {rubric}" if self.show_calls else rubric for rubric in self.rubrics]

    def pin(self) -> Any:
        return self.keys

    def lint(self, backend: Backend) -> Iterable[str]:
        return repeated("rubrics", self.rubrics)
