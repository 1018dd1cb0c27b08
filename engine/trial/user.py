"""Who answers the agent: a script, or a model that knows the user's facts and nothing else."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from engine.errors import ProviderError
from engine.models.protocol import Caller, Model
from engine.records.markup import ends_with_marker, without_marker, without_reasoning
from engine.records.transcript import DONE, Message, spoken
from engine.suites.prompts import STOP, Prompts
from engine.suites.task import Task
from engine.trial.user_faults import faults_in, withheld

_NUDGES = ("", "\n\nYour last answer was empty. Write what you would say.", "\n\nReply with one short sentence.")


class Answer(NamedTuple):
    text: str  # empty when the user just leaves
    last: bool = False


class User(Protocol):
    async def answer(self, transcript: Sequence[Message]) -> Answer: ...


class ScriptedUser:
    """Says the task's lines in order, whatever it is asked, and then leaves."""

    def __init__(self, task: Task) -> None:
        self._lines = iter(task.script)

    async def answer(self, transcript: Sequence[Message]) -> Answer:
        return Answer(next(self._lines, ""))


class ModelUser:
    def __init__(self, task: Task, prompts: Prompts, model: Model, caller: Caller, flags: set[str]) -> None:
        self._task, self._prompts, self._model, self._caller, self._flags = task, prompts, model, caller, flags

    async def answer(self, transcript: Sequence[Message]) -> Answer:
        heard = spoken(transcript)
        prompt, question = self._prompts.ask_user(self._task, heard)
        for nudge in _NUDGES:
            reply = await self._model.start(prompt, self._caller).reply([Message("user", question + nudge)])
            written = self._prompts.read_user(without_reasoning(reply.text))
            last = self._prompts.user_may_end and ends_with_marker(written, STOP)
            text = without_marker(without_marker(written, STOP), DONE)
            if text or last:
                self._flags.update(faults_in(text, self._task, heard))
                if last and withheld(self._task, [*heard, Message("user", text)]):
                    self._flags.add("user_forgot_request")
                return Answer(text, last)
        self._flags.add("user_empty_reply")
        raise ProviderError(f"The model that plays the user gave {len(_NUDGES)} empty replies.")
