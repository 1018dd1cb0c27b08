"""What all dialects check in a conversation, and what they bill for it."""

import re
from base64 import b64encode
from zlib import crc32

import msgspec

from benchmarks.provider.exchange import Answer, Call, Completion, Problem, Request, Script, Tools, Turn, Usage, require
from benchmarks.provider.settings import Settings

_CHARACTERS_PER_TOKEN = 4
_SHORTEST_CACHED = 1024


def complete(request: Request, script: Script, settings: Settings) -> Completion:
    """The same request always gets the same ids, reasoning and usage, so that two runs can be compared."""
    _check_calls_answered(request.messages)
    history = _check_thoughts(request, settings.reasoning)
    total, read, written = _input_tokens(request)
    if total > settings.context_tokens:
        raise Problem("overflow", f"{total} tokens > {settings.context_tokens} maximum")
    said = script(request)
    if 0 < request.max_tokens < _tokens(said):
        said = Answer(said.text[: request.max_tokens * _CHARACTERS_PER_TOKEN], stop="length")
    calls = [
        Call(call.tool, _arguments(call, request.tools), f"call_{history:08x}_{n}") for n, call in enumerate(said.calls)
    ]
    thought = _thought(history) if settings.reasoning else ""
    reasoning = len(thought) // _CHARACTERS_PER_TOKEN
    usage = Usage(total, read, written, _tokens(said) + reasoning, reasoning)
    served = settings.served.get(request.model, request.model)
    whole = Answer(said.text, calls, said.stop)
    return Completion(f"{history:08x}", served, whole, thought, usage, request.reasoning_withheld, request.service_tier)


def _arguments(call: Call, tools: Tools) -> str:
    """A model knows only the schema that it was sent, so a script's `$filter` becomes the `_filter` that is there."""
    offered = tools.parameters.get(call.tool, ())
    if not isinstance(call.arguments, dict) or all(name in offered for name in call.arguments):
        return call.text
    unused = {_letters(name): name for name in offered if name not in call.arguments}
    arguments = {
        name if name in offered else unused.get(_letters(name), name): value for name, value in call.arguments.items()
    }
    return msgspec.json.encode(arguments).decode()


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name)


def signature(thought: str) -> str:
    return b64encode(thought.encode()).decode()


def _thought(history: int) -> str:
    return f"Let me think about all that came before ({history:08x})."


def _check_calls_answered(turns: list[Turn]) -> None:
    require(turns, "At least one message is required.")
    waiting: set[str] = set()
    for turn in (*turns, Turn("user")):
        if turn.role == "tool":
            require(turn.answers in waiting, "A tool result answers no call of the message before it.")
            waiting.remove(turn.answers)
        else:
            require(not waiting, "Every tool call must be followed by its result.")
            waiting = {call.id for call in turn.calls}


def _check_thoughts(request: Request, reasoning: bool) -> int:
    """A thought is bound to the model, the prompt and every turn before it. Returns the checksum of them all."""
    history = crc32((request.model + request.system).encode(), request.tools.checksum)
    for turn in request.messages:
        if turn.thought:
            require(turn.thought == _thought(history), "Reasoning, or what came before it, was modified.")
        else:
            require(not (reasoning and turn.calls), "The reasoning of a message with tool calls must be passed back.")
        history = crc32((turn.role + turn.text + turn.answers).encode(), history)
    return history


def _input_tokens(request: Request) -> tuple[int, int, int]:
    """All, read from the cache, and written to it. The cache holds what this conversation's last request sent."""
    total = prefix = (request.tools.size + len(request.system)) // _CHARACTERS_PER_TOKEN
    earlier = 0
    for turn in request.messages:
        if turn.role == "assistant":
            earlier = total
        total += _tokens(turn)
    uncached = request.uncached_characters // _CHARACTERS_PER_TOKEN
    earlier -= uncached
    marked = {"nothing": 0, "prefix": prefix, "everything": total - uncached}[request.caches]
    if marked < _SHORTEST_CACHED:
        return total, 0, 0
    read = min(marked, earlier) if earlier >= _SHORTEST_CACHED else 0
    return total, read, marked - read


def _tokens(said: Turn | Answer) -> int:
    characters = len(said.text)
    for call in said.calls:
        characters += len(call.tool) + len(call.text)
    return 4 + characters // _CHARACTERS_PER_TOKEN
