"""Turning parsed data into typed values, and msgspec's complaints into sentences."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import inspect

from engine.errors import InputError, suggest

T = TypeVar("T")
_Place = list[str | int]

_STEP = re.compile(r"\.([^.\[]+)|\[(\d+)\]|\[\.\.\.\]")
_SECRET_KEY = re.compile(r"key|secret|passw|token(?!s)|auth|header|credential|url", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"sk-|Bearer |[\w-]{32}")
_KINDS = {
    "str": "text in quotes",
    "int": "a whole number",
    "float": "a number",
    "bool": "true or false",
    "array": "a list",
    "object": "a table",
    "date": "a date",
    "datetime": "a date and time",
}
_BOUNDS = {">=": "at least", "<=": "at most", ">": "more than", "<": "less than"}


def convert(data: Any, type: type[T], where: str) -> T:
    """`data` as a `type`, or an InputError that starts with `where` and names the place of the fault."""
    try:
        return msgspec.convert(data, type)
    except msgspec.ValidationError as error:
        complaint = str(error)
    except UnicodeEncodeError:
        raise InputError(f"{where} has a key or value with half of a surrogate pair. Remove that \\u escape.") from None
    place = _locate(data, type, complaint)
    problem = re.split(r" - at `(?:key` in `)?\$", complaint)[0]
    sentence = _reword(problem, place, _at(data, place), _expected(inspect.type_info(type), data, place))
    name = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")
    if sentence is None:
        raise InputError(": ".join(filter(None, (where, name, problem))))
    raise InputError(f"{where}: {name} {sentence}" if name else f"{where} {sentence}")


def _locate(data: Any, type: Any, complaint: str) -> _Place:
    place: _Place = []
    path = re.search(r"`\$([^`]*)`$", complaint)
    for name, index in _STEP.findall(path[1] if path else ""):
        if name or index:
            place.append(name or int(index))
            continue
        # msgspec doesn't say which entry of a mapping is at fault, so try each alone.
        entries = _at(data, place) or {}
        faulty = (key for key in entries if _fails(_replace(data, place, {key: entries[key]}), type, complaint))
        place.append(next(faulty, "…"))
    return place


def _fails(data: Any, type: Any, complaint: str) -> bool:
    try:
        msgspec.convert(data, type)
    except msgspec.ValidationError as error:
        return str(error) == complaint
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


def _reword(problem: str, place: _Place, value: Any, expected: list[Any]) -> str | None:
    """What to say of the value, or None if the complaint is a Struct's own."""
    keys = [field.encode_name for info in expected for field in getattr(info, "fields", ())]
    if found := re.match(r"Object contains unknown field `(.*)`", problem, re.DOTALL):
        key = found[1][:80]
        advice = f'Did you mean "{key.lower()}"?' if key.lower() in keys else suggest(key, keys)
        return f'has an unknown key "{key}". {advice}'
    if found := re.match(r"Object missing required field `(.*)`", problem):
        return f'needs the key "{found[1]}".'
    shown = _show(place, value)
    if re.match(r"Invalid (enum )?value", problem):
        choices = [str(choice) for info in expected for choice in _choices(info)]
        return f"can't be {shown}. Choose from: {', '.join(choices)}."
    if found := re.match(r"Expected `(.*)`, got `", problem):
        kinds = " or ".join(_KINDS.get(kind, kind) for kind in found[1].split(" | ") if kind != "null")
        return f"must be {kinds}, not {shown}.{_advice(found[1], place, value)}"
    if found := re.match(r"Expected `\w+` ([<>]=?) (\S+)", problem):
        return f"must be {_BOUNDS[found[1]]} {found[2].removesuffix('.0')}, not {shown}."
    if found := re.match(r"Expected `\w+` of length ([<>]=) (\d+)", problem):
        empty = found.groups() == (">=", "1")
        return "can't be empty." if empty else f"must have a length of {_BOUNDS[found[1]]} {found[2]}."
    if found := re.match(r"Expected `str` matching regex (.*)", problem):
        return f"must match the pattern {found[1]}."
    return None


def _choices(info: Any) -> list[Any]:
    if isinstance(info, inspect.EnumType):
        return [member.value for member in info.cls]
    return list(info.values) if isinstance(info, inspect.LiteralType) else []


def _show(place: _Place, value: Any) -> str:
    if isinstance(value, dict | list | tuple):
        return "a table" if isinstance(value, dict) else "a list"
    if _SECRET_KEY.search(" ".join(map(str, place))) or _SECRET_VALUE.search(str(value)):
        return "the value given"
    if isinstance(value, str):
        return f'"{value[:60]}{"…" if len(value) > 60 else ""}"'
    return "null" if value is None else str(value).lower()


def _advice(kinds: str, place: _Place, value: Any) -> str:
    if isinstance(value, str) and re.search("int|float|bool", kinds):
        if re.fullmatch(r"-?[\d.]+,[\d,.]+", value):
            return " Write it without quotes, with a decimal point and no thousands separator."
        if re.fullmatch(r"-?[\d.]+|true|false", value):
            return " Remove the quotes."
    if "array" in kinds and place:
        return f" Write [[{place[-1]}]], with double brackets." if isinstance(value, dict) else " Put it in [brackets]."
    return ""
