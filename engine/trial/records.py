"""Writing a trial into its two records."""

import traceback

from engine.checks.grade import GRADER
from engine.errors import Interruption, ProviderError
from engine.records.spend import Spend
from engine.records.trial import FORMAT, Detail, Trial, Verdict
from engine.records.values import clean
from engine.trial.conversation import Conversation

Records = tuple[Trial, Detail]


def records_of(conversation: Conversation, prompt_id: str) -> Records:
    """They read as an error until they are given a verdict."""
    meter, case = conversation.meter, conversation.case
    trial = Trial(
        format=FORMAT,
        model=meter.model,
        task=meter.task,
        repeat=meter.repeat,
        attempt=meter.attempt,
        revision=0,
        status="error",
        domain=case.backend.name,
        family=case.family,
        ending=conversation.ending or "done",
        silent=False,
        signature=None,
        kinds=(),
        turns=conversation.turns,
        tool_calls=conversation.agent_calls,
        seconds=round(conversation.clock.seconds, 4),
        finished=None,
        grader=GRADER,
        agent=meter.spent.get("agent") or Spend.nothing(),
        user=meter.spent.get("user"),
        approver=meter.spent.get("approver"),
        served=meter.served,
        flags=tuple(sorted({*conversation.flags, *conversation.user.flags})),
        counts=dict(conversation.environment.counts),
    )
    detail = Detail(
        format=FORMAT,
        model=meter.model,
        task=meter.task,
        repeat=meter.repeat,
        attempt=meter.attempt,
        revision=0,
        prompt=prompt_id,
        messages=conversation.messages,
        effects=[],
        findings=[],
        slips=list(conversation.slips),
        traceback=conversation.crash,
    )
    return trial, detail


def record_verdict(trial: Trial, detail: Detail, verdict: Verdict) -> None:
    detail.findings = findings = verdict.findings
    trial.status, trial.silent, trial.signature = "fail" if findings else "pass", verdict.silent, verdict.signature
    trial.kinds = tuple(sorted({finding.kind for finding in findings}))
    trial.fields = tuple(sorted({f"{f.table}.{f.field}" for f in findings if f.kind == "wrong"}))
    trial.error, trial.gradable = "", False


def record_error(trial: Trial, detail: Detail, error: Exception) -> None:
    trial.status, trial.silent, trial.signature, trial.kinds, trial.fields = "error", False, None, (), ()
    detail.findings = []
    if isinstance(error, ProviderError | Interruption):
        message, detail.traceback = str(error), ""
    else:  # a bug, ours or a tool's
        message, detail.traceback = (
            f"{type(error).__name__}: {error}",
            clean("".join(traceback.format_exception(error))),
        )
    trial.error = clean(message).partition("\n")[0][:300] or "error"
