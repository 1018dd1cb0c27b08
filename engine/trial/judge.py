"""Putting questions about a conversation to a model."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.errors import ProviderError
from engine.models.protocol import Caller, Model
from engine.records.markup import without_reasoning
from engine.records.transcript import Message, spoken
from engine.suites.prompts import Prompts

_REMINDERS = ("", "\n\nAnswer with one word: yes or no.")


@dataclass(frozen=True)
class ModelJudge:
    model: Model
    meter: Caller
    prompts: Prompts

    async def ask(self, rubric: str, transcript: Sequence[Message]) -> bool:
        prompt, question = self.prompts.ask_judge(rubric, spoken(transcript))
        for reminder in _REMINDERS:
            reply = await self.model.start(prompt, self.meter).reply([Message("user", question + reminder)])
            if (answer := self.prompts.read_judge(without_reasoning(reply.text))) is not None:
                return answer
        raise ProviderError(f"The judge answered neither yes nor no, but {reply.text[:80]!r}.")
