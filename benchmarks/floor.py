"""The least a trial can cost in Python: a clone, a post and a statement per call, one record, no features.

Usage: floor.py URL TRIALS CALLS BODY_BYTES IN_FLIGHT. Prints CPU milliseconds per trial.

It is a yardstick and not a lower bound, because the engine has a different HTTP client. It gives no verdicts.
"""

import asyncio
import sqlite3
import sys
import tempfile
import time
from typing import IO, Any

import aiohttp
import msgspec
import uvloop

url = sys.argv[1]
trials, calls, size, in_flight = map(int, sys.argv[2:6])
template = sqlite3.connect(":memory:")
for t in range(20):
    template.execute(f"create table t{t}(id integer primary key, status text, note text)")
    template.executemany(f"insert into t{t} values(?, 'open', ?)", [(i, "x" * 80) for i in range(15)])
template.commit()
image = template.serialize()
prefix = msgspec.Raw(msgspec.json.encode({"role": "system", "content": "x" * size}))


async def trial(http: aiohttp.ClientSession, log: IO[bytes]) -> None:
    db = sqlite3.connect(":memory:", isolation_level=None)
    db.deserialize(image)
    messages: list[Any] = [prefix, {"role": "user", "content": "floor"}]
    for n in range(calls):
        body = msgspec.json.encode({"model": "floor", "messages": messages})
        async with http.post(url + "/chat/completions", data=body) as reply:
            messages.append(msgspec.json.decode(await reply.read())["choices"][0]["message"])
        sql = "update t{} set status='hold' where id=3 returning *" if n % 3 == 2 else "select * from t{} where id=3"
        rows = db.execute(sql.format(n % 20)).fetchall()
        call_id = messages[-1]["tool_calls"][0]["id"]
        messages.append({"role": "tool", "tool_call_id": call_id, "content": msgspec.json.encode(rows).decode()})
    db.close()
    log.write(msgspec.json.encode(messages[1:]) + b"\n")


async def main() -> None:
    queue = iter(range(trials))
    with tempfile.TemporaryFile() as log:
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as http:

            async def lane() -> None:
                for _ in queue:
                    await trial(http, log)

            start = time.process_time()
            await asyncio.gather(*(lane() for _ in range(in_flight)))
            print((time.process_time() - start) / trials * 1e3)


uvloop.run(main())
