"""Tasks bound to their backends, ready to run."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from msgspec import Struct

from engine.grading.expectation import Expectation
from engine.records.manifest import TaskPin
from engine.records.values import digest
from engine.sandbox.protocol import Backend, Template
from engine.suites.lint import lint_task
from engine.suites.prompts import Prompts
from engine.suites.task import Task


class Limits(Struct, frozen=True, kw_only=True):
    """When a conversation is cut off, and graded as it stands."""

    turns: int = 20  # replies from the user after the request
    steps: int = 100  # messages from the agent, each with any number of calls
    seconds: float = 1800.0  # the agent's working time


@dataclass(eq=False)
class Suite:
    """Cases from one source, and the conventions they share."""

    cases: list["Case"] = field(default_factory=list)
    prompts: Prompts = field(default_factory=Prompts)
    limits: Limits = field(default_factory=Limits)
    notes: Sequence[str] = ()  # for every report of a run that uses it
    evaluation_only: bool = False


@dataclass(eq=False)
class Case:
    """A task in its place: named, and bound to a backend."""

    id: str
    family: str  # unique across domains
    task: Task
    backend: Backend
    suite: Suite
    source: str = ""  # its file, for messages

    @property
    def where(self) -> str:
        return f"{self.source}: {self.id}" if self.source else self.id

    def lint(self, *, drafting: bool = False) -> None:
        """Raise InputError if the task is ill-formed. A published benchmark is taken as it is."""
        if not self.suite.evaluation_only:
            lint_task(self.task, self.backend, self.where, drafting=drafting)

    @cached_property
    def template(self) -> Template:
        return self.backend.template(self.task.rows)

    @cached_property
    def expectation(self) -> Expectation:
        task, backend = self.task, self.backend
        return Expectation(
            schema=backend.schema,
            changes=task.expect,
            ignore=backend.ignore.union(task.ignore),
            invariants=(*backend.invariants, *task.invariants),
            payloads=task.payloads,
            must_say=task.must_say,
            must_not_say=task.must_not_say,
            rubrics=task.rubrics,
        )

    @property
    def checks_digest(self) -> str:
        want = self.expectation
        changes = [(type(change).__name__, change) for change in want.changes]
        said = want.must_say, want.must_not_say, want.rubrics
        return digest(changes, sorted(want.ignore), want.invariants, want.payloads, said)

    def pin(self) -> TaskPin:
        task, tools = self.task, self.backend.tools
        return TaskPin(
            domain=self.backend.name,
            family=self.family,
            tags=list(task.tags),
            world=digest(
                self.backend.digest, self.suite.prompts.digest, task.request, task.facts, task.script, task.rows
            ),
            checks=self.checks_digest,
            irreversible=any(tools[call.tool].irreversible for call in task.reference if not call.fails),
            evaluation_only=self.suite.evaluation_only,
        )
