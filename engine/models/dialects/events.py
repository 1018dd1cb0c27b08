"""Reading a stream of server-sent events."""

from collections.abc import Iterator

import msgspec

from engine.models.dialects.deltas import DeltaJoiner
from engine.models.dialects.wire import Json, decode

_OBJECT = msgspec.json.Decoder(Json)


def events(body: bytes) -> Iterator[Json]:
    """The data of each server-sent event. Deltas in a row that differ only in their text come as one.

    Of a run of Responses deltas, which no reader uses, only the first may come.
    Lines are split as bytes, because U+2028 may stand in a JSON string.
    """
    if b"\r" in body:
        body = body.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    joiner = DeltaJoiner(body)
    start = 0
    while (end := body.find(b"\n\n", start)) >= 0:
        block = body[start:end]
        start = end + 2
        if (event := _event(block)) is not None:
            start = joiner.extend(event, block, start)
            yield event
    try:
        event = _event(body[start:])
    except ValueError:
        return  # the stream broke off here, which its reader will notice
    if event is not None:
        yield event


def _event(block: bytes) -> Json | None:
    data = b"\n".join([line[5:] for line in block.split(b"\n") if line.startswith(b"data:")]).strip()
    return decode(_OBJECT, data) if data and data != b"[DONE]" else None
