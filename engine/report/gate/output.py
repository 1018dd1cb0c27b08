"""A gate's result as text, and as JUnit XML."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from textwrap import indent
from xml.etree import ElementTree

from engine.report.gate.rules import GateResult, RuleResult
from engine.terminal import printable

_EXPLAINED = 10
_MESSAGE_CHARS = 1000
_EVIDENCE_CHARS = 20_000
_NONCHARACTERS = re.compile("[\ufffe\uffff]")


def render_text(gate: GateResult) -> str:
    """Tasks that pass are only counted, and only the first failures come with their trials."""
    return printable("\n".join(_lines(gate)))


def _lines(gate: GateResult) -> Iterator[str]:
    explained = 0
    for model, checks in _by_model(gate).items():
        yield model or "The run"
        for check in checks:
            if (check.kind, check.result) != ("task", "pass"):
                yield f"  {check.result.upper()}  {_title(check)}: {_hanging(check.message)}"
            if check.evidence and explained < _EXPLAINED:
                explained += 1
                yield indent(_clip(check.evidence, _EVIDENCE_CHARS), " " * 8)
        if passed := sum((check.kind, check.result) == ("task", "pass") for check in checks):
            yield f"  PASS  {passed:,} task{'s' if passed > 1 else ''} passed every time."
        yield ""
    yield from (f"Note: {note}" for note in gate.notes)
    results = Counter(check.result for check in gate.checks)
    counts = f"{results['pass']:,} passed, {results['fail']:,} failed, {results['skip']:,} skipped"
    verdict = "passes" if gate.passed else "fails"
    if gate.passed and results["skip"]:
        verdict += ", but it did not check what is marked SKIP"
    yield f"\nThe gate {verdict}. Checks: {counts}."


def _hanging(message: str) -> str:
    return message.replace("\n", "\n" + " " * 8)


def render_junit(gate: GateResult) -> bytes:
    """A test suite for the run, which carries the notes, and one for each model."""
    root = ElementTree.Element("testsuites", _counts(gate.checks), name="statecheck gate")
    for model, checks in _by_model(gate).items():
        name = _xml(model or "run")
        suite = ElementTree.SubElement(root, "testsuite", _counts(checks), name=name)
        suite.extend([_case(check, name) for check in checks])
        if not model:
            ElementTree.SubElement(suite, "system-out").text = _xml("\n".join(gate.notes))
    ElementTree.indent(root)
    document: bytes = ElementTree.tostring(root, encoding="utf-8", xml_declaration=True)
    return document + b"\n"


def _case(check: RuleResult, suite: str) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=suite, name=_xml(_title(check)))
    whole = f"{check.message}\n{check.evidence}".rstrip()
    if check.result == "fail":
        failure = ElementTree.SubElement(case, "failure", message=_xml(_clip(whole, _MESSAGE_CHARS)), type=check.kind)
        failure.text = _xml(_clip(whole, _EVIDENCE_CHARS))
    elif check.result == "skip":
        ElementTree.SubElement(case, "skipped", message=_xml(whole))
    else:
        ElementTree.SubElement(case, "system-out").text = _xml(whole)
    return case


def _by_model(gate: GateResult) -> dict[str, list[RuleResult]]:
    groups = defaultdict(list)
    for check in gate.checks:
        groups[check.model].append(check)
    return groups


def _title(check: RuleResult) -> str:
    return check.name if check.kind in ("run", "task", "untested") else f"{check.kind} {check.name}"


def _counts(checks: list[RuleResult]) -> dict[str, str]:
    results = Counter(check.result for check in checks)
    return {"tests": str(len(checks)), "failures": str(results["fail"]), "errors": "0", "skipped": str(results["skip"])}


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _xml(text: str) -> str:
    """XML can't hold control characters, surrogates, U+FFFE or U+FFFF, even escaped."""
    return _NONCHARACTERS.sub("\ufffd", printable(text))
