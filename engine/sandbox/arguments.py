"""A tool's parameters: their JSON Schema, and the check of what an agent passes. msgspec does both, or Pydantic."""

import dataclasses
from collections.abc import Iterator, Sequence
from inspect import Parameter, Signature
from typing import Any, NewType, Protocol, cast, get_args, get_origin, get_type_hints

import msgspec
import orjson

from engine.errors import ToolError

_PYDANTIC_PACKAGES = ("pydantic", "pydantic_core", "annotated_types")


class Arguments(Protocol):
    schema: dict[str, Any]

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments as the function's own types. Raises ToolError if they don't fit."""

    def as_builtins(self, checked: dict[str, Any], *kept: type) -> Any:
        """Checked arguments as JSON values, but for those of the kept types."""


def arguments_of(name: str, parameters: Sequence[Parameter]) -> Arguments:
    """Each library passes over the other's constraints in silence, so a tool that mixes them is refused."""
    parts = [part for each in parameters for part in (each.default, *_parts(each.annotation, []))]
    if not any(map(_is_pydantic, parts)):
        return _MsgspecArguments(name, parameters)
    if any(isinstance(part, msgspec.Meta) for part in parts):
        raise TypeError("it uses both Pydantic and msgspec.Meta. Write every constraint with pydantic.Field")
    return _PydanticArguments(parameters)


def _parts(annotation: Any, seen: list[type]) -> Iterator[Any]:
    """A type, and all the types, constraints and defaults within it."""
    yield annotation
    inner = [*get_args(annotation), *filter(None, [get_origin(annotation)])]
    if isinstance(annotation, NewType):
        inner.append(annotation.__supertype__)
    if type(annotation).__name__ == "TypeAliasType" and annotation not in seen:
        seen.append(annotation)
        inner.append(annotation.__value__)
    if isinstance(annotation, type) and annotation not in seen and not _is_pydantic(annotation):
        seen.append(annotation)
        if dataclasses.is_dataclass(annotation):
            yield from (field.default for field in dataclasses.fields(annotation))
        if dataclasses.is_dataclass(annotation) or issubclass(annotation, dict | tuple | msgspec.Struct):
            inner += get_type_hints(annotation, include_extras=True).values()
    for part in inner:
        yield from _parts(part, seen)


def _is_pydantic(part: Any) -> bool:
    kind = part if isinstance(part, type) else type(part)
    hooks = ("__get_pydantic_core_schema__", "__pydantic_validator__")
    packages = {base.__module__.partition(".")[0] for base in kind.__mro__}  # FastAPI's Query derives from a Field
    return not packages.isdisjoint(_PYDANTIC_PACKAGES) or any(hasattr(kind, hook) for hook in hooks)


class _MsgspecArguments:
    def __init__(self, name: str, parameters: Sequence[Parameter]) -> None:
        fields: list[Any] = [
            (each.name, each.annotation) if each.default is each.empty else (each.name, each.annotation, each.default)
            for each in parameters
        ]
        self._struct = msgspec.defstruct(f"{name}_arguments", fields, kw_only=True, forbid_unknown_fields=True)
        self.schema = msgspec.json.schema(self._struct)

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            return msgspec.structs.asdict(msgspec.convert(arguments, self._struct, strict=False))
        except msgspec.ValidationError as error:
            raise ToolError(f"Invalid arguments: {error}") from None

    def as_builtins(self, checked: dict[str, Any], *kept: type) -> Any:
        return msgspec.to_builtins(checked, builtin_types=kept, enc_hook=str)


class _PydanticArguments:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        import pydantic

        # Pydantic validates a function's arguments and then calls it. A model would refuse names such as `_id`.
        def collect(**checked: Any) -> dict[str, Any]:
            return checked

        collect.__annotations__ = {each.name: each.annotation for each in parameters}
        collect.__signature__ = Signature(parameters)  # type: ignore[attr-defined]
        try:
            self._adapter: Any = pydantic.TypeAdapter(cast(Any, collect))
            self.schema = self._adapter.json_schema()
        except pydantic.PydanticUserError as error:
            raise TypeError(error.message.partition("\n")[0].rstrip(".")) from None

    def check(self, arguments: dict[str, Any]) -> dict[str, Any]:
        import pydantic

        try:
            checked: dict[str, Any] = self._adapter.validate_json(orjson.dumps(arguments))
        except pydantic.ValidationError as error:
            problems = (f"{each['msg']} - at `$.{'.'.join(map(str, each['loc']))}`" for each in error.errors())
            raise ToolError(f"Invalid arguments: {'; '.join(problems)}") from None
        return checked

    def as_builtins(self, checked: dict[str, Any], *kept: type) -> Any:
        def dump(value: Any) -> Any:
            return value.model_dump(by_alias=True) if hasattr(value, "model_dump") else str(value)

        return msgspec.to_builtins(checked, builtin_types=kept, enc_hook=dump)
