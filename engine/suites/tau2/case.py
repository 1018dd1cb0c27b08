"""One of upstream's tasks, with the checks that its `reward_basis` names."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, cast

from msgspec.structs import replace

from engine.checks.protocol import Check, Evidence
from engine.errors import InputError
from engine.grading.expectation import Expectation
from engine.records.manifest import TaskPin
from engine.records.transcript import Effect, Message, Prompt, ToolCall, ToolSpec
from engine.records.values import digest, storable
from engine.sandbox.protocol import ToolResult
from engine.suites.golden import golden_expectation
from engine.suites.protocol import Case
from engine.suites.tau2.backend import DomainBackend, DomainSandbox, DomainTemplate, Side
from engine.suites.tau2.checks import (
    Assertions,
    Called,
    Communicated,
    Criterion,
    NormalEnding,
    SameDatabase,
    UngradedState,
)
from engine.suites.tau2.prompts import UpstreamPrompts
from engine.suites.tau2.upstream import RESTORE


@dataclass(eq=False, kw_only=True)
class Tau2Case(Case):
    backend: DomainBackend
    criteria: Any  # this and the next are upstream's own objects
    initial_state: Any
    user_tools: Sequence[str] | None  # those that the user is offered; None is all of its side's

    @cached_property
    def template(self) -> DomainTemplate:
        hidden = [call for call in self.task.reference if call.tool == "call_discoverable_agent_tool"]
        logged_reads = {name for call in hidden if (name := call.arguments.get("agent_tool_name"))}
        try:
            return self.backend.set_up(self.initial_state, logged_reads)
        except InputError:
            raise
        except Exception as error:
            raise InputError(f"{self.where} can't be set up ({error!r:.300}). {RESTORE}") from None

    @cached_property
    def agent_tools(self) -> Mapping[str, ToolSpec]:
        return self.backend.offered("assistant")

    @cached_property
    def user_prompt(self) -> Prompt:
        offered = self.backend.offered("user").values()
        tools = tuple(tool for tool in offered if self.user_tools is None or tool.name in self.user_tools)
        return cast(UpstreamPrompts, self.suite.prompts).for_user(self.task.facts, tools)

    def refusal(self, call: ToolCall, caller: Side) -> ToolResult | None:
        """As upstream, each side can call any of its own tools, even one that it was not offered."""
        if self.backend.sides.get(call.name) == caller:
            return None
        return ToolResult(f"Error: Tool '{call.name[:80]}' not found.", error=True)

    @cached_property
    def golden_effects(self) -> list[Effect]:
        """Upstream ignores the errors of golden calls, and does not sync the databases that it compares with."""
        sandbox = DomainSandbox(self.template)
        for number, action in enumerate(self.criteria.actions or (), 1):
            if self.backend.sides.get(action.name) == action.requestor:
                sandbox.apply(action.name, storable(action.arguments), number, sync=not self._grades_database)
        return sandbox.effects

    @cached_property
    def expectation(self) -> Expectation:
        return golden_expectation(self.backend, self.golden_effects)

    @cached_property
    def checks(self) -> Sequence[Check]:
        explaining = () if self._grades_database else (UngradedState(self.expectation),)
        return (*self._graded(), *explaining, NormalEnding(), *self.rubric_checks)

    @cached_property
    def idle_passes(self) -> bool:
        """Whether an agent passes by doing nothing and saying nothing, with no judge to ask."""
        messages = [Message("assistant", self.suite.greeting)]
        evidence = Evidence(messages=messages, effects=(), sandbox=DomainSandbox(self.template))
        return not self.task.rubrics and not any(list(check.unmet(evidence)) for check in self._graded())

    @property
    def checks_digest(self) -> str:
        return digest(self.criteria.model_dump())

    def pin(self) -> TaskPin:
        pin = super().pin()
        start = self.initial_state and self.initial_state.model_dump()
        return replace(pin, world=digest(pin.world, start, self.user_tools), idle_passes=self.idle_passes)

    @property
    def _grades_database(self) -> bool:
        criteria = self.criteria
        return "DB" in criteria.reward_basis and not (criteria.actions is None and criteria.env_assertions is None)

    def _graded(self) -> Iterator[Criterion]:
        """Criteria outside the basis never count."""
        criteria, basis = self.criteria, self.criteria.reward_basis
        if self._grades_database:
            yield SameDatabase(self.template.world.tables, self.golden_effects, self.expectation)
        if "ENV_ASSERTION" in basis and criteria.env_assertions:
            yield Assertions(criteria.env_assertions)
        if "ACTION" in basis:
            yield from (Called(each.name, each.arguments, each.compare_args) for each in criteria.actions or ())
        if "COMMUNICATE" in basis and criteria.communicate_info:
            yield Communicated(criteria.communicate_info)
