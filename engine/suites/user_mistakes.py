"""Signs that the model playing the user, and not the agent, went wrong.

They rest on ids alone, so they are hints for an audit: they flag a trial, and never change its verdict.

The flags are `user_invented_id`, `user_accepted_wrong_detail` and `user_forgot_request`.
"""

import re
from collections.abc import Iterator, Sequence

from engine.records.transcript import Message
from engine.suites.task import Task

_ID = re.compile(r"\b(?:[A-Z]{1,8}-){1,3}\d[A-Z0-9]{2,}(?:-[A-Z0-9]+)*\b|\b[A-Z]{1,4}\d{4,}\b|\b\d{6,}\b")
_AGREES = re.compile(r"\W*(yes|yeah|yep|correct|right|confirmed|that's (right|correct)|go ahead)\b", re.IGNORECASE)


def mistakes_in(text: str, task: Task, heard: Sequence[Message]) -> Iterator[str]:
    known, said = _ids(task.request, task.facts, *task.script), _ids(text)
    if said - known - _ids(*(message.text for message in heard)):
        yield "user_invented_id"
    put = _ids(heard[-1].text) if heard[-1].text.rstrip().endswith("?") else set()
    mistaken = {right for right in known - put - said for wrong in put - known if _kind(right) == _kind(wrong)}
    if mistaken and _AGREES.match(text):
        yield "user_accepted_wrong_detail"


def withheld(task: Task, heard: Sequence[Message]) -> bool:
    """The user knows of something that the solution acts on, and it never came up."""
    needed = _ids(task.facts) & _ids(*(repr(call.arguments) for call in task.reference))
    return bool(needed - _ids(*(message.text for message in heard)))


def _ids(*texts: str) -> set[str]:
    return {found for text in texts for found in _ID.findall(text)}


def _kind(id_: str) -> str:
    return re.sub(r"\d", "0", id_)
