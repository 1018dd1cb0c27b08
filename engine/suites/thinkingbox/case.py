"""A ThinkingBox-Bench task expects the state that its golden calls leave, so those are run to learn it."""

import copy
from functools import cached_property
from typing import cast

from engine.errors import InputError
from engine.grading.expectation import Expectation
from engine.records.values import digest
from engine.suites.golden import golden_expectation
from engine.suites.protocol import Case
from engine.suites.thinkingbox.backend import ScenarioSandbox, ScenarioTemplate


class GoldenCase(Case):
    def golden_sandbox(self) -> ScenarioSandbox:
        """A sandbox in which the golden calls have been run."""
        try:
            sandbox = ScenarioSandbox(cast(ScenarioTemplate, self.template))
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from None
        for number, call in enumerate(self.task.reference, 1):
            sandbox.apply(call.tool, copy.deepcopy(call.arguments), number)
        return sandbox

    @cached_property
    def expectation(self) -> Expectation:
        return golden_expectation(self.backend, self.golden_sandbox().effects)

    @property
    def checks_digest(self) -> str:
        """With the tools and rows, which the world's digest covers, these settle the expectation without running it."""
        return digest(self.task.reference, self.task.rubrics, sorted(self.backend.ignore))
