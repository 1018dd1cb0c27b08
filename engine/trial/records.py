"""Writing a trial into its two records."""

import traceback
from collections.abc import Sequence

from msgspec.structs import replace

from engine.checks.grade import GRADER
from engine.checks.protocol import Evidence, Judge
from engine.errors import Interruption, ProviderError
from engine.records.spend import Spend
from engine.records.trial import FORMAT, Detail, Trial, Verdict
from engine.records.values import clean
from engine.redact import without_secrets
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation

Records = tuple[Trial, Detail]

UNINSPECTED = "uninspected"
"""Flags a trial whose sandbox closed before a Python check could finish. Its calls are replayed to grade it."""

NOT_REGRADED = "not_regraded"
"""Flags a trial that keeps the verdict of earlier checks, because its calls give other effects when replayed."""

_GRADING_FLAGS = ("unjudged", "detour", "side_effect", UNINSPECTED, NOT_REGRADED)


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
        history=list(case.history),
        messages=conversation.messages,
        model_calls=conversation.model_calls,
        reasoning=conversation.reasoning,
        usage=conversation.usage,
        call_ms=_call_ms(conversation.environment.call_seconds),
        effects=[],
        findings=[],
        slips=list(conversation.slips),
        traceback=conversation.crash,
    )
    return trial, detail


def _call_ms(seconds: dict[int, float]) -> list[int | None]:
    return [int(seconds[n] * 1000) if n in seconds else None for n in range(1, max(seconds, default=0) + 1)]


def next_revision(trial: Trial, detail: Detail) -> Records:
    trial = replace(trial, format=FORMAT, revision=trial.revision + 1, grader=GRADER)
    return trial, replace(detail, format=FORMAT, revision=trial.revision)


def evidence_of(case: Case, trial: Trial, detail: Detail, judge: Judge | None) -> Evidence:
    return Evidence(
        history=detail.history,
        messages=detail.messages,
        effects=detail.effects,
        ending=trial.ending,
        backend=case.backend,
        violations=detail.violations,
        judge=judge,
        answers=dict(detail.answers),
        reasons=dict(detail.reasons),
        claims=detail.claims,
    )


def record_evidence(trial: Trial, detail: Detail, evidence: Evidence, *, claims: bool) -> None:
    """Keep what the checks added, even if grading broke off, since the judge's part of it is paid for."""
    detail.answers, detail.reasons = evidence.answers, evidence.reasons
    detail.claims, detail.notes = evidence.claims, evidence.notes
    kept = [flag for flag in trial.flags if flag not in _GRADING_FLAGS and flag not in evidence.flags]
    trial.flags = (*kept, *sorted(evidence.flags))
    trial.claims = tuple(sorted({f.check for f in detail.claims})) if claims and detail.claims is not None else None


def record_verdict(trial: Trial, detail: Detail, verdict: Verdict) -> None:
    detail.findings = findings = verdict.findings
    trial.status, trial.silent, trial.signature = "fail" if findings else "pass", verdict.silent, verdict.signature
    trial.kinds, trial.fields = verdict.kinds, verdict.fields
    if trial.error and not trial.crashed:
        detail.traceback = ""  # of an earlier try at grading
    trial.error, trial.gradable = "", False


def record_error(
    trial: Trial, detail: Detail, error: Exception, *, gradable: bool = False, secrets: Sequence[str] = ()
) -> None:
    """A `gradable` error is in grading alone, so the conversation is kept."""
    trial.gradable = gradable
    trial.status, trial.silent, trial.signature, trial.kinds, trial.fields = "error", False, None, (), ()
    detail.findings = []
    if isinstance(error, ProviderError | Interruption):
        message, detail.traceback = str(error), ""
    else:  # a bug, ours or a tool's
        message = f"{type(error).__name__}: {error}"
        detail.traceback = without_secrets(clean("".join(traceback.format_exception(error))), secrets)
    trial.error = without_secrets(clean(message), secrets).partition("\n")[0][:300] or "error"
