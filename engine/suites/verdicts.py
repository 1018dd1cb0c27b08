"""Reading a judge's or an approver's answer. What could be taken two ways is no answer."""

import re
from typing import Any

import orjson

_FENCED = re.compile(r"```\w*\s*(.*?)\s*```", re.DOTALL)
_MARKS = re.compile(r"[*_`#]")
_LABEL = r"(?:final )?(?:answer|verdict|judge?ment|decision)(?: is)?\W{0,4}"
_CONCLUSION = re.compile(rf"(?:^|\n|(?<=[.!]) )(?:{_LABEL})?(yes|no)[.!]?$", re.IGNORECASE)
_OPENING = re.compile(rf"(?:{_LABEL})?(yes|no)(?:[.!]|\s*\n|\s*[-,:;\u2013\u2014](?!.*[.!]\s+\w))", re.I | re.DOTALL)
_ELSEWHERE = re.compile(rf"\b{_LABEL}(yes|no)\b|\b(yes)\b|\b(no)(?=[.!,:;\"']|$)", re.IGNORECASE | re.MULTILINE)
_TURN = re.compile(
    r"\b(but|however|although|actually|wait|at first|on second thoughts?|on reflection)\b", re.IGNORECASE
)


def json_object(text: str) -> dict[str, Any] | None:
    """The object that is the whole answer. One within other text may be quoted from the transcript."""
    fenced = _FENCED.fullmatch(text.strip())
    try:
        value = orjson.loads(fenced[1] if fenced else text)
    except orjson.JSONDecodeError:
        return None
    return value if isinstance(value, dict) else None


def read_verdict(text: str) -> tuple[bool, str] | None:
    """Yes or no, with the reason. In plain text it must come first or last, and nothing may contradict it."""
    if (form := json_object(text)) is not None:
        verdict = str(form.get("verdict")).strip().lower()
        return (verdict == "yes", str(form.get("reason") or "")) if verdict in ("yes", "no") else None
    plain = _MARKS.sub("", text).strip()
    if found := _CONCLUSION.search(plain):
        before = plain[: found.start()].strip()
        if before and (before.endswith(":") or text.rstrip().endswith("```")):
            return None  # it reads as a quotation
    elif (found := _OPENING.match(plain)) is None or _TURN.search(plain):
        return None
    verdict = found[1].lower()
    if any("".join(other).lower() != verdict for other in _ELSEWHERE.findall(plain)):
        return None
    return verdict == "yes", (plain[: found.start()] + plain[found.end() :]).strip()
