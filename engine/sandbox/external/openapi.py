"""An OpenAPI spec's operations, as tools.

An operation's parameters and the fields of its JSON or form body become one set of arguments.
"""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from typing import Any
from urllib.parse import quote, urlsplit

import orjson

from engine.errors import InputError, ToolError, suggest
from engine.records.transcript import ToolSpec
from engine.sandbox.external.settings import OpenApiSettings
from engine.sandbox.references import target_of, without_references

_METHODS = ("get", "post", "put", "patch", "delete")
_FORM = "application/x-www-form-urlencoded"
_WHOLE_BODY = "body"
_SEPARATORS = {"spaceDelimited": " ", "pipeDelimited": "|"}


@dataclass(frozen=True)
class Operation:
    spec: ToolSpec
    method: str
    path: str
    places: dict[str, str]  # of each argument: path, query, header, field (of the body) or body (the whole of it)
    declared: dict[str, dict[str, Any]]  # the parameters as the spec has them, which says how each is written
    body_type: str | None

    def request(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """The arguments of httpx's `request`. Checking their values is left to the app."""
        parts: dict[str, dict[str, Any]] = {"path": {}, "query": {}, "header": {}, "field": {}, "body": {}}
        for name, value in arguments.items():
            if name not in self.places:
                raise ToolError(f'Invalid arguments: there is no "{name[:80]}". {suggest(name[:80], self.places)}')
            if self.places[name] in ("field", "body"):
                parts[self.places[name]][name] = value
            elif value is not None:
                parts[self.places[name]] |= _styled(name, value, self.declared[name])
        request: dict[str, Any] = {
            "method": self.method,
            "url": re.sub(r"\{([^}]+)\}", lambda found: _segment(found[1], parts["path"]), self.path),
            "params": _texts(parts["query"]),
            "headers": {name: _header(name, value) for name, value in parts["header"].items()},
        }
        body = parts["body"].get(_WHOLE_BODY, parts["field"])
        if self.body_type == _FORM:
            if not isinstance(body, dict):
                raise ToolError(f'Invalid arguments: "{_WHOLE_BODY}" must be an object.')
            request["data"] = _texts({name: value for name, value in body.items() if value is not None})
        elif self.body_type and (parts["body"] or "body" not in self.places.values()):
            request["content"] = orjson.dumps(body)
            request["headers"]["content-type"] = self.body_type
        return request


def _styled(name: str, value: Any, parameter: dict[str, Any]) -> dict[str, Any]:
    """A list or an object, under the names and in the form that its parameter's `style` and `explode` call for."""
    if "content" in parameter:
        return {name: orjson.dumps(value).decode()}
    style = parameter.get("style", "form" if parameter["in"] == "query" else "simple")
    if isinstance(value, dict):
        value = {key: item for key, item in value.items() if item is not None}
        if style == "deepObject":
            return {f"{name}[{key}]": item for key, item in value.items()}
    if parameter["in"] == "query" and parameter.get("explode", style == "form"):
        return value if isinstance(value, dict) else {name: value}
    if isinstance(value, list | dict):
        items = chain.from_iterable(value.items()) if isinstance(value, dict) else value
        return {name: _SEPARATORS.get(style, ",").join(map(_text, items))}
    return {name: value}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _texts(values: dict[str, Any]) -> dict[str, Any]:
    return {name: [*map(_text, value)] if isinstance(value, list) else _text(value) for name, value in values.items()}


def _segment(name: str, given: dict[str, Any]) -> str:
    text = _text(given.get(name, ""))
    if text in ("", ".", "..") or "/" in text:  # each would lead to another operation, perhaps one that is not offered
        raise ToolError(f'Invalid arguments: "{name}" is required, and must not be dots or hold a slash.')
    return quote(text, safe="")


def _header(name: str, value: Any) -> str:
    text = _text(value).strip()
    if not (text.isascii() and text.isprintable()):
        raise ToolError(f'Invalid arguments: "{name}" must be one line of ASCII.')
    return text


class OpenApiReader:
    def __init__(self, document: Any, settings: OpenApiSettings) -> None:
        if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3"):
            raise InputError(f"{settings.spec} is not an OpenAPI 3 spec. Correct spec, or convert it.")
        self._document, self._settings = document, settings

    def operations(self) -> dict[str, Operation | None]:
        """By name. One that is not offered is None, and is not read, so it may be of any kind."""
        try:
            listed = list(self._listed())
            plain = Counter(_plain_name(*each) for each in listed)
            named = {_plain_name(*each) if plain[_plain_name(*each)] == 1 else _name(*each): each for each in listed}
            if len(named) < len(listed):
                raise InputError("Two operations have one name. Give each its own operationId.")
            return {n: self._offered(n, *each) if self._settings.offers(n) else None for n, each in named.items()}
        except (AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{self._settings.spec} can't be read, at {error!r}. Correct it.") from None

    def _listed(self) -> Iterator[tuple[str, str, dict[str, Any]]]:
        for path, item in self._document.get("paths", {}).items():
            methods = self._resolved(item)
            for method in _METHODS:
                if (operation := methods.get(method)) is not None:
                    parameters = [*methods.get("parameters", ()), *operation.get("parameters", ())]
                    yield method, path, operation | {"parameters": parameters}

    def _offered(self, name: str, method: str, path: str, operation: dict[str, Any]) -> Operation:
        try:
            return self._operation(name, method, path, operation)
        except ValueError as error:
            raise InputError(f'"{name}" can\'t be described to an agent: {error}. Add it to exclude.') from None

    def _operation(self, name: str, method: str, path: str, operation: dict[str, Any]) -> Operation:
        properties: dict[str, Any] = {}
        places: dict[str, str] = {}
        declared: dict[str, dict[str, Any]] = {}
        required: list[str] = []
        given = {header.lower() for header in self._settings.headers}
        for parameter in map(self._resolved, operation["parameters"]):
            key, place = parameter["name"], parameter["in"]
            if place == "cookie" or (place == "header" and key.lower() in given):
                continue
            if places.get(key, place) != place:
                raise ValueError(f'it has two parameters named "{key}"')
            described = {"description": parameter["description"]} if "description" in parameter else {}
            holder = next(iter(parameter["content"].values())) if "content" in parameter else parameter
            properties[key], places[key], declared[key] = self._schema(holder) | described, place, parameter
            if parameter.get("required"):
                required.append(key)
        body, body_type = self._resolved(operation.get("requestBody", {})), None
        if body:
            body_type = _body_type(body)
            schema = _without_read_only(self._schema(body["content"][body_type]))
            fields = schema.get("properties", {})
            if fields and places.keys().isdisjoint(fields):
                properties |= fields
                places |= dict.fromkeys(fields, "field")
                required += schema.get("required", ())
            elif _WHOLE_BODY in places:
                raise ValueError(f'it has both a body and a parameter named "{_WHOLE_BODY}"')
            else:
                properties[_WHOLE_BODY], places[_WHOLE_BODY] = schema, "body"
                required += [_WHOLE_BODY] if body.get("required") else []
        words = "\n\n".join(filter(None, (operation.get("summary"), operation.get("description"))))
        parameters = {"type": "object", "properties": properties, "required": list(dict.fromkeys(required))}
        spec = ToolSpec(name, words or f"{method.upper()} {path}", parameters, writes=method != "get")
        whole_path = f"/{(self._base_path() + path).lstrip('/')}"
        return Operation(spec, method.upper(), whole_path, places, declared, body_type)

    def _base_path(self) -> str:
        """The host is passed over: requests go only to the process that was started for the trial."""
        server = (self._document.get("servers") or [{"url": ""}])[0]
        url: str = re.sub(r"\{(\w+)\}", lambda found: server["variables"][found[1]]["default"], server["url"])
        return urlsplit(url).path.rstrip("/")

    def _schema(self, holder: dict[str, Any]) -> dict[str, Any]:
        schema = without_references(holder.get("schema", {}), self._document)
        return schema if isinstance(schema, dict) else {}

    def _resolved(self, node: dict[str, Any]) -> dict[str, Any]:
        return dict(target_of(node["$ref"], self._document)) if "$ref" in node else node


def _body_type(body: dict[str, Any]) -> str:
    """Plain JSON if it is taken, since the likes of application/json-patch+json may have another meaning."""
    kinds: list[str] = list(body["content"])
    for kind in ("application/json", *(each for each in kinds if "json" in each), _FORM):
        if kind in kinds:
            return kind
    raise ValueError(f"it takes {kinds[0]}")


def _without_read_only(schema: dict[str, Any]) -> dict[str, Any]:
    """A spec may use one schema for requests and responses, and require such a field only of the latter."""
    fields = schema.get("properties", {})
    unsent = {name for name, field in fields.items() if isinstance(field, dict) and field.get("readOnly")}
    if not unsent:
        return schema
    return schema | {
        "properties": {name: field for name, field in fields.items() if name not in unsent},
        "required": [name for name in schema.get("required", ()) if name not in unsent],
    }


def _name(method: str, path: str, operation: dict[str, Any]) -> str:
    return re.sub(r"[^A-Za-z0-9_-]+", "_", operation.get("operationId") or f"{method}{path}").strip("_")[:64]


def _plain_name(method: str, path: str, operation: dict[str, Any]) -> str:
    """FastAPI's ids end with the path and the method, after the name of the function."""
    ending = re.sub(r"\W", "_", f"{path}_{method}")
    return _name(method, path, {"operationId": (operation.get("operationId") or "").removesuffix(ending)})
