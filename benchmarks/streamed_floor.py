"""The floor for streamed replies: it reads each body whole, decodes each event with orjson and joins the text.

Usage: streamed_floor.py WORKLOAD.json URL TRIALS IN_FLIGHT API MODEL. Prints how many trials passed.
"""

import asyncio
import io
import sqlite3
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import aiohttp
import orjson
import uvloop

Json = dict[str, Any]
Calls = list[tuple[str, str, str]]  # id, tool and arguments

workload, url = orjson.loads(Path(sys.argv[1]).read_bytes()), sys.argv[2]
trials, in_flight = map(int, sys.argv[3:5])
api, model = sys.argv[5:7]
template = sqlite3.connect(":memory:")
template.executescript(workload["schema"])
image = template.serialize()
tools = [{"name": name, "description": workload["description"]} for name in workload["tools"]]
schema = workload["parameters"]


def encoded(value: Any) -> orjson.Fragment:
    return orjson.Fragment(orjson.dumps(value))


def events(body: bytes) -> Iterator[Any]:
    return (orjson.loads(line[6:]) for line in io.BytesIO(body) if line.startswith(b"data: {"))


class Chat:
    path = "/chat/completions"
    system = encoded({"role": "system", "content": workload["policy"]})
    tools = encoded([{"type": "function", "function": {**tool, "parameters": schema}} for tool in tools])

    def request(self, history: list[Any]) -> Json:
        return {"tools": self.tools, "messages": [self.system, *history], "stream_options": {"include_usage": True}}

    def read(self, body: bytes, history: list[Any]) -> Calls:
        text: list[str] = []
        calls: list[Json] = []
        for event in events(body):
            for choice in event["choices"]:
                delta = choice["delta"]
                if "content" in delta:
                    text.append(delta["content"])
                elif "tool_calls" in delta:
                    call = delta["tool_calls"][0]
                    if "id" in call:
                        calls.append({"id": call["id"], "type": "function", "function": call["function"]})
                    else:
                        calls[-1]["function"]["arguments"] += call["function"]["arguments"]
        history.append(encoded({"role": "assistant", "content": "".join(text), "tool_calls": calls or None}))
        return [(call["id"], call["function"]["name"], call["function"]["arguments"]) for call in calls]

    def result(self, call_id: str, text: str) -> Json:
        return {"role": "tool", "tool_call_id": call_id, "content": text}


class Responses:
    path = "/responses"
    system = encoded(workload["policy"])
    tools = encoded([{"type": "function", **tool, "parameters": schema, "strict": False} for tool in tools])

    def request(self, history: list[Any]) -> Json:
        return {"instructions": self.system, "tools": self.tools, "input": history, "store": False}

    def read(self, body: bytes, history: list[Any]) -> Calls:
        items = [event["item"] for event in events(body) if event["type"] == "response.output_item.done"]
        history += map(encoded, items)
        return [(item["call_id"], item["name"], item["arguments"]) for item in items if "call_id" in item]

    def result(self, call_id: str, text: str) -> Json:
        return {"type": "function_call_output", "call_id": call_id, "output": text}


class Messages:
    path = "/messages"
    system = encoded(workload["policy"])
    tools = encoded([{**tool, "input_schema": schema} for tool in tools])

    def request(self, history: list[Any]) -> Json:
        return {"system": self.system, "tools": self.tools, "messages": history, "max_tokens": 16384}

    def read(self, body: bytes, history: list[Any]) -> Calls:
        blocks: list[Json] = []
        parts: list[str] = []
        calls = []
        for event in events(body):
            kind = event["type"]
            if kind == "content_block_delta":
                delta = event["delta"]
                parts.append(delta["text"] if "text" in delta else delta["partial_json"])
            elif kind == "content_block_start":
                blocks.append(event["content_block"])
            elif kind == "content_block_stop":
                block, text, parts = blocks[-1], "".join(parts), []
                if block["type"] == "text":
                    block["text"] = text
                else:
                    block["input"] = orjson.loads(text)
                    calls.append((block["id"], block["name"], text))
        history.append(encoded({"role": "assistant", "content": blocks}))
        return calls

    def result(self, call_id: str, text: str) -> Json:
        return {"role": "user", "content": [{"type": "tool_result", "tool_use_id": call_id, "content": text}]}


DIALECTS: dict[str, Chat | Responses | Messages] = {
    "openai-chat": Chat(),
    "openai-responses": Responses(),
    "anthropic-messages": Messages(),
}
dialect = DIALECTS[api]


async def trial(http: aiohttp.ClientSession, opening: str, log: IO[bytes]) -> bool:
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.deserialize(image)
    history: list[Any] = [{"role": "user", "content": opening}]
    while True:
        body = orjson.dumps({"model": model, "stream": True, **dialect.request(history)})
        async with http.post(url + dialect.path, data=body) as reply:
            calls = dialect.read(await reply.read(), history)
        if not calls:
            break
        for call_id, tool, arguments in calls:
            rows = db.execute(workload["tools"][tool], [orjson.loads(arguments)["id"]]).fetchall()
            history.append(dialect.result(call_id, orjson.dumps(rows).decode()))
    statuses = {db.execute(f"select status from {table} where id = 3").fetchone()[0] for table in workload["held"]}
    db.close()
    log.write(orjson.dumps(history) + b"\n")
    return statuses == {"hold"}


async def main() -> None:
    queue, openings = iter(range(trials)), workload["requests"]
    connector, headers = aiohttp.TCPConnector(limit=0), {"anthropic-version": "2026-10-21"}
    with tempfile.TemporaryFile() as log:
        # With a smaller buffer aiohttp would stop and start reading several times in each reply.
        async with aiohttp.ClientSession(
            connector=connector, headers=headers, raise_for_status=True, read_bufsize=1 << 22
        ) as http:

            async def lane() -> int:
                return sum([await trial(http, openings[n % len(openings)], log) for n in queue])

            print(sum(await asyncio.gather(*(lane() for _ in range(in_flight)))))


uvloop.run(main())
