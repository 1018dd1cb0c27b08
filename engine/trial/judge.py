"""Putting a task's rubrics to a model."""

from engine.errors import ProviderError
from engine.models.protocol import Caller, Model
from engine.records.markup import without_reasoning
from engine.records.transcript import Message, spoken
from engine.records.trial import Detail
from engine.suites.suite import Case

_NUDGES = ("", "\n\nAnswer with one word: yes or no.")


async def judge(case: Case, detail: Detail, model: Model, caller: Caller) -> None:
    """Fill in `detail.answers`, as far as the first no. A rubric that has an answer is not paid for again."""
    prompts, heard = case.suite.prompts, spoken(detail.messages)
    for rubric in case.expectation.rubrics:
        if rubric not in detail.answers:
            prompt, question = prompts.ask_judge(rubric, heard)
            for nudge in _NUDGES:
                reply = await model.start(prompt, caller).reply([Message("user", question + nudge)])
                if (answer := prompts.read_judge(without_reasoning(reply.text))) is not None:
                    detail.answers[rubric] = answer
                    break
            else:
                raise ProviderError(f"The judge answered neither yes nor no, but {reply.text[:80]!r}.")
        if not detail.answers[rubric]:
            return
