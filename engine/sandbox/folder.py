"""A backend's folder: its settings, policy and documents, and the SQLite backend that it usually holds."""

import hashlib
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct, field

from engine.errors import InputError, suggest
from engine.files.cells import SeedOptions
from engine.files.text import read_text
from engine.grading.expectation import Invariant
from engine.records.transcript import DONE, Row
from engine.records.values import digest
from engine.sandbox import frozen_clock
from engine.sandbox.app import App, app_in, import_tools
from engine.sandbox.external.settings import OpenApiSettings, ServerSettings
from engine.sandbox.guidance import pin_parts, read_policy
from engine.sandbox.image import build, read_database
from engine.sandbox.layout import Layout
from engine.sandbox.modules import code_digest, import_file
from engine.sandbox.pages import Clone, MemoryVfs, Pages
from engine.sandbox.protocol import in_utc, time_statement
from engine.sandbox.search import KeywordIndex
from engine.sandbox.sqlite import SqliteBackend
from engine.sandbox.tool import Tool, derive, tool, tools_of


class PostgresSettings(Struct, forbid_unknown_fields=True):
    """The server on which each trial gets a database."""

    url: str | None = None  # with no password
    url_env: str | None = None  # a variable whose URL, if it is set, is used instead
    search_path: list[str] = field(default_factory=lambda: ["public"])


class BackendSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    """backend.toml."""

    now: datetime = datetime(2026, 1, 1, 9, tzinfo=UTC)
    ignore: list[str] = []
    invariants: list[Invariant] = []
    detours: Literal["note", "fail"] = "note"
    ids: dict[str, str] = {}  # table to the prefix of its generated keys
    foreign_keys: bool = True
    seed: SeedOptions = field(default_factory=SeedOptions)
    max_open: Annotated[int, Meta(ge=1)] | None = None
    app: App | None = None
    share_database: bool = False  # agents are given its address
    postgres: PostgresSettings | None = None
    mcp: ServerSettings | None = None
    openapi: OpenApiSettings | None = None

    def __post_init__(self) -> None:
        if self.mcp and self.openapi:
            raise ValueError("A backend has one server. Keep either [mcp] or [openapi]")
        self.now = in_utc(self.now)
        if self.app and self.postgres:
            raise ValueError("[app] is for SQLite. With [postgres], give the app db.connection() or run it as a server")
        if self.app and self.is_external:
            raise ValueError("[app] needs a clone in this process, which nothing outside can reach. Remove one")

    @property
    def is_external(self) -> bool:
        """Code outside the engine must be able to reach each trial's database."""
        return bool(self.share_database or self.mcp or self.openapi)


def load_sqlite(folder: Path, settings: BackendSettings) -> SqliteBackend:
    """For an external backend this gives the data alone, with no tools of its folder."""
    code = code_digest(folder)
    image = read_database(folder / "database.db") if (folder / "database.db").exists() else b""
    vfs = MemoryVfs(settings.now)
    pages, layouts, data = build(folder, image, vfs, settings.seed)
    if app := settings.app or app_in(folder):
        frozen_clock.install()
    functions = {} if settings.is_external else _read_tools(folder, code, app, vfs, pages)
    documents = read_documents(folder)
    functions = search_tools(documents) | functions
    messages = instructions(folder, settings.now)
    image_hash = hashlib.sha256(image).hexdigest()
    app_pin = [settings.app.file_name, settings.app.refusals] if settings.app else []
    specs = (each.spec for each in functions.values())
    system = image_hash, data, settings.now.isoformat(), settings.ids, settings.foreign_keys, *app_pin
    return SqliteBackend(
        name=folder.name,
        instructions=messages,
        functions=functions,
        layouts=layouts,
        pages=pages,
        vfs=vfs,
        id_prefixes=id_prefixes(_text_keyed(layouts), settings.ids, folder),
        foreign_keys=settings.foreign_keys,
        ignore=frozenset(settings.ignore),
        invariants=settings.invariants,
        detours=settings.detours,
        digest=digest(image_hash, data, code, messages, documents, settings.ids, settings.foreign_keys, *app_pin),
        parts=pin_parts(folder, documents, specs, *system),
        app=app,
        max_open=settings.max_open,
    )


def _read_tools(folder: Path, code: str, app: App | None, vfs: MemoryVfs, pages: Pages) -> dict[str, Tool]:
    if not (folder / "tools.py").exists():
        raise InputError(f"{folder} has no tools.py. Add one, with a function marked @tool for each action.")
    if app:
        functions = import_tools(app, folder, code, Clone(vfs, pages.copy()), vfs.now)
    else:
        functions = tools_of(import_file(folder / "tools.py", code), database_optional=True)
    if not functions:
        raise InputError(f"{folder / 'tools.py'} has no function marked @tool.")
    unconnected = [name for name, each in functions.items() if each.spec.writes and not each.takes_database]
    if unconnected and not (app and app.database):
        raise InputError(
            f"{folder / 'tools.py'}: the tool {unconnected[0]} writes, but can't reach the trial's copy, so it could "
            "change your real data. In backend.toml, set `database` under [app] to the SQLite file that it opens. "
            "Or give it `db` as its first parameter."
        )
    return functions


def instructions(folder: Path, now: datetime) -> tuple[str, ...]:
    """The system message: the policy, the time, and how to end."""
    ending = (
        f"{time_statement(now)} A message without tool calls goes to the user. When nothing is left "
        f"to do or to ask, end your last message with {DONE}, which closes the conversation."
    )
    return (f"{read_policy(folder)}\n\n{ending}".lstrip(),)


def _text_keyed(layouts: Mapping[str, Layout]) -> list[str]:
    return [
        name
        for name, layout in layouts.items()
        for column in layout.table.key
        if column in layout.table.generated - layout.defaulted and "int" not in layout.types[column].lower()
    ]


def id_prefixes(text_keyed: Iterable[str], chosen: Mapping[str, str], folder: Path) -> dict[str, str]:
    prefixes = {name: name[:3].upper() for name in text_keyed}
    if unknown := chosen.keys() - prefixes.keys():
        name = min(unknown)
        raise InputError(
            f'{folder / "backend.toml"}: ids names "{name}", which is not a table with a text key of its own. '
            + suggest(name, prefixes)
        )
    return prefixes | dict(chosen)


def read_documents(folder: Path) -> dict[str, str]:
    return {path.stem: read_text(path) for path in sorted((folder / "documents").glob("[!.]*.md"))}


def search_tools(documents: Mapping[str, str]) -> dict[str, Tool]:
    if not documents:
        return {}
    index = KeywordIndex(documents)

    @tool
    def search_documents(db: object, query: str, limit: Annotated[int, Meta(ge=1, le=10)] = 3) -> list[Row]:
        """Search the policy documents by keyword. Gives the best matches in full."""
        return [{"document": name, "text": documents[name]} for name, score in index.rank(query)[:limit] if score]

    return {"search_documents": derive(search_documents)}
