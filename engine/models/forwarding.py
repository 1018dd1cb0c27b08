"""Requests that an agent wrote itself, sent through an endpoint's limiter, retries and meter."""

import re
from collections.abc import Mapping
from typing import Any
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from engine.models.dialects.wire import Json, encode, is_json
from engine.models.failures import Rejected
from engine.models.protocol import Meter, Reply, reply_of, turn_of
from engine.models.providers import Providers
from engine.models.remote import RemoteModel
from engine.models.resolved import ResolvedModel, resolve
from engine.models.retries import ModelRequest
from engine.models.settings import Api
from engine.redact import redact

APIS: dict[str, Api] = {
    "/chat/completions": "openai-chat",
    "/responses": "openai-responses",
    "/messages": "anthropic-messages",
}
"""By the end of a request's path."""

_FORWARDED_HEADERS = ("anthropic-beta", "anthropic-version", "openai-beta")
_BAD_REQUEST = (400, 413, 422)
_USAGE_EVENT = re.compile(rb'^data: ?\{[^\r\n]*"choices": ?\[\][^\r\n]*(?:\r?\n)+', re.MULTILINE)


class Response(Struct):
    """What goes back to the agent."""

    status: int
    body: bytes
    reply: Reply | None = None  # None if the provider rejected the request
    rejection: str = ""
    replayed: bool = False  # it was saved by an earlier try at the trial

    @property
    def media_type(self) -> str:
        return "application/json" if is_json(self.body) else "text/event-stream"


class ForwardedRequest:
    def __init__(self, model: RemoteModel, fields: Json, meter: Meter, first: bool) -> None:
        """A chat stream is always asked for its usage. An agent that did not ask may fail on that event."""
        self._model = model
        self._hide_usage = False
        if fields.get("stream") and model.resolved.endpoint.api == "openai-chat":
            options = fields.get("stream_options")
            options = options if isinstance(options, dict) else {}
            self._hide_usage = not options.get("include_usage")
            fields = fields | {"stream_options": options | {"include_usage": True}}
        self._request = ModelRequest(meter, (encode(model.dialect.with_vendor_fields(fields)),), first)
        self._checksums = [crc32(part) for part in self._request.body]

    @property
    def in_flight(self) -> bool:
        return self._request.in_flight

    async def send(self) -> Response:
        """The provider's own reply, once it is whole. Raises as `Chat.reply` does, except for a bad request."""
        store = self._request.meter.replies
        if store and (turn := store.replay(self._checksums, ())):
            return Response(200, turn.wire.encode(), reply_of(turn), replayed=True)
        try:
            answer = await self._model.complete(self._request)
        except Rejected as error:
            if error.failure.status not in _BAD_REQUEST:
                raise
            return Response(error.failure.status, self._redacted(error.failure.body), rejection=str(error))
        if answer.error:
            return Response(answer.status, self._redacted(answer.body), answer.reply)
        return Response(200, _USAGE_EVENT.sub(b"", answer.body) if self._hide_usage else answer.body, answer.reply)

    def save(self, response: Response, seconds: float) -> None:
        """Keep a reply for a later try at the trial, with the seconds that it added to the agent's time."""
        store = self._request.meter.replies
        if store and response.reply and response.status == 200:
            store.save(turn_of(replace(response.reply, seconds=seconds), self._checksums, response.body))

    def _redacted(self, body: bytes) -> bytes:
        return redact(body.decode(errors="replace"), self._model.secrets).encode()


class Forwarder:
    """Sends every request to one model, in whichever API the request is written."""

    def __init__(self, resolved: ResolvedModel, providers: Providers) -> None:
        self._resolved = resolved
        self._providers = providers
        self._models: dict[object, RemoteModel] = {}

    def request(
        self, api: Api, fields: Json, headers: Mapping[str, str], meter: Meter, first: bool
    ) -> ForwardedRequest:
        forwarded = {name: headers[name] for name in _FORWARDED_HEADERS if name in headers}
        model = self._model(api, bool(fields.get("stream")), forwarded)
        return ForwardedRequest(model, _overridden(fields, self._resolved.chosen_fields), meter, first)

    def _model(self, api: Api, stream: bool, headers: dict[str, str]) -> RemoteModel:
        key = api, stream, *headers.items()
        if key not in self._models:
            resolved = self._resolved
            endpoint = replace(resolved.endpoint, api=api, stream=stream, headers=headers | resolved.endpoint.headers)
            variant = resolve(
                resolved.settings, {resolved.endpoint_name: endpoint}, resolved.folder, "the agent's request"
            )
            self._models[key] = self._providers.model(variant)
        return self._models[key]


def _overridden(fields: Json, chosen: Json) -> Json:
    """A table in the params keeps the agent's other keys, such as `text.format`, unless it has a type of its own."""
    tables = {
        key: fields[key] | value
        for key, value in chosen.items()
        if isinstance(value, dict) and "type" not in value and isinstance(fields.get(key), dict)
    }
    return fields | chosen | tables


def last_tool_results(fields: Json) -> list[str]:
    """The tool results that a request ends with, in any of the APIs."""
    entries = fields.get("messages") or fields.get("input")
    results: list[Any] = []
    for entry in reversed(entries if isinstance(entries, list) else []):
        match entry:
            case {"role": "tool", "content": result} | {"type": "function_call_output", "output": result}:
                results.insert(0, result)
            case {"role": "user", "content": [{"type": "tool_result"}, *_] as blocks}:
                results[:0] = [block["content"] for block in blocks if isinstance(block, dict) and "content" in block]
            case _:
                break
    return [_text(result) for result in results]


def _text(content: Any) -> str:
    match content:
        case str(text) | [{"text": str(text)}]:
            return text
    return encode(content).decode()
