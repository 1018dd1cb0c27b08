"""An existing app, run unchanged in this process: where its code is, and which file stands for the trial's clone.

While it is imported, the app has a clone that is then thrown away. An app that already has the real file open is
refused. A process holds one package of each name, and the file's name stays redirected until the process ends.

Trials share the app's caches. `validate` plays each reference twice, which finds only those that change its writes.
"""

import pkgutil
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from pathlib import Path
from types import ModuleType

from msgspec import Struct

from engine.errors import InputError
from engine.files.text import read_text
from engine.sandbox.database import Database
from engine.sandbox.modules import import_file, user_code_error
from engine.sandbox.pages import Clone
from engine.sandbox.redirect import file_name, redirect
from engine.sandbox.running_call import RunningCall, SetUpError
from engine.sandbox.tool import Tool, marked_in, parameters_of, tools_of

_homes: dict[str, Path] = {}
"""The folder that each of the apps' top-level modules was imported from."""


class App(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The [app] table of backend.toml."""

    path: str | None = None  # the folder that its packages are imported from
    database: str | None = None  # the SQLite file that it opens
    refusals: tuple[str, ...] = ()  # the names of the exception classes with which it turns a request down

    def refuses_with(self, error: BaseException) -> bool:
        return any(kind.__name__ in self.refusals for kind in type(error).__mro__)

    @property
    def file_name(self) -> str | None:
        return self.database and file_name(self.database)

    @contextmanager
    def outside_a_trial(self, scratch: Clone, now: datetime) -> Iterator[None]:
        """Its code has the frozen clock, and a clone that is then thrown away."""
        with closing(scratch), RunningCall(scratch, now, self.file_name):
            scratch.connection.execute("begin")
            yield


def app_in(folder: Path) -> App | None:
    """Code that asks for `db.connection` is an app, with no settings of its own."""
    return App() if any("db.connection" in read_text(path) for path in folder.glob("[!.]*.py")) else None


def import_tools(app: App, folder: Path, code: str, scratch: Clone, now: datetime) -> dict[str, Tool]:
    redirect(app.file_name)
    try:
        with _importing_from(app.path, folder), app.outside_a_trial(scratch, now):
            module = import_file(folder / "tools.py", code)
            tools = tools_of(module, database_optional=True)
    except SetUpError as error:
        raise user_code_error(folder / "tools.py", error) from None
    _check_names(module, folder)
    if app.database:
        _check_django_database(app, folder)
        for each in tools.values():
            _check_first_parameter(each, folder)
    if "sqlalchemy" in sys.modules:
        from engine.sandbox.alchemy import keep_trials_apart

        keep_trials_apart()
    return tools


@contextmanager
def _importing_from(path: str | None, folder: Path) -> Iterator[None]:
    """Python imports a name once, so a second app with a package of the same name would run the first one's code."""
    if path is None:
        yield
        return
    home = (folder / path).resolve()
    if not home.is_dir():
        raise InputError(f"{folder / 'backend.toml'}: app.path names {folder / path}, which is no folder.")
    names = {module.name for module in pkgutil.iter_modules([str(home)])}
    for name in sorted(names & sys.modules.keys()):
        if _homes.get(name, home) != home:
            raise InputError(
                f'{folder / "backend.toml"}: "{name}" was already imported from {_homes[name]}, so the one in {home} '
                "can't be. Run the two apps in separate campaigns."
            )
    if str(home) not in sys.path:
        sys.path.insert(0, str(home))
    new = names - sys.modules.keys()
    yield
    _homes.update(dict.fromkeys(new & sys.modules.keys(), home))


def _check_names(module: ModuleType, folder: Path) -> None:
    """An app may well have both `orders.get` and `users.get`."""
    first: dict[str, object] = {}
    for function in marked_in(module):
        if first.setdefault(function.__name__, function) is not function:
            raise InputError(
                f'{folder / "tools.py"}: two tools are named "{function.__name__}", after their functions. '
                "Wrap one in a function of another name."
            )


def _check_first_parameter(tool: Tool, folder: Path) -> None:
    """An app's own `db: Session`, or an argument with no type, must not be handed the engine's Database."""
    if tool.takes_database:
        first = parameters_of(tool.function)[0]
        if first.annotation is not Database and (first.name, first.annotation) != ("db", first.empty):
            raise InputError(
                f'{folder / "tools.py"}: the tool {tool.spec.name} would be given a Database as "{first.name}". '
                "Wrap it in a function whose parameters are the agent's to fill, each with a type."
            )


def _check_django_database(app: App, folder: Path) -> None:
    if "django.db" in sys.modules and sys.modules["django.conf"].settings.configured:
        vendor = sys.modules["django.db"].connection.vendor
        if vendor not in ("sqlite", "unknown"):
            raise InputError(
                f"{folder / 'tools.py'}: Django's default database is {vendor}, and trials would write to it. "
                f'Use settings in which it is the SQLite file "{app.file_name}".'
            )


def needs_threads() -> bool:
    """Django refuses to query on an event loop."""
    return "django.db" in sys.modules
