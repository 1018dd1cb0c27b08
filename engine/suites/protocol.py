"""What the engine knows of a suite, whatever its kind: tasks bound to their backends, and their conventions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from msgspec import Struct

from engine.checks.conduct import CallPattern, Confirm, MustCall, MustNotCall, Order
from engine.checks.custom import load_check
from engine.checks.detours import DetourCheck
from engine.checks.invariant import InvariantCheck
from engine.checks.payload import PayloadCheck
from engine.checks.protocol import Check
from engine.checks.rubric import RubricCheck
from engine.checks.said import SaidCheck
from engine.checks.state import StateCheck
from engine.grading.expectation import Expectation
from engine.models.protocol import Meter, Model
from engine.records.manifest import TaskPin
from engine.records.transcript import Message, Prompt, ToolCall, ToolSpec
from engine.records.values import digest
from engine.sandbox.protocol import Backend, Template, ToolResult, parts_of, unknown_tool
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.history import read_history
from engine.suites.prompts import Prompts
from engine.suites.settings import SuiteSettings
from engine.suites.task import Call, Task
from engine.suites.users import ModelUser, ScriptedUser, User


class Limits(Struct, frozen=True, kw_only=True):
    """When a conversation is cut off, and graded as it stands."""

    turns: int = 20  # replies from the user after the request
    steps: int = 100  # messages from the agent, each with any number of calls
    seconds: float = 1800.0  # the agent's working time
    usd: float | None = None  # the agent's own spend


@dataclass(eq=False, kw_only=True)
class Suite:
    cases: list["Case"] = field(default_factory=list)
    files: Sequence[Path] = ()  # the files and folders that another machine needs to load it
    backend_code: dict[str, list[Path]] = field(default_factory=dict)  # by backend, to be pinned with its imports
    prompts: Prompts = field(default_factory=Prompts)
    limits: Limits = field(default_factory=Limits)
    user_tools: frozenset[str] = frozenset()  # those of its backends' tools that the agent is not offered
    version: str = ""  # of whatever else its agents meet, such as a user of its own
    notes: Sequence[str] = ()  # for every report of a run that uses it
    greeting: str = ""  # said for the agent, before the user's first message
    published: bool = False  # a benchmark, whose tasks are taken as they are
    evaluation_only: bool = False

    def user(self, case: "Case", model: Model | None, meter: Meter, nudges: int) -> User:
        """The user of one trial. `model` is the one that the campaign names for that role, if any."""
        return ModelUser(case.task, self.prompts, model, meter) if model else ScriptedUser(case.task, nudges)


LoadSuite = Callable[[SuiteSettings, Path, str], Suite]
"""A kind of suite. It is given its settings, the campaign's folder, and its place in that file for messages."""


@dataclass(eq=False)
class Case:
    """A task in its place: named, and bound to a backend."""

    id: str
    family: str  # unique across domains
    task: Task
    backend: Backend
    suite: Suite
    source: str = ""  # its file

    def __post_init__(self) -> None:
        if isinstance(self.backend, SqliteBackend):
            self.backend = self.backend.at(self.task.now)

    @property
    def where(self) -> str:
        return f"{self.source}: {self.id}" if self.source else self.id

    @cached_property
    def history(self) -> Sequence[Message]:
        return read_history(self.task.history, self.where)

    @cached_property
    def template(self) -> Template:
        return self.backend.template(self.task.rows)

    @cached_property
    def agent_tools(self) -> Mapping[str, ToolSpec]:
        return {name: tool for name, tool in self.backend.tools.items() if name not in self.suite.user_tools}

    @cached_property
    def ending_tools(self) -> frozenset[str]:
        return frozenset(name for name, tool in self.agent_tools.items() if tool.ends)

    def refusal(self, call: ToolCall, caller: Literal["assistant", "user"]) -> ToolResult | None:
        """The answer to a call of a tool that the caller does not have. Such a call never reaches the sandbox."""
        if caller == "assistant" and call.name not in self.agent_tools:
            return unknown_tool(call.name, self.agent_tools)
        return None

    def prompt(self, instructions: str) -> Prompt:
        """What an agent is given, with any instructions of its own ahead of the backend's."""
        return Prompt((*filter(None, [instructions]), *self.backend.instructions), tuple(self.agent_tools.values()))

    @cached_property
    def expectation(self) -> Expectation:
        task, backend = self.task, self.backend
        return Expectation(schema=backend.schema, changes=task.expect, ignore=backend.ignore.union(task.ignore))

    @cached_property
    def python_checks(self) -> dict[str, Check]:
        return {name: load_check(name, Path(self.source).parent, f"{self.where}: checks") for name in self.task.checks}

    @cached_property
    def rubric_checks(self) -> tuple[RubricCheck, ...]:
        with_calls = self.task.rubrics_with_calls
        return RubricCheck(self.task.rubrics), *([RubricCheck(with_calls, show_calls=True)] if with_calls else [])

    @property
    def rubrics(self) -> list[str]:
        """Every question for the judge, by the key that its answer is stored under."""
        return [key for check in self.rubric_checks for key in check.keys]

    @cached_property
    def checks(self) -> Sequence[Check]:
        """The judge's come last, so that it is not paid for a trial that has failed."""
        task = self.task
        return (
            StateCheck(self.expectation),
            InvariantCheck((*self.backend.invariants, *task.invariants)),
            PayloadCheck(task.payloads),
            SaidCheck(task.must_say, task.must_not_say),
            *(MustCall(_pattern(call)) for call in task.must_call),
            *(MustNotCall(_pattern(call)) for call in task.must_not_call),
            *(Order(*map(_pattern, calls)) for calls in task.order),
            *(Confirm(_pattern(call)) for call in task.confirm),
            DetourCheck(self.expectation, fails=(task.detours or self.backend.detours) == "fail"),
            *self.python_checks.values(),
            *reversed(self.rubric_checks),
        )

    @property
    def checks_digest(self) -> str:
        """Stored runs hold this hash, so its layout is fixed, and a task that adds no check keeps its own."""
        state, invariants, payloads, said, *added, rubrics = (check.pin() for check in self.checks)
        return digest(*state, invariants, payloads, (*said, rubrics), *(pin for pin in added if pin is not None))

    def pin(self) -> TaskPin:
        task, suite, tools = self.task, self.suite, self.backend.tools
        world = [self.backend.digest, suite.prompts.digest, task.request, task.facts, task.script, task.rows]
        if suite.version:
            world.append(suite.version)
        if task.history or task.now:
            world.append({"history": task.history, "now": task.now})
        parts = parts_of(self.backend)
        return TaskPin(
            domain=self.backend.name,
            family=self.family,
            tags=list(task.tags),
            world=digest(*world),
            scenario=digest(parts.system, *world[1:]) if parts else "",
            checks=self.checks_digest,
            irreversible=any(tools[call.tool].irreversible for call in task.reference if not call.fails),
            evaluation_only=suite.evaluation_only,
        )


def _pattern(call: str | Call) -> CallPattern:
    return CallPattern(call) if isinstance(call, str) else CallPattern(call.tool, call.arguments, call.fails)
