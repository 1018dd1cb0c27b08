"""Backends made on the spot, with one tool that runs any SQL."""

import orjson

from engine.records.transcript import ToolCall
from engine.suites.folder import load_backend

TOOLS = '''
import anyio
from engine import Database, ToolError, tool

@tool(writes=True)
async def sql(db: Database, statements: list[str], refuse: bool = False) -> list:
    """Run statements."""
    rows = []
    for statement in statements:
        rows = db.query(statement)
        await anyio.sleep(0)
    if refuse:
        raise ToolError("refused")
    return rows
'''


def backend_of(folder, schema, tools=TOOLS, settings=""):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "schema.sql").write_text(schema)
    (folder / "tools.py").write_text(tools)
    (folder / "backend.toml").write_text(settings)
    return load_backend(folder)


async def call(sandbox, name, number, key=None, /, **arguments):
    result = await sandbox.call(ToolCall(name, orjson.dumps(arguments).decode(), number), key)
    return orjson.loads(result.text)
