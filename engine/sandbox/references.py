"""The `$ref`s of JSON Schema and OpenAPI, which several providers refuse in a tool's schema."""

from itertools import count
from typing import Any
from urllib.parse import unquote

MAX_REFERENCES = 2_000  # types that all refer to each other would otherwise take for ever to write out


def target_of(reference: str, document: Any) -> Any:
    file, _, pointer = reference.partition("#")
    if file:
        raise ValueError(f'it refers to "{reference}", which is in another file')
    target = document
    try:
        for step in pointer.split("/")[1:]:
            name = unquote(step).replace("~1", "/").replace("~0", "~")
            target = target[int(name) if isinstance(target, list) else name]
    except (LookupError, TypeError, ValueError):
        raise ValueError(f'it refers to "{reference}", which is not there') from None
    return target


def without_references(schema: Any, document: Any) -> Any:
    """The schema with each reference replaced by its target in the document. Raises ValueError if it can't be."""
    followed = count(1)

    def written_out(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return [written_out(item, within) for item in node]
        if not isinstance(node, dict):
            return node
        if isinstance(reference := node.get("$ref"), str):
            if next(followed) > MAX_REFERENCES:
                raise ValueError(f"its types refer to each other more than {MAX_REFERENCES:,} times")
            contains_itself = reference in within
            target = {"type": "object"} if contains_itself else target_of(reference, document)
            if not isinstance(target, dict):
                return target
            inherited = {key: value for key, value in target.items() if key not in ("title", "$defs")}
            own = {key: value for key, value in node.items() if key not in ("$ref", "$defs")}
            return written_out(inherited | own, (*within, reference))
        if isinstance(node.get("enum"), list) and all(isinstance(option, str) for option in node["enum"]):
            node = {"type": "string"} | node
        return {key: written_out(value, within) for key, value in node.items()}

    return written_out(schema, ())
