"""A ThinkingBox-Bench task expects the state that its golden calls leave, so those are run to learn it.

Upstream replays them too, and compares a hash of the two final states. Here the agent must cause exactly their effects:
the same ids and values, except in the fields that upstream marks unstable. That reproduces some verdicts which a person
might dispute:

  the same rows, made in another order, get other ids   the two app grants in test_onb_001
  loss_location must be spelt as in the golden call     test_fnol_006 abbreviates the state
  setting a ticket's current status changes updated_at  neobank's test_dc_003
  67 golden writes leave nothing that is compared       reserve_device
"""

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
