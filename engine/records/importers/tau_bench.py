"""The results of tau-bench: a list of trials, each with a reward and its chat messages.

Each task is a family of its own. Tokens, time and cost are unknown, and `user_cost` is not read.
"""

from typing import Any

from msgspec import Struct, field, json

from engine.files.documents import convert
from engine.records.importers.harness import (
    REWARD_TOLERANCE,
    Harness,
    ImportedTrial,
    Repeat,
    TranscriptBuilder,
    unmetered,
)
from engine.records.manifest import TaskPin
from engine.records.transcript import Message
from engine.records.trial import Finding
from engine.records.values import digest

_NAME = "tau-bench"


class _Function(Struct):
    name: str
    arguments: str


class _ToolCall(Struct):
    function: _Function
    id: str = ""


class _Message(Struct):
    role: str
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str = ""


class _Task(Struct):
    instruction: str = ""
    actions: list[Any] = []
    outputs: list[str] = []


class _Checks(Struct):
    outputs: dict[str, bool] = {}


class _Grading(Struct):
    info: _Checks = field(default_factory=_Checks)


class _Info(Struct):
    task: _Task | None = None
    reward_info: _Grading | None = None
    error: str | None = None
    traceback: str = ""


class _Row(Struct):
    task_id: int | str
    reward: float
    traj: list[_Message]
    info: _Info = field(default_factory=_Info)
    trial: Repeat | None = None


def _read(document: Any, where: str) -> ImportedTrial:
    row = convert(document, _Row, where)
    name, task, messages = str(row.task_id), row.info.task, _messages(row.traj)
    pin = TaskPin(domain=_NAME, family=name)
    if task:
        pin.world, pin.checks = digest(task.instruction), digest(task.actions, task.outputs)
    trial = ImportedTrial(
        task=name,
        pin=pin,
        repeat=row.trial,
        status="pass",
        ending=_ending(row.info, messages),
        messages=messages,
        agent=unmetered(),
    )
    if row.info.error is not None:
        trial.status, trial.error, trial.traceback = "error", row.info.error, row.info.traceback
    elif abs(row.reward - 1) > REWARD_TOLERANCE:
        trial.status, trial.findings = "fail", _findings(row.info)
        if task and task.actions:
            trial.traceback = "\n".join(["Expected actions:", *(json.encode(each).decode() for each in task.actions)])
    return trial


def _messages(trajectory: list[_Message]) -> list[Message]:
    transcript = TranscriptBuilder()
    for message in trajectory:
        text = message.content or ""
        if message.role == "user":
            transcript.user(text)
        elif message.role == "assistant":
            transcript.agent(text, [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or ()])
        elif message.role == "tool":
            transcript.result(message.tool_call_id, text, error=text.startswith(("Error:", "Unknown action ")))
    return transcript.messages


def _ending(info: _Info, messages: list[Message]) -> str:
    if not (messages and info.task):
        return "unknown"
    if info.reward_info is None:  # it grades only a conversation that ends
        return "step_limit"
    return "user_done" if "###STOP###" in messages[-1].text else "end_tool"


def _findings(info: _Info) -> list[Finding]:
    """Where an output is missing, the source doesn't keep what it made of the database."""
    if info.reward_info is None:
        return [Finding("response", "the conversation never ended, so it got no reward")] if info.task else []
    unsaid = [output for output, said in info.reward_info.info.outputs.items() if not said]
    findings = [Finding("response", f'the agent never said "{output}"', check=output) for output in unsaid]
    return findings or [Finding("invariant", "the database is not the one that the expected actions leave")]


TAU_BENCH = Harness(_NAME, frozenset({"task_id", "reward", "traj"}), _read)
