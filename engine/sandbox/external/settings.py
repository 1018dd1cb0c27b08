"""The [mcp] and [openapi] tables of backend.toml."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from typing import Annotated

from msgspec import Meta, Struct


class ServerSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    command: Annotated[list[str], Meta(min_length=1)]
    cwd: str = "."  # relative to the backend's folder
    env: dict[str, str] = {}
    pass_env: list[str] = []  # the engine's own variables that it is also given, which are hidden in results
    tools: tuple[str, ...] = ("*",)
    exclude: list[str] = []
    writes: list[str] | None = None  # None goes by what the server says of each tool
    irreversible: list[str] = []
    reuse: bool = False  # it keeps nothing outside the database, so one process can serve trial after trial
    timeout: Annotated[float, Meta(gt=0)] = 60.0  # seconds to start, and for each call
    settle: Annotated[float, Meta(ge=0, le=600)] = 0.1  # seconds for which it may go on writing after it has answered

    def offers(self, tool: str) -> bool:
        return matches(tool, self.tools) and not matches(tool, self.exclude)


class OpenApiSettings(ServerSettings, kw_only=True):
    spec: str = "/openapi.json"  # where the app serves it, or else a file
    # A token must outlast the run, by the real clock. Store it in the backend's rows, or sign it with a key in `env`.
    headers: dict[str, str] = {}


def matches(name: str, globs: Iterable[str]) -> bool:
    return any(fnmatchcase(name, glob) for glob in globs)
