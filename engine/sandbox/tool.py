"""Tools are typed functions. Their schemas and argument checks are derived."""

import inspect
import math
import re
from collections.abc import Callable, Iterator, KeysView, ValuesView
from dataclasses import dataclass
from decimal import Decimal
from types import ModuleType
from typing import Any, TypeVar, get_type_hints, overload

import msgspec
import orjson

from engine.errors import InputError, ToolError
from engine.records.transcript import ToolSpec
from engine.records.values import storable
from engine.sandbox.protocol import ToolResult

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__statecheck_tool__"


@overload
def tool(function: F, /) -> F: ...
@overload
def tool(*, writes: bool = False, irreversible: bool = False, blocking: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, writes: bool = False, irreversible: bool = False, blocking: bool = False
) -> F | Callable[[F], F]:
    """Offer a function to the agent. Its first parameter is the trial's database, and the agent gives the rest.

    Args:
        writes: It changes state.
        irreversible: It changes state in a way that can't be undone, so the approval guard holds it.
        blocking: It is slow and not async, so it runs in a thread.
    """

    def mark(function: F) -> F:
        setattr(function, _MARK, (writes or irreversible, irreversible, blocking))
        return function

    return mark if function is None else mark(function)


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    function: Callable[..., Any]
    arguments: type[msgspec.Struct]
    blocking: bool
    takes_fractions: bool  # it takes a float or a Decimal somewhere, which the text "NaN" would convert to

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function's own types."""
        try:
            checked = msgspec.structs.asdict(msgspec.convert(arguments, self.arguments, strict=False))
        except msgspec.ValidationError as error:
            raise ToolError(f"Invalid arguments: {error}") from None
        if self.takes_fractions and not _finite(msgspec.to_builtins(checked, builtin_types=(Decimal,))):
            raise ToolError("Invalid arguments: every number must be finite.")
        return checked

    def as_read(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """What the function is given, as JSON values: "true" is true, and defaults are filled in."""
        try:
            read: dict[str, Any] = msgspec.to_builtins(self.check(arguments), enc_hook=str)
        except ToolError:
            return arguments
        return read


def _finite(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float | Decimal) or (Decimal(value).is_finite() and math.isfinite(value))


def result_of(value: Any) -> ToolResult:
    try:
        return ToolResult(orjson.dumps(value).decode())
    except orjson.JSONEncodeError:
        listed = list(value) if isinstance(value, Iterator | KeysView | ValuesView) else value
        return ToolResult(orjson.dumps(storable(listed)).decode())


def tools_of(module: ModuleType) -> dict[str, Tool]:
    marked = (value for value in vars(module).values() if callable(value) and hasattr(value, _MARK))
    return {function.__name__: derive(function) for function in marked}


def derive(function: Callable[..., Any]) -> Tool:
    import docstring_parser

    name, code = function.__name__, inspect.unwrap(function).__code__
    where = f"{code.co_filename}, line {code.co_firstlineno}: the tool {name}"
    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InputError(f"{where} needs a name of at most 64 ASCII letters, digits and underscores.")
    if not doc.description:
        raise InputError(f"{where} needs a docstring: it is all that the agent is told.")
    try:
        arguments = _arguments(function)
        schema = msgspec.json.schema(arguments)
    except (NameError, TypeError, ValueError) as error:
        raise InputError(f"{where} can't be described to an agent: {error}.") from None
    parameters = _inlined(schema, schema.get("$defs", {}), ())
    for described in doc.params:
        if described.arg_name in parameters["properties"] and described.description:
            parameters["properties"][described.arg_name]["description"] = described.description
    writes, irreversible, blocking = getattr(function, _MARK)
    spec = ToolSpec(name, doc.description.strip(), parameters, writes, irreversible)
    takes_fractions = bool(re.search("'(number|decimal)'", repr(schema)))
    return Tool(spec, function, arguments, blocking, takes_fractions)


def _arguments(function: Callable[..., Any]) -> type[msgspec.Struct]:
    hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    if not parameters:
        raise TypeError("its first parameter must take the database")
    fields: list[Any] = []
    for name, parameter in list(parameters.items())[1:]:
        if name not in hints or parameter.kind in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            raise TypeError(f'"{name}" must be a single parameter with a type, as in `{name}: str`')
        fields.append(
            (name, hints[name]) if parameter.default is parameter.empty else (name, hints[name], parameter.default)
        )
    return msgspec.defstruct(f"{function.__name__}_arguments", fields, kw_only=True, forbid_unknown_fields=True)


def _inlined(schema: Any, definitions: dict[str, Any], within: tuple[str, ...]) -> Any:
    """The schema with no references, which several providers refuse."""
    if isinstance(schema, list):
        return [_inlined(item, definitions, within) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if isinstance(schema.get("$ref"), str):
        name = schema["$ref"].rpartition("/")[2]
        rest = {key: value for key, value in schema.items() if key not in ("$ref", "$defs")}
        definition = {"type": "object"} if name in within else definitions[name]  # a type that contains itself
        return _inlined({k: v for k, v in definition.items() if k != "title"} | rest, definitions, (*within, name))
    if isinstance(schema.get("enum"), list) and all(isinstance(option, str) for option in schema["enum"]):
        schema = {"type": "string"} | schema
    return {key: _inlined(value, definitions, within) for key, value in schema.items()}
