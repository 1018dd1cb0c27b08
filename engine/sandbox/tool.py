"""Tools are typed functions. Their schemas and argument checks are derived.

Literal, enums, dates, lists and `Annotated[int, msgspec.Meta(gt=0)]` all work as types. An `Args:` section in the
docstring describes each parameter.
"""

import inspect
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial, update_wrapper
from inspect import Parameter
from types import ModuleType
from typing import Any, TypeVar, cast, get_args, get_type_hints, overload

from engine.errors import InputError, ToolError
from engine.records.transcript import ToolSpec
from engine.sandbox.arguments import Arguments, arguments_of
from engine.sandbox.database import Database
from engine.sandbox.protocol import ToolResult
from engine.sandbox.references import without_references
from engine.sandbox.results import as_json

F = TypeVar("F", bound=Callable[..., Any])
_MARK = "__statecheck_tool__"


@overload
def tool(function: F, /, *, writes: bool = False, irreversible: bool = False, blocking: bool = False) -> F: ...
@overload
def tool(*, writes: bool = False, irreversible: bool = False, blocking: bool = False) -> Callable[[F], F]: ...
def tool(
    function: F | None = None, /, *, writes: bool = False, irreversible: bool = False, blocking: bool = False
) -> F | Callable[[F], F]:
    """Offer a function to the agent. A first parameter `db` is the trial's database, and the agent gives the rest.

    Args:
        writes: It changes state.
        irreversible: It changes state in a way that can't be undone, so the approval guard holds it.
        blocking: It is slow and not async, so it runs in a thread.
    """

    def mark(function: F) -> F:
        if inspect.ismethod(function):  # which can't take an attribute
            function = cast(F, update_wrapper(partial(function), function))
        if not (hasattr(function, "__name__") and hasattr(inspect.unwrap(function), "__code__")):
            raise TypeError(f"a tool must be a function, and this is a {type(function).__name__}. Wrap it in one")
        setattr(function, _MARK, (writes or irreversible, irreversible, blocking))
        return function

    return mark if function is None else mark(function)


@dataclass(frozen=True, slots=True)
class Tool:
    spec: ToolSpec
    function: Callable[..., Any]
    arguments: Arguments
    blocking: bool
    takes_database: bool
    takes_fractions: bool  # it takes a float or a Decimal somewhere, which the text "NaN" would convert to

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function's own types."""
        checked = self.arguments.check(arguments)
        if self.takes_fractions and not _finite(self.arguments.as_builtins(checked, Decimal)):
            raise ToolError("Invalid arguments: every number must be finite.")
        return checked

    def as_read(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """What the function is given, as JSON values: "true" is true, and defaults are filled in."""
        try:
            read: dict[str, Any] = self.arguments.as_builtins(self.check(arguments))
        except ToolError:
            return arguments
        return read


def _finite(value: Any) -> bool:
    if isinstance(value, dict | list | tuple):
        return all(map(_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float | Decimal) or (Decimal(value).is_finite() and math.isfinite(value))


def result_of(value: Any) -> ToolResult:
    return ToolResult(as_json(value))


def marked_in(module: ModuleType) -> list[Callable[..., Any]]:
    return [value for value in vars(module).values() if callable(value) and hasattr(value, _MARK)]


def tools_of(module: ModuleType, *, database_optional: bool = False) -> dict[str, Tool]:
    return {each.__name__: derive(each, database_optional=database_optional) for each in marked_in(module)}


def derive(function: Callable[..., Any], *, database_optional: bool = False) -> Tool:
    import docstring_parser

    name, code = function.__name__, inspect.unwrap(function).__code__
    where = f"{code.co_filename}, line {code.co_firstlineno}: the tool {name}"
    doc = docstring_parser.parse(inspect.getdoc(function) or "")
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):
        raise InputError(f"{where} needs a name of at most 64 ASCII letters, digits and underscores.")
    if not doc.description:
        raise InputError(
            f"{where} needs a docstring: it is all that the agent is told. Add one, or wrap it in a function with one."
        )
    try:
        declared = parameters_of(function)
        takes_database = bool(declared) and (not database_optional or _is_database(declared[0]))
        if not (takes_database or database_optional):
            raise TypeError("its first parameter must take the database")
        arguments = arguments_of(name, _by_keyword(declared[1:] if takes_database else declared))
        schema = arguments.schema
        parameters = without_references(schema, schema)
    except (NameError, TypeError, ValueError) as error:
        raise InputError(f"{where} can't be described to an agent: {error}.") from None
    for described in doc.params:
        if described.arg_name in parameters["properties"] and described.description:
            parameters["properties"][described.arg_name]["description"] = described.description
    writes, irreversible, blocking = getattr(function, _MARK)
    spec = ToolSpec(name, doc.description.strip(), parameters, writes, irreversible)
    takes_fractions = bool(re.search("'(number|decimal)'", repr(schema)))
    return Tool(spec, function, arguments, blocking, takes_database, takes_fractions)


def parameters_of(function: Callable[..., Any]) -> list[Parameter]:
    hints, parameters = get_type_hints(function, include_extras=True), inspect.signature(function).parameters
    return [parameter.replace(annotation=hints.get(name, Parameter.empty)) for name, parameter in parameters.items()]


def _is_database(first: Parameter) -> bool:
    """It is, unless it has another name than `db` and a type that an agent could fill."""
    kind = first.annotation
    is_open = kind in (Parameter.empty, Any, object) or getattr(kind, "_is_protocol", False)
    return first.name in ("db", "_db", "_") or is_open or Database in (kind, *get_args(kind))


def _by_keyword(parameters: Sequence[Parameter]) -> list[Parameter]:
    for each in parameters:
        if each.annotation is each.empty or each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            raise TypeError(f'"{each.name}" must be a single parameter with a type, as in `{each.name}: str`')
    return [each.replace(kind=each.KEYWORD_ONLY) for each in parameters]
