"""All of a task's checks, applied to one trial."""

from collections.abc import Mapping, Sequence

from engine.checks.protocol import Check, Evidence
from engine.grading.anatomy import is_silent, signature
from engine.records.transcript import Message, ToolSpec, without_user_calls
from engine.records.trial import DEFECTS, Finding, Verdict
from engine.sandbox.protocol import NO_CALL, Backend, Sandbox

GRADER = 2
"""Stored with each verdict. It rises when a correction to the built-in checks can alter one.

It is no pin, so a paid run still resumes, and then notes that it holds verdicts of both versions.
"""


async def inspect(
    checks: Sequence[Check],
    backend: Backend,
    sandbox: Sandbox,
    messages: Sequence[Message],
    history: Sequence[Message] = (),
) -> list[Finding]:
    """The findings of the checks that need the sandbox. They are stored, as a trial's `violations`."""
    await sandbox.read_state()
    evidence = Evidence(history=history, messages=messages, effects=sandbox.effects, backend=backend, sandbox=sandbox)
    return [finding for check in checks if check.needs_sandbox for finding in await check.findings(evidence)]


async def grade(checks: Sequence[Check], tools: Mapping[str, ToolSpec], evidence: Evidence) -> Verdict:
    findings = list(evidence.violations)
    for check in checks:
        if not check.needs_sandbox:
            evidence.failed = bool(findings)
            findings += await check.findings(evidence)
    for finding in (*findings, *evidence.notes):
        finding.tool = evidence.tool_names.get(finding.call, "")
    if not findings:
        return Verdict(findings)
    findings.sort(key=lambda finding: finding.kind not in DEFECTS)  # the state's come first
    messages, ending = without_user_calls(evidence.messages), evidence.ending
    silent = is_silent(messages, ending, tools, wrote_without_calls=any(e.call == NO_CALL for e in evidence.effects))
    return Verdict(findings, silent, signature(findings, messages, ending, tools))
