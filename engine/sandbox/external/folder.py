"""Reading an external backend from its folder."""

from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.records.transcript import Row
from engine.records.values import digest
from engine.sandbox.external.backend import ExternalBackend
from engine.sandbox.external.protocol import DatabaseSource
from engine.sandbox.folder import BackendSettings, instructions, read_documents, search_tools
from engine.sandbox.modules import code_digest, import_file
from engine.sandbox.protocol import REFERENCE_SQL
from engine.sandbox.tool import derive, tool, tools_of

_USUAL_MAX_OPEN = 8  # each trial holds a database, and perhaps a process


def load_external(folder: Path, settings: BackendSettings, source: DatabaseSource) -> ExternalBackend:
    code = code_digest(folder)
    functions = tools_of(import_file(folder / "tools.py", code)) if (folder / "tools.py").exists() else {}
    if not (functions or settings.share_database):
        raise InputError(
            f"{folder} has no tools. Add a tools.py with a function marked @tool for each action, "
            "or set share_database = true in backend.toml for an agent that keeps its own."
        )
    documents, messages = read_documents(folder), instructions(folder, settings.now)
    return ExternalBackend(
        name=folder.name,
        instructions=messages,
        source=source,
        functions=search_tools(documents) | (functions or {REFERENCE_SQL: derive(reference_sql)}),
        share_database=settings.share_database,
        ignore=frozenset(settings.ignore),
        invariants=settings.invariants,
        detours=settings.detours,
        digest=digest(source.digest, code, messages, documents, settings.share_database),
        max_open=settings.max_open or _USUAL_MAX_OPEN,
    )


@tool(writes=True)
def reference_sql(db: Any, statement: str) -> list[Row]:
    """Run a statement of a reference solution."""
    return list(db.query(statement))
