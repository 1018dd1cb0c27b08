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
    place, expected = _locate(data, type, message)
    problem = re.split(r" - at `(?:key` in `)?\$", message)[0]
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
    subject = f"{where}: {name}" if name else where
    raise InputError(subject + _reword(problem, expected))


def _locate(data: Any, type: Any, message: str) -> tuple[_Place, list[Any]]:
    """The place of the fault, and the types that the value there may have."""
    place: _Place = []
    value, expected = data, _options(inspect.type_info(type), data)
    path = re.search(r"`\$([^`]*)`$", message)
    for name, index in _STEP.findall(path[1] if path else ""):
        step = int(index) if index else name
        if step == "":  # msgspec doesn't say which entry of a mapping is at fault, so try each alone
            faulty = (key for key in value or () if _fails(_replace(data, place, {key: value[key]}), type, message))
            step = next(faulty, "…")
        place.append(step)
        value = _item(value, step)
        expected = [one for parent in expected for child in _children(parent, step) for one in _options(child, value)]
    return place, expected


def _fails(data: Any, type: Any, message: str) -> bool:
    try:
        msgspec.convert(data, type)
    except msgspec.ValidationError as error:
        return str(error) == message
    return False


def _item(value: Any, step: str | int) -> Any:
    try:
        return value[step]
    except (LookupError, TypeError):
        return None


def _replace(data: Any, place: _Place, value: Any) -> Any:
    if not place:
        return value
    copy: Any = dict(data) if isinstance(data, dict) else list(data)
    copy[place[0]] = _replace(copy[place[0]], place[1:], value)
    return copy


def _options(info: inspect.Type, value: Any) -> list[Any]:
    if isinstance(info, inspect.Metadata):
        return _options(info.type, value)
    if not isinstance(info, inspect.UnionType):
        return [info]
    options = [option for member in info.types for option in _options(member, value)]
    tagged = [one for one in options if getattr(one, "tag", None) and _item(value, one.tag_field) == one.tag]
    return tagged or options


def _children(info: Any, step: str | int) -> list[inspect.Type]:
    if step == getattr(info, "tag_field", None):
        return [inspect.LiteralType((info.tag,))]
    if hasattr(info, "fields"):
        return [field.type for field in info.fields if field.encode_name == step]
    return [getattr(info, name) for name in ("item_type", "value_type") if hasattr(info, name)]


def _reword(problem: str, expected: list[Any]) -> str:
    """What follows the place in the error."""
    if found := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key = found[1][:80]
        known = [field.encode_name for info in expected for field in getattr(info, "fields", ())]
        return f' has an unknown key "{key}". {suggest(key.lower(), known)}'
    if found := re.match(r"Object missing required field `(.*)`", problem):
        return f' needs the key "{found[1]}".'
    if found := re.match(r"Expected `\w+` ([<>]=?) (\S+)", problem):
        return f" must be {_BOUNDS[found[1]]} {found[2].removesuffix('.0')}."
    if re.match(r"Invalid (enum )?value", problem):  # these quote the value, which may be a secret
        choices = [str(choice) for info in expected for choice in _choices(info)]
        return f" must be one of: {', '.join(choices)}."
    return f": {problem}"


def _choices(info: Any) -> list[Any]:
    if isinstance(info, inspect.EnumType):
        return [member.value for member in info.cls]
    return list(info.values) if isinstance(info, inspect.LiteralType) else []
