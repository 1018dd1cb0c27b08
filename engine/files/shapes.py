"""Turning parsed data into typed values. An error names the place and the nearest known key, and never a value."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from engine.errors import InputError, suggest

T = TypeVar("T")
_Place = list[str | int]

_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|\[\.\.\.\]")
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}


def convert(data: Any, type: type[T], where: str) -> T:
    """`data` as a `type`, or an InputError that starts with `where` and names the place of the fault."""
    try:
        return msgspec.convert(data, type)
    except msgspec.ValidationError as error:
        message = str(error)
    except UnicodeEncodeError:
        raise InputError(f"{where} has a key or value with half of a surrogate pair. Remove that \\u escape.") from None
    place = _locate(data, type, message)
    problem = re.split(r" - at `(?:key` in `)?\$", message)[0]
    sentence = _reword(problem, _expected(inspect.type_info(type), data, place))
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
    if sentence is None:
        raise InputError(": ".join(filter(None, (where, name, problem))))
    raise InputError(f"{where}: {name} {sentence}" if name else f"{where} {sentence}")


def _locate(data: Any, type: Any, message: str) -> _Place:
    place: _Place = []
    path = re.search(r"`\$([^`]*)`$", message)
    for name, index in _STEP.findall(path[1] if path else ""):
        if name or index:
            place.append(name or int(index))
            continue
        # msgspec doesn't say which entry of a mapping is at fault, so try each alone.
        entries = _at(data, place) or {}
        faulty = (key for key in entries if _fails(_replace(data, place, {key: entries[key]}), type, message))
        place.append(next(faulty, "…"))
    return place


def _fails(data: Any, type: Any, message: str) -> bool:
    try:
        msgspec.convert(data, type)
    except msgspec.ValidationError as error:
        return str(error) == message
    return False


def _at(data: Any, place: _Place) -> Any:
    try:
        for step in place:
            data = data[step]
    except (LookupError, TypeError):
        return None
    return data


def _replace(data: Any, place: _Place, value: Any) -> Any:
    if not place:
        return value
    copy: Any = dict(data) if isinstance(data, dict) else list(data)
    copy[place[0]] = _replace(copy[place[0]], place[1:], value)
    return copy


def _expected(info: inspect.Type, data: Any, place: _Place) -> list[Any]:
    """The types that the value at a place may have."""
    options = _options(info, data)
    for step in place:
        data = _at(data, [step])
        options = [
            option for parent in options for child in _children(parent, step) for option in _options(child, data)
        ]
    return options


def _options(info: inspect.Type, value: Any) -> list[Any]:
    if isinstance(info, inspect.Metadata):
        return _options(info.type, value)
    if not isinstance(info, inspect.UnionType):
        return [info]
    options = [option for member in info.types for option in _options(member, value)]
    tagged = [one for one in options if getattr(one, "tag", None) and _at(value, [one.tag_field]) == one.tag]
    return tagged or options


def _children(info: Any, step: str | int) -> list[inspect.Type]:
    if step == getattr(info, "tag_field", None):
        return [inspect.LiteralType((info.tag,))]
    if hasattr(info, "fields"):
        return [field.type for field in info.fields if field.encode_name == step]
    return [getattr(info, name) for name in ("item_type", "value_type") if hasattr(info, name)]


def _reword(problem: str, expected: list[Any]) -> str | None:
    """What to say of the value, or None if the problem can be shown as it stands."""
    if found := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key = found[1][:80]
        known = [field.encode_name for info in expected for field in getattr(info, "fields", ())]
        return f'has an unknown key "{key}". {suggest(key.lower(), known)}'
    if found := re.match(r"Object missing required field `(.*)`", problem):
        return f'needs the key "{found[1]}".'
    if found := re.match(r"Expected `\w+` ([<>]=?) (\S+)", problem):
        return f"must be {_BOUNDS[found[1]]} {found[2].removesuffix('.0')}."
    if re.match(r"Invalid (enum )?value", problem):  # these quote the value, which may be a secret
        choices = [str(choice) for info in expected for choice in _choices(info)]
        return f"must be one of: {', '.join(choices)}."
    return None


def _choices(info: Any) -> list[Any]:
    if isinstance(info, inspect.EnumType):
        return [member.value for member in info.cls]
    return list(info.values) if isinstance(info, inspect.LiteralType) else []
