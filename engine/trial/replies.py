"""Going on with a conversation that was cut off: it is run again, and its saved replies stand in for the model's."""

import time
from collections.abc import Callable, Sequence

from engine.errors import Interruption
from engine.records.replies import SavedReply
from engine.records.transcript import Message, ToolCall

Save = Callable[[SavedReply], None]


class ReplayDiffers(Interruption):
    """A saved reply answered another request than this run of the conversation makes. The message says what is new."""


class TrialReplies:
    """One attempt's replies: those that are still to be replayed, and where new ones are saved.

    A saved reply is used only for the very request that it answered. `in_order` demands those requests in their turn.
    """

    __slots__ = ("_calls", "_in_order", "agent", "ahead", "asked", "began", "count", "revision", "save")

    def __init__(
        self, agent: str, saved: Sequence[SavedReply], save: Save, *, in_order: bool, revision: int = 0
    ) -> None:
        self.agent, self.save, self.ahead, self._in_order = agent, save, list(saved), in_order
        self.began = saved[0].began if saved else time.time_ns()
        self.count, self.revision = len(saved), revision
        self.asked = False  # whether a model has been
        self._calls: dict[str, Sequence[ToolCall]] = {}  # of each role's last replayed reply

    def replay(self, role: str, request: list[int], news: Sequence[Message]) -> SavedReply | None:
        """The saved reply to this request, or None if the model must be asked."""
        for saved in self.ahead:
            if (saved.agent, saved.role, saved.turn.request) == (self.agent, role, request):
                self.ahead.remove(saved)
                self._calls[role] = saved.turn.calls
                return saved
            if self._in_order and role != "judge":  # whose questions are no part of the conversation
                raise ReplayDiffers(self._what_differs(saved, role, request, news))
        self.asked = True
        return None

    def _what_differs(self, saved: SavedReply, role: str, request: list[int], news: Sequence[Message]) -> str:
        if saved.agent != self.agent:
            return "the model's settings have changed"
        if saved.role == role and len(saved.turn.request) == len(request) == len(news):
            pairs = zip(self._calls.get(role, ()), saved.turn.request, request, strict=False)
            if tool := next((call.name for call, old, new in pairs if old != new), None):
                return f'the tool "{tool}" gives another result when its call is made again'
        return f"the {role} would be asked something else than before"
