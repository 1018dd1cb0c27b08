"""Asking a server for its tools, and choosing among them."""

import re
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
from msgspec.structs import replace

from engine.errors import InputError, suggest
from engine.records.transcript import ToolSpec
from engine.sandbox.external.instances import Instances
from engine.sandbox.external.process import ServerError, check_command
from engine.sandbox.external.protocol import ToolServer
from engine.sandbox.external.settings import OpenApiSettings, ServerSettings, matches

_TOOL_NAME = re.compile("[A-Za-z0-9_-]{1,64}")


def server_of(settings: ServerSettings, folder: Path, where: str) -> ToolServer:
    home = (folder / settings.cwd).resolve()
    check_command(settings, home, where, needs_port=isinstance(settings, OpenApiSettings))
    if isinstance(settings, OpenApiSettings):
        from engine.sandbox.external.http_app import HttpApp

        return HttpApp(settings, home)
    try:
        from engine.sandbox.external.mcp_server import McpServer
    except ImportError:
        raise InputError(f"{where} needs the serve extra. Run: pip install 'statecheck[serve]'") from None
    return McpServer(settings, home)


def imported_tools(settings: ServerSettings, instances: Instances, where: str) -> dict[str, ToolSpec]:
    """This starts the server once, on a clean database."""
    with ThreadPoolExecutor(1) as thread:  # a backend may be loaded while this thread's event loop runs
        try:
            listed = thread.submit(anyio.run, _list_tools, instances).result()
        except (ServerError, InputError) as error:
            raise InputError(f"{where}: {error}") from None
    for key in ("tools", "exclude", "writes", "irreversible"):
        for glob in getattr(settings, key) or ():
            if not any(matches(name, [glob]) for name in listed):
                raise InputError(f'{where}: {key} names "{glob}", which is none of its tools. {suggest(glob, listed)}')
    chosen = {name: _marked(spec, settings) for name, spec in listed.items() if spec and settings.offers(name)}
    if not chosen:
        raise InputError(f"{where}: no tool is left to offer. Correct tools or exclude.")
    if odd := [name for name in chosen if not _TOOL_NAME.fullmatch(name)]:
        raise InputError(f'{where}: models take no tool named "{odd[0]}". Rename it, or add it to exclude.')
    return dict(sorted(chosen.items()))


async def _list_tools(instances: Instances) -> Mapping[str, ToolSpec | None]:
    lifetime = await instances.take({}, 0)
    try:
        assert lifetime.value.connection
        return await lifetime.value.connection.tools()
    finally:
        await lifetime.leave()


def _marked(spec: ToolSpec, settings: ServerSettings) -> ToolSpec:
    irreversible = matches(spec.name, settings.irreversible)
    writes = spec.writes if settings.writes is None else matches(spec.name, settings.writes)
    return replace(spec, writes=writes or irreversible, irreversible=irreversible)
