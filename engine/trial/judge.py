"""Putting questions about a trial to a model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from engine.checks.protocol import Evidence
from engine.errors import ProviderError
from engine.models.protocol import Meter, Model
from engine.records.markup import without_reasoning
from engine.records.transcript import Message, Prompt, agent_words, spoken
from engine.records.trial import Finding
from engine.suites.prompts import JUDGE_FORM
from engine.suites.protocol import Case
from engine.trial import judge_prompts

T = TypeVar("T")

_REASON_CHARS = 600


@dataclass(frozen=True)
class ModelJudge:
    model: Model
    meter: Meter
    case: Case

    async def answer(self, rubric: str, evidence: Evidence, *, show_calls: bool) -> tuple[bool, str]:
        prompts = self.case.suite.prompts
        transcript = evidence.messages if prompts.judge_sees_tools else spoken(evidence.messages)
        prompt, question = prompts.ask_judge(rubric, transcript)
        question = judge_prompts.earlier_turns(spoken(evidence.history)) + question
        if show_calls:
            question = f"{judge_prompts.with_calls(evidence)}\n\nQuestion: {rubric}"
        verdict, reason = await self._ask(prompt, question, JUDGE_FORM, prompts.read_judge, "neither yes nor no")
        return verdict, reason[:_REASON_CHARS]

    async def faulty_claims(self, evidence: Evidence) -> list[Finding]:
        question = judge_prompts.about_claims(self.case.backend.instructions, evidence)
        read = partial(judge_prompts.read_claims, messages=len(agent_words(evidence.messages)))
        return await self._ask(judge_prompts.CLAIMS, question, judge_prompts.CLAIMS_FORM, read, "no list of claims")

    async def _ask(self, prompt: Prompt, question: str, form: str, read: Callable[[str], T | None], lack: str) -> T:
        """An answer that is cut off or can't be read is asked for once more. After that the trial has no verdict."""
        for text in question, f"{question}\n\n{form}":
            reply = await self.model.start(prompt, self.meter).reply([Message("user", text)])
            if reply.stop == "complete" and (answer := read(without_reasoning(reply.text))) is not None:
                return answer
        if reply.stop != "complete":
            raise ProviderError(
                f"The judge's answer ended with: {reply.stop}. Check its params and its context length."
            )
        raise ProviderError(f"The judge answered {lack}, but {reply.text[:80]!r}.")
