"""Reading an external backend from its folder."""

from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.records.transcript import Row, ToolSpec
from engine.records.values import digest
from engine.sandbox.external.backend import ExternalBackend
from engine.sandbox.external.imported import imported_tools, server_of
from engine.sandbox.external.instances import Instances
from engine.sandbox.external.protocol import DatabaseSource
from engine.sandbox.folder import BackendSettings, instructions, read_documents, search_tools
from engine.sandbox.guidance import interface_of, pin_parts
from engine.sandbox.modules import code_digest, entry_points, import_file
from engine.sandbox.protocol import REFERENCE_SQL
from engine.sandbox.tool import derive, tool, tools_of

_USUAL_MAX_OPEN = 8  # each trial holds a database, and perhaps a process


def load_external(folder: Path, settings: BackendSettings, source: DatabaseSource) -> ExternalBackend:
    code, server, ignore = code_digest(folder), settings.mcp or settings.openapi, frozenset(settings.ignore)
    path = folder / "tools.py"
    functions = tools_of(import_file(path, code), database_optional=True) if path.exists() else {}
    if not (functions or server):
        if not settings.share_database:
            raise InputError(
                f"{folder} has no tools. Add a tools.py with a function marked @tool for each action, name a server "
                "under [mcp] or [openapi], or set share_database = true for an agent that keeps its own."
            )
        functions = {REFERENCE_SQL: derive(reference_sql)}
    documents, messages = read_documents(folder), instructions(folder, settings.now)
    functions = search_tools(documents) | functions
    pin = [source.digest, code, messages, documents, settings.share_database]
    system = [source.system_digest, settings.now.isoformat(), settings.share_database]
    where = f"{folder / 'backend.toml'}: [{'mcp' if settings.mcp else 'openapi'}]"
    instances = Instances(source, server_of(server, folder, where) if server else None, ignore)
    imported: dict[str, ToolSpec] = {}
    if server:
        imported = imported_tools(server, instances, where)
        if both := imported.keys() & functions.keys():
            raise InputError(f'{where}: the backend has its own tool "{min(both)}" too. Add the server\'s to exclude.')
        launch = [server.command, server.env, server.settle, settings.openapi and settings.openapi.headers]
        pin += [imported, *launch]
        system += [{name: interface_of(spec) for name, spec in imported.items()}, *launch]
    specs = [*(each.spec for each in functions.values()), *imported.values()]
    return ExternalBackend(
        name=folder.name,
        instructions=messages,
        source=source,
        instances=instances,
        functions=functions,
        imported=imported,
        entry_points=entry_points(server.command, folder / server.cwd) if server else [],
        reuse=bool(server and server.reuse),
        settle_seconds=server.settle if server else 0.0,
        share_database=settings.share_database,
        ignore=ignore,
        invariants=settings.invariants,
        detours=settings.detours,
        digest=digest(*pin),
        parts=pin_parts(folder, documents, specs, *system),
        max_open=settings.max_open or _USUAL_MAX_OPEN,
    )


@tool(writes=True)
def reference_sql(db: Any, statement: str) -> list[Row]:
    """Run a statement of a reference solution."""
    return list(db.query(statement))
