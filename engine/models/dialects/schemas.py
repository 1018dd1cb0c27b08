"""Tools as a particular model may be sent them, and its calls as the tools know them.

Only top-level parameters are renamed. Names inside nested objects don't change.
"""

import re
from collections.abc import Container, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from engine.models.dialects.wire import Json, encode
from engine.models.vendors import RequestRules
from engine.records.transcript import ToolCall, ToolSpec

_ARGUMENTS = msgspec.json.Decoder(dict[str, msgspec.Raw])
_SCHEMAS_BY_NAME = ("properties", "patternProperties", "$defs", "definitions")
_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def sendable_tool(tool: ToolSpec, rules: RequestRules) -> tuple[ToolSpec, dict[str, str]]:
    """The tool as it is sent, and the original of each parameter name that had to change."""
    schema = tool.parameters if rules.schema_examples else _without_examples(tool.parameters)
    properties = schema.get("properties") or {}
    sent_names: dict[str, str] = {}
    for name in properties:
        if rules.parameter_name and not rules.parameter_name.fullmatch(name):
            sent_names[name] = _legal_name(name, {*properties, *sent_names.values()})
    if sent_names:
        schema = schema | {"properties": {sent_names.get(name, name): value for name, value in properties.items()}}
        if "required" in schema:
            schema["required"] = [sent_names.get(name, name) for name in schema["required"]]
    return replace(tool, parameters=schema), {sent: name for name, sent in sent_names.items()}


def with_original_names(call: ToolCall, originals: Mapping[str, str]) -> ToolCall:
    """The values stay exactly as they were written, and so do arguments that are no JSON object."""
    try:
        arguments = _ARGUMENTS.decode(call.arguments)
    except (ValueError, RecursionError):
        return call
    if originals.keys().isdisjoint(arguments):
        return call
    return ToolCall(call.name, encode({originals.get(name, name): raw for name, raw in arguments.items()}).decode())


def _legal_name(name: str, taken: Container[str]) -> str:
    """A name that every vendor accepts: `$filter` becomes `_filter`."""
    stem = re.sub(r"[^A-Za-z0-9_]|^(?=[0-9])", "_", name)[:60] or "_"
    candidate, number = stem, 1
    while candidate in taken:
        number += 1
        candidate = f"{stem}_{number}"
    return candidate


def _without_examples(schema: Any) -> Any:
    """Examples move into the description, so that every model is told the same."""
    if isinstance(schema, list):
        return [_without_examples(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    plain: Json = {}
    for keyword, value in schema.items():
        if keyword in _SCHEMAS_BY_NAME:
            plain[keyword] = {name: _without_examples(each) for name, each in value.items()}
        elif keyword in _SCHEMAS:
            plain[keyword] = _without_examples(value)
        else:
            plain[keyword] = value
    if examples := plain.pop("examples", None):
        plain["description"] = f"{plain.get('description', '')} Examples: {encode(examples).decode()}".lstrip()
    return plain
