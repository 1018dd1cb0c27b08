"""A suite from a folder that holds backends/<domain>/ and tasks/<domain>/<family>.toml, .json or .py."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from random import Random

from engine.errors import InputError
from engine.files.documents import convert, read_toml
from engine.sandbox.folder import BackendSettings, load_sqlite
from engine.sandbox.modules import code_digest, import_file, user_code_error
from engine.sandbox.protocol import REFERENCE_SQL, Backend
from engine.suites.field_types import check_types
from engine.suites.lint import lint_backend
from engine.suites.protocol import Case, Suite
from engine.suites.settings import SuiteSettings
from engine.suites.task import Family, Task
from engine.suites.task_file import read_tasks

_SUFFIXES = (".toml", ".json", ".py")


def load(settings: SuiteSettings, beside: Path, where: str) -> Suite:
    return load_folder(settings.folder(beside, where), seed=settings.seed, include=settings.include)


def load_bundled(settings: SuiteSettings, beside: Path, where: str) -> Suite:
    """The model-written tasks in `tasks/`, on the backends in `backends/`. They use only the public API.

    Each backend has its own schema, a policy with searchable documents, look-alike rows and invariants. Its tools
    enforce what a real system would and leave the policy to the agent, so a wrong action succeeds quietly. A family's
    tasks differ in something that changes the decision or the values, and their tags say what:

      boundary        sits on a threshold, or just past it
      refusal         must be declined, with the reason on record
      escalation      must be handed to someone else
      held_back_fact  turns on something that the user says only when asked
      change_of_mind  has a user who changes their mind
      multi_request   holds several requests
      recovery        meets an empty lookup or a failed precondition

    A run from before the checks on conduct differs only in its checks. It can be resumed after `statecheck regrade`,
    which may turn some passes into failures.
    """
    if settings.path is not None:
        raise InputError(f'{where} needs either a path, or kind = "bundled" and no path.')
    suite = load_folder(bundled_folder(), seed=settings.seed, include=settings.include)
    suite.files, suite.backend_code = (), {}  # every installation has them, and they import no app
    return suite


def bundled_folder() -> Path:
    """Inside the package once it is installed from a wheel; in a checkout, beside it."""
    package = Path(__file__).parent.parent
    return package / "bundled" if (package / "bundled").is_dir() else package.parent


def load_folder(folder: Path, *, seed: int = 0, include: Sequence[str] = ("*",)) -> Suite:
    """Files that no glob in `include` could select are not read. The caller selects among the rest."""
    if not (folder / "tasks").is_dir():
        raise InputError(
            f"{folder} is not a suite: it has no tasks/ folder. `statecheck init` writes one to start from."
        )
    if stray := next(family_files(folder / "tasks"), None):
        raise InputError(f"{stray} belongs to no backend. Move it into tasks/<the backend's name>/.")
    stems = [re.split(r"[*?\[]", pattern)[0] for pattern in include]
    suite = Suite(files=(folder / "backends", folder / "tasks"), user_tools=frozenset({REFERENCE_SQL}))
    for domain in sorted(path for path in (folder / "tasks").glob("[!._]*") if path.is_dir()):
        families = {path: f"{domain.name}/{path.stem}" for path in family_files(domain)}
        wanted = {path: name for path, name in families.items() if any(_overlap(name, stem) for stem in stems)}
        if wanted:
            backend, version = load_backend(folder / "backends" / domain.name), code_digest(domain)
            suite.backend_code[backend.name] = sorted((folder / "backends" / domain.name).glob("[!.]*.py"))
            suite.backend_code[backend.name] += getattr(backend, "entry_points", ())  # a server's
            for path, family in wanted.items():
                for task in _tasks(path, version, Random(f"{seed}/{family}")):
                    suite.cases.append(
                        Case(f"{family}/{task.name}".rstrip("/"), family, task, backend, suite, str(path))
                    )
    return suite


def backends_without_tasks(folder: Path) -> list[Backend]:
    """Every backend of a suite that has no task yet, or else none."""
    if any(any(family_files(domain)) for domain in (folder / "tasks").glob("[!._]*")):
        return []
    return [load_backend(path) for path in sorted((folder / "backends").glob("[!._]*")) if path.is_dir()]


def family_files(folder: Path) -> Iterator[Path]:
    """A name that starts with an underscore is code that families share."""
    return (path for path in sorted(folder.glob("[!._~]*")) if path.suffix.lower() in _SUFFIXES)


def load_backend(folder: Path) -> Backend:
    if not folder.is_dir():
        raise InputError(f"{folder} is missing. The tasks in tasks/{folder.name}/ need a backend of the same name.")
    path = folder / "backend.toml"
    settings = convert(read_toml(path), BackendSettings, str(path)) if path.exists() else BackendSettings()
    backend: Backend
    if (folder / "system.py").exists():
        from engine.sandbox.system import load_system

        backend = load_system(folder, settings)
    elif settings.postgres:
        from engine.sandbox.external.folder import load_external
        from engine.sandbox.postgres.source import PostgresSource

        backend = load_external(folder, settings, PostgresSource(folder, settings))
    elif settings.is_external:
        from engine.sandbox.external.folder import load_external
        from engine.sandbox.external.sqlite_file import SqliteFiles

        backend = load_external(folder, settings, SqliteFiles(load_sqlite(folder, settings)))
    else:
        backend = load_sqlite(folder, settings)
    lint_backend(backend, str(path))
    return backend


def _overlap(family: str, stem: str) -> bool:
    return family.startswith(stem) or stem.startswith(f"{family}/")


def _tasks(path: Path, version: str, random: Random) -> list[Task]:
    if path.suffix.lower() != ".py":
        return read_tasks(path)
    family: Family | None = getattr(import_file(path, version), "tasks", None)
    if not callable(family):
        raise InputError(
            f"{path} needs a function `tasks(rng)` that yields each Task. Shared code goes in _{path.name}."
        )
    try:
        tasks = list(family(random))
    except (Exception, SystemExit) as error:
        raise user_code_error(path, error) from None
    if not tasks or not all(isinstance(task, Task) for task in tasks):
        raise InputError(f"{path}: `tasks` must yield one Task or more, and nothing else.")
    for n, task in enumerate(tasks):
        check_types(task, f"{path}: tasks[{n}]")
    return tasks
