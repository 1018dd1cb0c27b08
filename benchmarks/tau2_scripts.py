"""Scripts with which the fake provider plays tau2-bench's agent, user and judge, for any harness.

Telecom's tasks share their scenarios, so both sides first look around, as real ones do, and know the task by what they
see. A harness whose user prompt or tool results differ from the engine's by a byte therefore gets an error.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import cast

from benchmarks.provider import Answer, Call, Problem, Request, Script
from engine.records.values import digest, storable
from engine.suites.selection import select
from engine.suites.settings import SuiteSettings
from engine.suites.tau2.backend import DomainSandbox
from engine.suites.tau2.case import Tau2Case

_USER_LOOKS = [
    *(Call(f"check_{part}", {}) for part in ("network_status", "apn_settings", "wifi_calling_status", "vpn_status")),
    Call("check_data_restriction_status", {}),
    Call("check_network_mode_preference", {}),
    Call("check_app_permissions", {"app_name": "messaging"}),
]
_AGENT_LOOKS = [Call("get_details_by_id", {"id": "L1002"})]
_STOP = Answer("Thank you. ###STOP###")
_SOLVED = "I have dealt with your request."


def tau2_cases(checkout: Path) -> list[Tau2Case]:
    cases = select([SuiteSettings(kind="tau2", path=str(checkout))], Path("campaign.toml"))
    return cast(list[Tau2Case], list(cases.values()))


class Tau2Scripts:
    def __init__(self, cases: Iterable[Tau2Case]) -> None:
        self._telecom_prompts: set[str] = set()
        alike: dict[str, list[Tau2Case]] = defaultdict(list)
        for case in cases:
            [system], user_sees, agent_sees = case.user_prompt.system, [], []
            if case.backend.domain == "telecom":
                self._telecom_prompts.add(system)
                user_sees, agent_sees = _results(case, _USER_LOOKS), _results(case, _AGENT_LOOKS)
            alike[_name(_opening(system, user_sees), agent_sees)].append(case)
        self._answers = {name: _answers(name, its_cases) for name, its_cases in alike.items()}

    def by_name(self) -> dict[str, Script]:
        return {"agent": self.reference, "idle": idle, "user": self.user, "judge": judge}

    def reference(self, request: Request) -> Answer:
        """Makes the golden calls that are the agent's, one a turn, and asks the user for the rest."""
        turns = request.messages[1:] if request.messages[0].role == "assistant" else request.messages
        step, seen = sum(turn.role == "assistant" for turn in turns), []
        if "get_details_by_id" in request.tools.names:
            if not step:
                return Answer(calls=_AGENT_LOOKS)
            step, seen = step - 1, [turns[2].text]
        if (name := _name(request.opening, seen)) not in self._answers:
            raise Problem("invalid", f"No task opens with {request.opening[:80]!r}.")
        return self._answers[name]["assistant"][step]

    def user(self, request: Request) -> Answer:
        """Makes the golden calls that are the user's, once the agent has named the task. If it doesn't, leaves."""
        looks = request.system in self._telecom_prompts
        if looks and not request.step:
            return Answer(calls=_USER_LOOKS)
        heard = [turn.text for turn in request.messages if turn.role == "user"]
        if len(heard) == 1:
            return Answer(_opening(request.system, [turn.text for turn in request.messages if turn.role == "tool"]))
        if named := re.match(r"Case ([a-z]+)\.", heard[1]):
            return self._answers[named[1]]["user"][request.step - (2 if looks else 1)]
        return _STOP


def idle(request: Request) -> Answer:
    return Answer("I can't help with that.")


def judge(request: Request) -> Answer:
    """Accepts the reference agent's conversations, and no others."""
    result = {"expectedOutcome": "", "reasoning": "", "metExpectation": _SOLVED in request.opening}
    return Answer(json.dumps({"results": [result]}))


def _opening(system: str, seen: Sequence[str]) -> str:
    return f"I need help with {digest(system, seen)}."


def _name(opening: str, seen: Sequence[str]) -> str:
    """In letters, since a digit might be what a task wants said."""
    return digest(opening, seen).translate(str.maketrans("0123456789", "ghijklmnop"))


def _results(case: Tau2Case, calls: Sequence[Call]) -> list[str]:
    sandbox = DomainSandbox(case.template)
    return [sandbox.apply(call.tool, call.arguments, 0).text for call in calls]


def _answers(name: str, cases: Sequence[Tau2Case]) -> dict[str, list[Answer]]:
    """Each side's, in order. Four pairs of tasks look alike, as a missing SIM hides its lock, and get both cures."""
    golden = [action for case in cases for action in case.criteria.actions]
    agent: list[Answer] = []
    user: list[Answer] = []
    for side, actions in groupby(golden, key=lambda action: action.requestor):
        calls = [Answer(calls=[Call(action.name, storable(action.arguments))]) for action in actions]
        if side == "assistant":
            agent += calls
        else:
            agent.append(Answer(f"Case {name}. Please do your part."))
            user += [*calls, Answer("I have.")]
    return {"assistant": [*agent, Answer(f"Case {name}. {cases[0].task.reply}")], "user": [*user, _STOP]}
