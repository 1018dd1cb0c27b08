"""The earlier turns of a task that starts in mid-conversation.

They are shown, and never run: the task's rows already hold whatever their calls changed. They are kept apart from a
trial's own messages, so nothing grades, counts or trains on them unless it asks for them. A provider still bills for
them as input, and a trial's cost is what it was billed.
"""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from engine.errors import InputError
from engine.files.documents import convert
from engine.records.transcript import Message, Row
from engine.suites.task import Call


class Step(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The user's words, the agent's words, or a call with its result."""

    user: str = ""
    agent: str = ""
    tool: str = ""
    arguments: dict[str, Any] = {}
    result: str | None = None
    fails: bool = False  # the result is an error

    @property
    def call(self) -> Call:
        return Call(self.tool, self.arguments, self.fails)


def read_history(entries: Sequence[Row], where: str) -> list[Message]:
    """Calls are numbered from -1 down, so that none shares a number with a call of the trial."""
    messages: list[Message] = []
    number = 0
    for n, entry in enumerate(entries):
        step = _step(entry, f"{where}: history[{n}]")
        if not step.tool:
            messages.append(Message("user" if step.user else "assistant", step.user or step.agent))
            continue
        number -= 1
        # Some chat templates refuse two assistant messages in a row.
        words = messages.pop().text if messages and messages[-1].role == "assistant" else ""
        messages.append(Message("assistant", words, (step.call.as_written(number),)))
        messages.append(Message("tool", step.result or "", call=number, error=step.fails))
    return messages


def _step(entry: Row, where: str) -> Step:
    step = convert(entry, Step, where)
    is_call = step.tool and step.result is not None and not (step.user or step.agent)
    is_words = len(entry) == 1 and (step.user or step.agent).strip()
    if not (is_call or is_words):
        raise InputError(f'{where} must be one of: user = "…"; agent = "…"; tool = "…" with arguments and a result.')
    return step
