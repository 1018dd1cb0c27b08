"""Who answers the agent: a script, or a model that knows the user's facts and nothing else.

A model sees the task's `facts` and what was said aloud, but no tool traffic. If it confirms something and leaves in one
message, the agent still gets to act. Three empty replies make the trial an error.

A script can't answer a question that it doesn't foresee. A question is a message with a question mark, or with a
request such as "please confirm". A trial that ends on one is flagged `unanswered_question`, and reports count such
failures.
"""

import re
from collections.abc import Awaitable, Callable, Collection, Sequence
from typing import NamedTuple, Protocol

from engine.errors import ProviderError
from engine.models.protocol import Meter, Model
from engine.records.markup import ends_with_marker, without_marker, without_reasoning
from engine.records.transcript import DONE, Message, ToolCall, spoken
from engine.sandbox.protocol import ToolResult
from engine.suites.prompts import STOP, Prompts
from engine.suites.task import Task
from engine.suites.user_mistakes import mistakes_in, withheld

_REMINDERS = ("", "\n\nYour last answer was empty. Write what you would say.", "\n\nReply with one short sentence.")

NUDGE = "I have nothing to add. Please go by what I have told you."
_QUESTION = re.compile(
    r"[?\uff1f\u061f\u055e\u1367\u037e]|[\u0370-\u03ff];|か。"  # as various scripts end one
    r"|\bplease (confirm|provide|tell|send|share|reply)\b|\blet me know (which|what|whether|when|where|your)\b",
    re.IGNORECASE,
)

CallTool = Callable[[ToolCall], Awaitable[ToolResult]]


class UserMessage(NamedTuple):
    text: str  # empty when the user just leaves
    last: bool = False


class User(Protocol):
    flags: Collection[str] = ()  # doubts about its own conduct, to record beside the verdict
    waits_for_answer: bool = True  # the agent may still answer its last message

    async def speak(self, transcript: Sequence[Message], call_tool: CallTool) -> UserMessage:
        """Its next message, or the request if it has not spoken yet. It may first call tools on the sandbox."""

    def limit_reached(self, transcript: Sequence[Message]) -> str | None:
        """The ending, once the conversation is past a limit that counts what both sides do."""
        return None


class ScriptedUser(User):
    """Says the task's lines in order, whatever it is asked. Then it answers `nudges` more questions, and leaves."""

    def __init__(self, task: Task, nudges: int) -> None:
        self._lines, self._nudges = iter((task.request, *task.script)), nudges

    async def speak(self, transcript: Sequence[Message], call_tool: CallTool) -> UserMessage:
        if (line := next(self._lines, None)) is not None:
            return UserMessage(line)
        if not _QUESTION.search(transcript[-1].text):
            return UserMessage("")
        if not self._nudges:
            self.flags = ("unanswered_question",)
            return UserMessage("")
        self._nudges -= 1
        return UserMessage(NUDGE)


class ModelUser(User):
    def __init__(self, task: Task, prompts: Prompts, model: Model, meter: Meter) -> None:
        self._task, self._prompts, self._model, self._meter = task, prompts, model, meter
        self.flags: set[str] = set()

    async def speak(self, transcript: Sequence[Message], call_tool: CallTool) -> UserMessage:
        if not transcript:
            return UserMessage(self._task.request)
        heard = spoken(transcript)
        prompt, question = self._prompts.ask_user(self._task, heard)
        for reminder in _REMINDERS:
            reply = await self._model.start(prompt, self._meter).reply([Message("user", question + reminder)])
            written = self._prompts.read_user(without_reasoning(reply.text))
            last = self._prompts.user_may_end and ends_with_marker(written, STOP)
            text = without_marker(without_marker(written, STOP), DONE)
            if text or last:
                self.flags.update(mistakes_in(text, self._task, heard))
                if last and withheld(self._task, [*heard, Message("user", text)]):
                    self.flags.add("user_forgot_request")
                return UserMessage(text, last)
        self.flags.add("user_empty_reply")
        raise ProviderError(f"The model that plays the user gave {len(_REMINDERS)} empty replies.")
