"""All of a task's checks, applied to one trial's full record."""

from collections.abc import Iterator, Mapping, Sequence

from engine.grading.anatomy import is_silent, signature
from engine.grading.expectation import Expectation, Payload
from engine.grading.state import compare
from engine.grading.statements import states
from engine.grading.values import demand, holds, show, stated
from engine.records.transcript import Effect, Message, ToolSpec, spoken
from engine.records.trial import Finding, Verdict

GRADER = 1
"""Rises when a change to these rules can alter a verdict."""


def grade(
    expectation: Expectation,
    tools: Mapping[str, ToolSpec],
    messages: Sequence[Message],
    effects: Sequence[Effect],
    *,
    violations: Sequence[Finding] = (),
    answers: Mapping[str, bool] | None = None,
    ending: str = "done",
) -> Verdict:
    """A rubric with no answer yields no finding: the caller asks the judge, or says that none was asked."""
    findings = [*compare(expectation, effects), *violations]
    if expectation.payloads or findings:
        names = {call.number: call.name for message in messages for call in message.calls}
        for payload in expectation.payloads:
            findings += payload_findings(payload, effects, names)
        for finding in findings:
            finding.tool = names.get(finding.call, "")
    if expectation.must_say or expectation.must_not_say:
        findings += _response_findings(expectation, messages)
    for rubric in expectation.rubrics:
        if answers and answers.get(rubric) is False:
            findings.append(Finding("rubric", f"the judge answered no: {rubric}", check=rubric))
    if not findings:
        return Verdict(findings)
    return Verdict(findings, is_silent(messages, ending, tools), signature(findings, messages, ending, tools))


def payload_findings(payload: Payload, effects: Sequence[Effect], names: Mapping[int, str]) -> Iterator[Finding]:
    written = [e for e in effects if e.table == payload.table and names.get(e.call) == payload.tool]
    if not written:
        text = f"was never written by {payload.tool} ({payload.name})"
        yield Finding("payload", text, payload.table, check=payload.name)
    for effect in written:
        for column, expected in payload.values.items():
            if not holds(actual := effect.row.get(column), expected, {}):
                text = f"was written as {show(actual)}, must {demand(expected, {})} ({payload.name})"
                place = effect.table, effect.key, column
                yield Finding("payload", text, *place, actual, stated(expected), effect.call, check=payload.name)


def _response_findings(expectation: Expectation, messages: Sequence[Message]) -> Iterator[Finding]:
    said = [message.text for message in spoken(messages) if message.role == "assistant"]
    for required in expectation.must_say:
        options = [required] if isinstance(required, str) else required
        if not any(states(text, option) for text in said for option in options):
            yield Finding("response", f"never said {' or '.join(map(show, options))}", check=options[0])
    for forbidden in expectation.must_not_say:
        if any(states(text, forbidden) for text in said):
            yield Finding("response", f"said {show(forbidden)}, and must not", check=forbidden)
