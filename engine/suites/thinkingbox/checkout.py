"""Reading a checkout of microsoft/thinkingbox-data. Task files are parsed, never run."""

import ast
import hashlib
import textwrap
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from msgspec import Struct

from engine.errors import InputError
from engine.records.transcript import Row

T = TypeVar("T")

PACKAGE = "tb_business_ops_servers_202606"
RESTORE = "Restore the checkout with `git checkout thinkingbox-bench-v1.0`, or clone it again."
_LIST = "releases/thinkingbox_bench_v1/testlist_thinkingbox_bench_v1.yaml"


class GoldenCall(Struct):
    tool: str
    parameters: dict[str, Any] = {}


class Golden(Struct):
    tool_interactions: list[GoldenCall]


class Setup(Struct):
    golden_test_case: Golden
    data_patch: dict[str, list[Row]] = {}
    rubrics_yesno: list[str] | None = None


class TaskDocstring(Struct):
    query: str
    user_context: str
    init: dict[str, Setup]  # by scenario; there is exactly one


class PolicyDocument(Struct):
    name: str
    snippets: list[str]


class ServerState(Struct):
    sources: list[PolicyDocument]


class ListedTool(Struct):
    name: str


class Scenario(Struct):
    world_state: dict[str, ServerState]
    tools: list[ListedTool]
    bot_instructions: str

    @property
    def documents(self) -> dict[str, str]:
        return {source.name: "\n".join(source.snippets) for w in self.world_state.values() for source in w.sources}


class BuiltinTool(Struct):
    name: str
    description: str
    input_schema: dict[str, Any]
    is_end_turn: bool = False


class AgentFile(Struct):
    system_instructions: str
    builtin_tools: list[BuiltinTool]


class Checkout:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.servers = path / "servers" / PACKAGE
        self._read: dict[str, str] = {}
        for part in (_LIST, f"servers/{PACKAGE}/{PACKAGE}/__init__.py"):
            if not (path / part).is_file():
                raise InputError(
                    f"{path} is not a checkout of ThinkingBox-Bench: it has no {part}. "
                    "Clone https://github.com/microsoft/thinkingbox-data and set `path` to that folder."
                )

    @cached_property
    def code_digest(self) -> str:
        """Of the tools and their initial data."""
        files = (file for file in (self.servers / PACKAGE).rglob("*") if file.suffix in (".py", ".json"))
        return _hash(sorted((file.relative_to(self.servers).as_posix(), _hash_text(read(file))) for file in files))

    @property
    def digest(self) -> str:
        """Of the tools, and of every file read so far."""
        return _hash([("code", self.code_digest), *sorted(self._read.items())])

    def agent(self) -> AgentFile:
        return self._document("dataset/agent/think.yaml", AgentFile)

    def scenario(self, name: str) -> Scenario:
        return self._document(f"dataset/scenario/{name}.yaml", Scenario)

    def tasks(self) -> Iterator[tuple[str, Path, TaskDocstring]]:
        """The id, file and content of each task that the release lists, in its order."""
        files = {file.name: file for file in (self.path / "dataset/test_case").glob("*/*.py")}
        docstrings: dict[str, dict[str, str]] = {}
        for task_id in self._document(_LIST, list[str]):
            name, _, function = task_id.partition(":")
            if name in files and name not in docstrings:
                docstrings[name] = _docstrings(self._text(files[name]), files[name])
            if (docstring := docstrings.get(name, {}).pop(function, None)) is None:
                raise InputError(f"{self.path / _LIST} lists {task_id}, which is missing or listed twice. {RESTORE}")
            text = textwrap.dedent(docstring.removeprefix("!"))
            yield task_id, files[name], _parse(text, TaskDocstring, f"{files[name]}, {function}")

    def _document(self, name: str, shape: type[T]) -> T:
        return _parse(self._text(self.path / name), shape, str(self.path / name))

    def _text(self, file: Path) -> str:
        text = read(file)
        self._read[file.relative_to(self.path).as_posix()] = _hash_text(text)
        return text


def read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"{file} can't be read: {error}. Restore it from its repository.") from None


def syntax(source: str, file: Path) -> ast.Module:
    try:
        return ast.parse(source, file.name)
    except (SyntaxError, ValueError, RecursionError) as error:
        raise InputError(f"{file} is not valid Python: {error}. Restore it from its repository.") from None


def _docstrings(source: str, file: Path) -> dict[str, str]:
    functions = (node for node in syntax(source, file).body if isinstance(node, ast.FunctionDef))
    return {function.name: ast.get_docstring(function, clean=False) or "" for function in functions}


def _parse(text: str, shape: type[T], where: str) -> T:
    import yaml

    try:
        # Upstream sends these to its servers as JSON, so dates arrive as text.
        content = msgspec.json.encode(yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
        return msgspec.json.decode(content, type=shape)
    except (yaml.YAMLError, msgspec.MsgspecError, TypeError, ValueError, RecursionError) as error:
        raise InputError(f"{where} can't be understood: {' '.join(str(error).split())}. {RESTORE}") from None


def _hash_text(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _hash(files: Iterable[tuple[str, str]]) -> str:
    return _hash_text("\n".join(f"{name} {content}" for name, content in files))[:16]
