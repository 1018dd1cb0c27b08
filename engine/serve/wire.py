"""OpenEnv's messages, with the actions and observations of its ThinkingBox environment.

A message that is refused changes nothing, except that a reset to a known task gives up the old episode. The codes are:

- INVALID_JSON, UNKNOWN_TYPE: it is not a message.
- VALIDATION_ERROR: a wrong field, an unknown task, a task with no tools, or more than 2 MiB. A message of over 8 MiB
  closes the connection.
- SESSION_ERROR: a step with no episode open, an expired session, or a spent `budget_usd`.
- CAPACITY_REACHED: the campaign's `concurrency` or the backend's `max_open` is in use, or the open episodes may need
  the rest of `budget_usd`.
- EXECUTION_ERROR: the sandbox could not be opened.
"""

import json
from typing import Any, Literal

import msgspec
from msgspec import Struct, field

from engine.mcp.access import MAX_MESSAGE_BYTES
from engine.serve.episodes import Refusal

MAX_BATCH = 256
ToolFault = Literal["tool_not_found", "invalid_args", "execution_error"]


class Submitted(Struct, kw_only=True, forbid_unknown_fields=True):
    name: str
    arguments: dict[str, Any] = {}
    call_id: str | None = None
    parse_error: str | None = None  # the model wrote arguments that don't parse, so the call is not run


class _Action(Struct, kw_only=True, forbid_unknown_fields=True):
    metadata: dict[str, Any] = {}


class ListTools(_Action, tag="list_tools"):
    pass


class CallTool(_Action, tag="call_tool", kw_only=True):
    tool_name: str | None = None
    arguments: dict[str, Any] = {}
    call_id: str | None = None
    parallel_tool_calls: list[Submitted] = []

    def __post_init__(self) -> None:
        if (self.tool_name is None) != bool(self.parallel_tool_calls):
            raise ValueError("call_tool needs either tool_name or parallel_tool_calls")
        if len(self.parallel_tool_calls) > MAX_BATCH:
            raise ValueError(f"a batch holds {MAX_BATCH} calls at most")


class SubmitMessage(_Action, tag="submit_message", kw_only=True):
    content: str | None = None
    terminal_tool_calls: list[Submitted] = []
    tool_calls_before_content: bool = False  # no verdict depends on it

    def __post_init__(self) -> None:
        if self.content is None and not self.terminal_tool_calls:
            raise ValueError("submit_message needs content")


class Finish(_Action, tag="_finish", kw_only=True):
    reason: str = ""


class Choice(Struct, forbid_unknown_fields=True):
    task_id: str | None = None
    task_uid: str | None = None  # ThinkingBox's name for it
    episode_id: str | None = None
    seed: int | None = None  # ignored: the world's seed comes from the campaign's, the task and the repeat


class Reset(Struct, tag="reset"):
    data: Choice = field(default_factory=Choice)


class Step(Struct, tag="step"):
    data: ListTools | CallTool | SubmitMessage | Finish


class AskState(Struct, tag="state"):
    pass


class Close(Struct, tag="close"):
    pass


class Tool(Struct):
    name: str
    description: str
    input_schema: dict[str, Any]


class CallResult(Struct, omit_defaults=True):
    name: str
    call_id: str | None
    content: str
    tool_error: ToolFault | None = None


class Observation(Struct, omit_defaults=True):
    kind: Literal["reset", "tools", "tool", "tool_batch", "user", "terminal", "error"]
    task_uid: str
    steps_taken: int
    system_error: bool
    task: str | None = None
    system_instructions: str | None = None
    tools: list[Tool] | None = None
    messages: list[dict[str, Any]] | None = None
    tool_name: str | None = None
    call_id: str | None = None
    tool_result: str | None = None
    tool_error: ToolFault | None = None
    tool_results: list[CallResult] | None = None
    user_message: str | None = None
    finish_reason: str | None = None
    reward_type: Literal["pass", "fail", "system_error"] | None = None
    error: str | None = None


class State(Struct):
    episode_id: str | None = None
    step_count: int = 0
    task_uid: str | None = None
    status: Literal["idle", "active", "done", "error"] = "idle"
    system_error: bool = False


def parse(frame: str | bytes) -> Reset | Step | AskState | Close:
    if len(frame.encode() if isinstance(frame, str) else frame) > MAX_MESSAGE_BYTES:
        raise Refusal("VALIDATION_ERROR", f"The message is larger than {MAX_MESSAGE_BYTES:,} bytes.")
    try:
        data = json.loads(frame)  # which, unlike msgspec, takes the lone surrogates that a model may write
    except RecursionError:
        raise Refusal("INVALID_JSON", "The message is nested too deeply.") from None
    except ValueError as error:
        raise Refusal("INVALID_JSON", f"The message is not valid JSON: {error}") from None
    if not isinstance(data, dict) or data.get("type") not in ("reset", "step", "state", "close"):
        raise Refusal("UNKNOWN_TYPE", 'A message is an object whose "type" is reset, step, state or close.')
    try:
        message: Reset | Step | AskState | Close = msgspec.convert(data, Reset | Step | AskState | Close)
    except ValueError as error:
        raise Refusal("VALIDATION_ERROR", f"{str(error)[:300]}. GET /schema describes the actions.") from None
    return message


def schemas() -> dict[str, Any]:
    shapes = {"action": ListTools | CallTool | SubmitMessage, "observation": Observation, "state": State}
    return {name: msgspec.json.schema(shape) for name, shape in shapes.items()}
