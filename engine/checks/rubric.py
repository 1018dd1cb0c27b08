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

    async def findings(self, evidence: Evidence) -> list[Finding]:
        """A trial that has failed needs no judge, so the questions end at the first no."""
        answers = evidence.answers
        for rubric in self.rubrics:
            if rubric in answers:
                continue
            if evidence.judge is None:
                evidence.flags.add("unjudged")
            elif not (evidence.failed or self._denied(answers)):
                answers[rubric] = await evidence.judge.ask(rubric, evidence.messages)
        return [Finding("rubric", f"the judge answered no: {each}", check=each) for each in self._denied(answers)]

    def pin(self) -> Any:
        return self.rubrics

    def lint(self, backend: Backend) -> Iterable[str]:
        return repeated("rubrics", self.rubrics)

    def _denied(self, answers: dict[str, bool]) -> list[str]:
        return [rubric for rubric in self.rubrics if answers.get(rubric) is False]
