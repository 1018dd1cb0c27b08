"""The results of tau2-bench: one JSON object, whose simulations are in it or in a folder beside it.

A task is named tau2/DOMAIN/ID, is a family of its own, and is for evaluation only. Its findings are the unmet checks in
its `reward_basis`, or how it was cut short. Cached input is not told apart, and `duration` includes the user's time. A
cost of 0 is read as unknown, because tau2-bench writes that when it knows no price. Voice runs have no transcripts. A
folder must hold exactly the simulations that its results.json lists.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct, field, json

from engine.errors import InputError, some
from engine.files.documents import convert
from engine.records.importers.harness import (
    REWARD_TOLERANCE,
    ImportedTrial,
    Repeat,
    Results,
    Seconds,
    Tokens,
    TranscriptBuilder,
)
from engine.records.importers.rows import read_rows, storable_row
from engine.records.manifest import TaskPin
from engine.records.spend import Spend
from engine.records.transcript import Message
from engine.records.trial import NORMAL_ENDINGS, Finding
from engine.records.values import digest

NAME = "tau2-bench"
KEYS = frozenset({"info", "tasks"})
_ENDINGS = {
    "user_stop": "user_done",
    "agent_stop": "done",
    "max_steps": "step_limit",
    "too_many_errors": "error_limit",
    "timeout": "time_limit",
    "context_window_exceeded": "context_overflow",
}

_Usd = Annotated[float, Meta(ge=0, le=1e9)]


class _Model(Struct):
    llm: str | None = None


class _Environment(Struct):
    domain_name: str = "unknown"
    policy: str | None = None


class _Info(Struct):
    agent_info: _Model = field(default_factory=_Model)
    user_info: _Model = field(default_factory=_Model)
    environment_info: _Environment = field(default_factory=_Environment)


class _Listed(Struct):
    id: str


class _File(Struct):
    info: _Info
    tasks: list[_Listed]
    simulations: list[Any] | None = None
    simulation_index: list[_Listed] | None = None


class _Call(Struct):
    name: str
    arguments: Any = {}
    id: str = ""


class _Usage(Struct):
    prompt_tokens: Tokens = 0
    completion_tokens: Tokens = 0


class _Message(Struct):
    role: str
    content: str | None = None
    tool_calls: list[_Call] | None = None
    usage: _Usage | None = None
    id: str = ""
    error: bool = False


class _DatabaseCheck(Struct):
    db_match: bool


class _Assertion(Struct):
    func_name: str
    arguments: Any = {}


class _AssertionCheck(Struct):
    env_assertion: _Assertion
    met: bool


class _ActionCheck(Struct):
    action: _Call
    action_match: bool


class _CommunicateCheck(Struct):
    info: str
    met: bool


class _JudgedCheck(Struct):
    nl_assertion: str
    met: bool


class _Reward(Struct):
    reward: float
    reward_basis: list[str] | None = None
    db_check: _DatabaseCheck | None = None
    env_assertions: list[_AssertionCheck] | None = None
    action_checks: list[_ActionCheck] | None = None
    communicate_checks: list[_CommunicateCheck] | None = None
    nl_assertions: list[_JudgedCheck] | None = None


class _Simulation(Struct):
    task_id: str
    trial: Repeat | None = None
    termination_reason: str = "unknown"
    duration: Seconds | None = None
    agent_cost: _Usd | None = None
    user_cost: _Usd | None = None
    reward_info: _Reward | None = None
    messages: list[_Message] | None = None  # a voice run has none


def read(document: dict[str, Any], path: Path) -> Results:
    header = storable_row(document | {"simulations": None}, str(path))
    file = convert(header | {"simulations": document.get("simulations")}, _File, f"{path} (results of {NAME})")
    environment = file.info.environment_info
    tasks = {_task_id(environment, task["id"]): task for task in header["tasks"]}
    return Results(
        source=NAME,
        trials=((place, _trial(row, place, environment, tasks)) for place, row in _simulations(file, path)),
        model=file.info.agent_info.llm or "",
        settings={"user": {"model": file.info.user_info.llm}},
        tasks=tasks,
    )


def _task_id(environment: _Environment, upstream_id: str) -> str:
    return f"tau2/{environment.domain_name}/{upstream_id}"


def _simulations(file: _File, path: Path) -> Iterator[tuple[str, Any]]:
    if file.simulations is not None:
        for n, row in enumerate(file.simulations):
            yield f"{path}, simulations[{n}]", row
        return
    folder = path.parent / "simulations"
    found = {each.stem: each for each in sorted(folder.glob("*.json"))}
    listed = set(found) if file.simulation_index is None else {entry.id for entry in file.simulation_index}
    if missing := [f"{name}.json" for name in sorted(listed - set(found))]:
        raise InputError(f"{path} lists simulations that {folder} lacks: {some(missing)}. Copy the whole folder.")
    if unlisted := [each.name for name, each in found.items() if name not in listed]:
        raise InputError(
            f"{folder} holds simulations that {path} doesn't list: {some(unlisted)}. "
            "They may be another run's, so move them out."
        )
    for each in found.values():
        for _, row in read_rows(each):
            yield str(each), row


def _trial(row: Any, place: str, environment: _Environment, tasks: dict[str, Any]) -> ImportedTrial:
    simulation = convert(storable_row(row, place), _Simulation, place)
    name, messages = _task_id(environment, simulation.task_id), simulation.messages or []
    reward, reason = simulation.reward_info, simulation.termination_reason
    # The file doesn't say which split a task is in.
    pin = TaskPin(domain=f"tau2-{environment.domain_name}", family=name, evaluation_only=True)
    if task := tasks.get(name):
        pin.world = digest(environment.policy, task.get("user_scenario"), task.get("initial_state"))
        pin.checks = digest(task.get("evaluation_criteria"))
    trial = ImportedTrial(
        task=name,
        pin=pin,
        repeat=simulation.trial,
        status="pass",
        ending=_ENDINGS.get(reason, "unknown"),
        messages=_transcript(messages),
        seconds=simulation.duration,
        agent=_spend(messages, "assistant", simulation.agent_cost),
        user=_spend(messages, "user", simulation.user_cost),
    )
    if reward is None or reason == "infrastructure_error":
        trial.status, trial.error = "error", f"It has no reward, and ended with {reason}."
        return trial
    trial.answers = {check.nl_assertion: check.met for check in reward.nl_assertions or ()}
    if abs(reward.reward - 1) > REWARD_TOLERANCE:
        trial.status = "fail"
        if trial.ending in NORMAL_ENDINGS:
            trial.findings = list(_findings(reward)) or [Finding("check", f"its reward is {reward.reward:g}")]
        else:
            trial.findings = [Finding("response", f"the conversation ended with {reason}, so it got no reward")]
    return trial


def _transcript(messages: list[_Message]) -> list[Message]:
    transcript = TranscriptBuilder()
    for message in messages:
        text = message.content or ""
        calls = [(call.id, call.name, json.encode(call.arguments).decode()) for call in message.tool_calls or ()]
        if message.role == "assistant":
            transcript.agent(text, calls)
        elif message.role == "user" and calls:  # the agent never sees the text beside them
            transcript.user_calls(calls)
        elif message.role == "user":
            transcript.user(text)
        elif message.role == "tool":
            transcript.result(message.id, text, error=message.error)
    return transcript.messages


def _spend(messages: list[_Message], role: str, usd: float | None) -> Spend:
    """The source writes a cost of 0 where it knows no price, so that is unknown."""
    usages = [message.usage for message in messages if message.role == role and message.usage]
    return Spend(
        usd or None,
        None,
        calls=len(usages),
        input=sum(usage.prompt_tokens for usage in usages),
        output=sum(usage.completion_tokens for usage in usages),
        unmetered=0 if usages else 1,
    )


def _findings(reward: _Reward) -> Iterator[Finding]:
    """The source also records checks that have no part in its reward."""
    basis = reward.reward_basis or ()
    if "DB" in basis and reward.db_check and not reward.db_check.db_match:
        yield Finding("invariant", "the database is not the one that the expected actions leave")
    if "ENV_ASSERTION" in basis:
        for assertion in (check.env_assertion for check in reward.env_assertions or () if not check.met):
            yield Finding("invariant", f"{assertion.func_name} {json.encode(assertion.arguments).decode()} is not met")
    if "ACTION" in basis:
        for call in (check.action for check in reward.action_checks or () if not check.action_match):
            yield Finding("conduct", f"no call matches {call.name} {json.encode(call.arguments).decode()}")
    if "COMMUNICATE" in basis:
        for text in (check.info for check in reward.communicate_checks or () if not check.met):
            yield Finding("response", f'the agent never said "{text}"', check=text)
    if "NL_ASSERTION" in basis:
        for text in (check.nl_assertion for check in reward.nl_assertions or () if not check.met):
            yield Finding("rubric", f"the judge did not accept: {text}", check=text)
