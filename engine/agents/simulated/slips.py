"""The mistakes that can be made in a reference solution.

A slip can be harmless, such as repeating an update. A slip that a tool refuses is corrected.
"""

from collections.abc import Iterator, Mapping, Sequence
from random import Random
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from engine.agents.simulated.profiles import Slip
from engine.grading.expectation import Delete, Insert, Update
from engine.records.transcript import ToolCall
from engine.sandbox.protocol import Backend
from engine.suites.task import Call, Task


class Step(Struct, frozen=True):
    call: ToolCall
    writes: bool
    fails: bool = False  # its error is expected
    slip: Slip | None = None
    instead_of: "Step | None" = None  # what a wrong value should have been


class Routes:
    """A task's right route, and the wrong ones near it."""

    def __init__(self, task: Task, backend: Backend) -> None:
        tools = backend.tools
        self.right = [Step(c.as_written(), tools[c.tool].writes and not c.fails, c.fails) for c in task.reference]
        self.writes = [n for n, step in enumerate(self.right) if step.writes]
        changes = [change for change in task.expect if not isinstance(change, Delete)]
        checked = [value for change in changes for value in change.values.values()]
        added = [value for change in changes if isinstance(change, Insert) for value in change.values.values()]
        # Writing the value that a field already holds would be a skipped write, not a wrong one.
        resting = [
            row.get(column)
            for change in changes
            if isinstance(change, Update)
            for row in (backend.schema[change.table].defaults, *task.rows.get(change.table, ()))
            for column in change.values
        ]
        wrong = [
            (
                n,
                value,
                Step(Call(call.tool, arguments).as_written(), True, slip="wrong_value", instead_of=self.right[n]),
            )
            for n in self.writes
            for call in (task.reference[n],)
            for value, other, arguments in _near_misses(call.arguments, tools[call.tool].parameters)
            if other not in resting
        ]
        # A slip in a value that nothing checks, or a write that is harmless twice, would be no mistake.
        self._wrong = [(n, step) for n, value, step in wrong if value in checked] or [(n, step) for n, _, step in wrong]
        adding = {n: sum(value in added for value in task.reference[n].arguments.values()) for n in self.writes}
        self._repeatable = [n for n, count in adding.items() if count == max(adding.values())]

    def slipping(self, slip: Slip, random: Random) -> tuple[Slip, list[Step]]:
        """A route with this slip, or with the nearest that the task allows."""
        steps = self.right.copy()
        if slip == "early_done" or not self.writes:
            return "early_done", steps[: random.choice(self.writes or [0])]
        if slip == "wrong_value" and self._wrong:
            n, steps[n] = random.choice(self._wrong)
        elif slip == "extra_write":
            n = random.choice(self._repeatable)
            steps.insert(n + 1, replace(steps[n], slip=slip))
        elif slip == "gave_up":
            n = random.choice(self.writes)
            steps[n:] = [Step(ToolCall(steps[n].call.name, steps[n].call.arguments[:-1]), True, fails=True)]
        else:
            del steps[random.choice(self.writes)]
            return "skipped_write", steps
        return slip, steps


def _near_misses(arguments: dict[str, Any], schema: Mapping[str, Any]) -> Iterator[tuple[Any, Any, dict[str, Any]]]:
    """Each value that could be mistaken, what for, and the arguments as they would then be."""
    for name, value in arguments.items():
        described = schema.get("properties", {}).get(name, {})
        if isinstance(value, dict):
            yield from ((a, b, arguments | {name: inner}) for a, b, inner in _near_misses(value, described))
        else:
            yield from ((value, other, arguments | {name: other}) for other in _neighbours(value, described))


def _neighbours(value: Any, schema: Mapping[str, Any]) -> Sequence[Any]:
    options = [option for part in (schema, *schema.get("anyOf", ())) for option in part.get("enum", ())]
    if options:
        return [option for option in options if option != value][:3]
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return [value * 9 // 10 if value > 1 else value + 1]
    return [round(value * 0.9, 2)] if isinstance(value, float) and value else []
