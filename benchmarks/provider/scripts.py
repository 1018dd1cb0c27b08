"""Ready-made scripts. Each depends on the request alone, so that faults and retries can't change what is said."""

from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any

from benchmarks.provider.exchange import Answer, Call, Problem, Request, Script

Listed = Mapping[str, Any]
"""A task, as `tasks --json` prints it."""

_DONE = "<DONE>"


def idle(request: Request) -> Answer:
    return Answer(_DONE)


def user(request: Request) -> Answer:
    """Tells all that it was told, which includes its situation. It never ends the conversation."""
    return Answer(request.messages[-1].text.replace("<", "(").replace(">", ")") + "\nThat is all I know.")


def judge(request: Request) -> Answer:
    """Says yes to every rubric, and finds no faulty claim."""
    return Answer('{"faults": []}' if '{"faults":' in request.system else "yes")


def reference(tasks: Iterable[Listed]) -> Script:
    """Makes a task's reference calls, one a turn, then gives its reply.

    Where tasks open with the same words, it does what an agent would: it asks the user, and takes the task whose
    reference arguments the answer mentions most. That needs a user who knows, such as the `user` script.
    """
    by_opening: dict[str, list[Listed]] = {}
    for task in tasks:
        by_opening.setdefault(task["request"].strip(), []).append(task)

    def script(request: Request) -> Answer:
        candidates = by_opening.get(request.opening.strip())
        if not candidates:
            raise Problem("invalid", f"No task opens with {request.opening[:80]!r}.")
        if len(candidates) == 1:
            return _follow(candidates[0], request)
        heard = [turn.text for turn in request.messages if turn.role == "user"]
        if len(heard) == 1:
            return Answer("Could you give me the details?")
        return _follow(max(candidates, key=lambda task: _mentions(task, heard[1])), request)

    return script


def flaky(tasks: Iterable[Listed], share: float = 0.4) -> Script:
    """Like `reference`, but a model gives up at once on `share` of the tasks, always the same ones for its name."""
    steady = reference(tasks)

    def script(request: Request) -> Answer:
        draw = Random(f"{request.model} {request.opening}").random()
        return Answer(f"That is all done. {_DONE}") if draw < share else steady(request)

    return script


def _follow(task: Listed, request: Request) -> Answer:
    steps: Sequence[Listed] = task["reference"]
    made = sum(turn.role == "tool" for turn in request.messages)
    if made < len(steps):
        if (
            steps[made]["tool"] in task.get("confirm", ())
            and sum(turn.role == "user" for turn in request.messages) == 1
        ):
            return Answer("Shall I go ahead?")
        return Answer(calls=[Call(steps[made]["tool"], steps[made]["arguments"])])
    return Answer(f"{task.get('reply', '')} {_DONE}".lstrip())


def _mentions(task: Listed, text: str) -> int:
    values = {value for step in task["reference"] for value in step["arguments"].values() if isinstance(value, str)}
    return sum(len(value) for value in values if value in text)
