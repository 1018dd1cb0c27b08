"""A backend's pin in two parts: what it tells the agent, and the system that the agent is tested on."""

import ast
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from msgspec.structs import replace

from engine.files.text import read_text
from engine.records.transcript import ToolSpec
from engine.records.values import digest

_DESCRIBING = ("Meta", "Field", "tool")  # the calls whose `description` is for the agent


class PinParts(NamedTuple):
    guidance: dict[str, str]  # a hash of the policy, each document and each tool's description, by its name in messages
    system: str  # a hash of the rest: the data, the clock and what the code does


def read_policy(folder: Path) -> str:
    return read_text(folder / "policy.md").strip() if (folder / "policy.md").exists() else ""


def pin_parts(folder: Path, documents: Mapping[str, str], tools: Iterable[ToolSpec], *system: Any) -> PinParts:
    """`system` is all that the backend pins besides its policy, documents, tools and Python files."""
    guidance = {"the policy": digest(read_policy(folder))}
    guidance |= {f"the document {name}": digest(text) for name, text in documents.items()}
    guidance |= {f"the description of {tool.name}": digest(tool.description, tool.parameters) for tool in tools}
    code = {path.name: _without_descriptions(read_text(path)) for path in folder.glob("[!.]*.py")}
    return PinParts(guidance, digest(code, *system))


def interface_of(tool: ToolSpec) -> ToolSpec:
    """What is left of a server's tool without the words that describe it."""
    return replace(tool, description="", parameters=_bare_schema(tool.parameters))


def _bare_schema(schema: Any) -> Any:
    """A parameter that is named "description" stays, because its value is a schema and not text."""
    if isinstance(schema, list):
        return [_bare_schema(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    prose = {key for key in ("description", "title") if isinstance(schema.get(key), str)}
    return {key: _bare_schema(value) for key, value in schema.items() if key not in prose}


def _without_descriptions(source: str) -> str:
    """Comments and layout go too."""
    try:
        tree = ast.parse(source)
        for node in ast.walk(tree):
            if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
                if ast.get_docstring(node, clean=False) is not None:
                    del node.body[0]
            elif isinstance(node, ast.Call) and _name_of(node.func) in _DESCRIBING:
                node.keywords = [keyword for keyword in node.keywords if keyword.arg != "description"]
        return ast.unparse(tree)
    except (SyntaxError, ValueError, RecursionError):  # in a file that nothing imports
        return source


def _name_of(function: ast.expr) -> str:
    if isinstance(function, ast.Attribute):
        return function.attr
    return function.id if isinstance(function, ast.Name) else ""
