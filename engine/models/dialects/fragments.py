"""Joining the deltas of a streamed chat completion into its message."""

from typing import Any

from engine.models.dialects.wire import Json, append_text, as_object, encode

_SENT_WHOLE = ("role", "id", "type", "name", "format", "data", "channel")  # some servers repeat these in every chunk


def add_delta(whole: Json, delta: Json) -> None:
    """Add a chunk's fragments to the message so far, or to a part of it."""
    for key, value in delta.items():
        if value is None:
            continue
        if key == "tool_calls":
            for fragment in value:
                _add_call_fragment(whole.setdefault(key, []), fragment)
        elif isinstance(value, list) or (isinstance(value, str) and isinstance(whole.get(key), list)):
            # Mistral sends reasoning as a list of parts, and the text that follows as strings.
            items = whole[key] = _as_parts(whole.get(key))
            for item in _as_parts(value):
                _add_item(items, item)
        elif isinstance(value, str) and key not in _SENT_WHOLE:
            append_text(whole, key, value)
        elif isinstance(value, dict) and whole.get(key):
            add_delta(whole[key], value)
        elif not whole.get(key):
            whole[key] = value


def _as_parts(content: list[Any] | str | None) -> list[Any]:
    if isinstance(content, list):
        return content
    return [{"type": "text", "text": content}] if content else []


def _add_item(items: list[Any], item: Any) -> None:
    """Parts of content join the part before them, and other items the last with their index."""
    held = None
    if isinstance(item, dict) and "index" in item:
        held = _last_with(items, "index", item["index"])
    elif isinstance(item, dict) and item.get("type") in ("text", "thinking") and items:
        held = items[-1]
    if held and not any(_differ(held, item, key) for key in ("id", "type", "data")):
        add_delta(held, item)
    else:
        items.append(item)


def _add_call_fragment(calls: list[Json], fragment: Json) -> None:
    function = fragment.pop("function", None) or {}
    name, arguments = function.get("name") or "", function.get("arguments") or ""
    if not isinstance(arguments, str):
        arguments = encode(arguments).decode()
    call = _call_continued(calls, fragment, name, arguments)
    if call is None:
        calls.append(fragment | {"function": {"name": name, "arguments": arguments}})
        return
    add_delta(call, fragment)
    held = call["function"]
    held["name"] = name if name.startswith(held["name"]) else held["name"] + name
    if held["arguments"] == "{}" and arguments.strip():
        held["arguments"] = arguments  # what came first was a placeholder
    elif arguments != held["arguments"] or as_object(arguments) is None:  # else the whole call was sent again
        append_text(held, "arguments", arguments)


def _call_continued(calls: list[Json], fragment: Json, name: str, arguments: str) -> Json | None:
    """The call that a fragment belongs to, or None if it starts one.

    Neither index nor id can be trusted alone: servers leave them out, give every call the same, or change them midway.
    """
    index, call_id = fragment.get("index"), fragment.get("id")
    same_index = [call for call in calls if index is None or call.get("index") == index]
    if not same_index:
        only_arguments = arguments and not name and not call_id
        return calls[-1] if calls and only_arguments else None
    call = (_last_with(same_index, "id", call_id) if call_id else None) or same_index[-1]
    held = call["function"]
    if not name or not held["name"]:
        return call
    new_id = _differ(call, fragment, "id")
    if name != held["name"]:
        return None if new_id or held["arguments"] else call  # a name may come in pieces, before any arguments
    if not arguments.strip():
        return None if new_id else call
    if as_object(held["arguments"]) is None:
        follows_a_malformed_call = new_id and held["arguments"] and as_object(arguments)
        return None if follows_a_malformed_call else call
    same_id = call_id and not new_id
    return call if same_id and held["arguments"] in (arguments, "{}") else None


def _last_with(items: list[Json], key: str, value: Any) -> Json | None:
    return next((item for item in reversed(items) if item.get(key) == value), None)


def _differ(held: Json, fragment: Json, key: str) -> bool:
    return bool(held.get(key) and fragment.get(key) and held[key] != fragment[key])
