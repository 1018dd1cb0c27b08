"""Pydantic in a tool's signature and its result, and tools that take no database."""

import pytest

from engine import InputError
from tests.sandbox.building import backend_of, call

pytestmark = pytest.mark.anyio
SCHEMA = "create table t (v)"
TOOLS = """
import dataclasses, datetime
from typing import Annotated, NewType, TypedDict
import ipaddress
from django.utils.functional import lazystr
from pydantic.fields import FieldInfo
from pydantic import BaseModel, Field, PositiveInt
from engine import tool

class Line(BaseModel):
    text: str = Field(min_length=2)
    weight: float = 1.0

class Note(BaseModel):
    lines: list[Line]
    day: datetime.date

@dataclasses.dataclass
class Box:
    size: PositiveInt

class Plain(TypedDict):
    lines: list[str]

@tool
def bound(db, days: Annotated[int, Field(gt=0, le=30)]):
    "Bound."
    return days

@tool
def default(note: str = Field(default="hello", description="The note", max_length=5)):
    "Default."
    return note

@tool
def nested(note: Note):
    "Nest."
    return {"notes": [note], "year": note.day.year}

@tool
def boxed(boxes: list[Box] | None):
    "Box."

@tool
def typed(note: Plain):
    "Type."
    return note["lines"]

class Query(FieldInfo):
    "As in FastAPI."

@tool
def derived(days: Annotated[int, Query(gt=0)]):
    "Derive."

@tool
def renamed(days: NewType("Days", PositiveInt)):
    "Rename."

@tool
def iterables():
    "Iterate."
    return [lazystr("hi"), ipaddress.ip_network("10.0.0.0/30"), {"a": 1}.values(), (n for n in (1, 2))]

class Desk:
    def greet(self, name: str):
        "Greet."
        return f"Hello, {name}"

greet = tool(Desk().greet)

@tool
def odd():
    "Odd."
    return [object()]
"""
NOTE = {"lines": [{"text": "hi", "weight": 1.0}], "day": "2026-03-02"}


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    return backend_of(tmp_path_factory.mktemp("backend"), SCHEMA, TOOLS)


@pytest.fixture
async def sandbox(backend):
    opened = await backend.template({}).open(0)
    yield opened
    await opened.close()


@pytest.mark.parametrize(
    ("name", "arguments", "result"),
    [
        ("bound", {"days": "5"}, 5),
        ("default", {}, "hello"),
        ("nested", {"note": NOTE}, {"notes": [NOTE], "year": 2026}),
        ("typed", {"note": {"lines": ["a"]}}, ["a"]),
        ("greet", {"name": "Ann"}, "Hello, Ann"),
        ("iterables", {}, ["hi", "10.0.0.0/30", [1], [1, 2]]),
    ],
)
async def test_good_arguments_reach_the_tool(sandbox, name, arguments, result):
    assert await call(sandbox, name, 1, **arguments) == result


@pytest.mark.parametrize(
    ("name", "arguments", "place"),
    [
        ("bound", {"days": -5}, "$.days"),
        ("bound", {"days": 5, "weeks": 1}, "$.weeks"),
        ("derived", {"days": -5}, "$.days"),
        ("renamed", {"days": -5}, "$.days"),
        ("default", {"note": "too long"}, "$.note"),
        ("nested", {"note": NOTE | {"lines": [{"text": "x"}]}}, "$.note.lines.0.text"),
        ("nested", {"note": NOTE | {"lines": [{"text": "xx", "weight": "nan"}]}}, "finite"),
        ("boxed", {"boxes": [{"size": 0}]}, "$.boxes.0.size"),
    ],
)
async def test_every_constraint_is_kept(sandbox, name, arguments, place):
    error = (await call(sandbox, name, 1, **arguments))["error"]
    assert error.startswith("Invalid arguments")
    assert place in error


def test_the_agent_is_shown_the_constraints_and_no_references(backend):
    assert backend.tools["bound"].parameters["properties"]["days"]["exclusiveMinimum"] == 0
    assert backend.tools["default"].parameters["properties"]["note"]["description"] == "The note"
    assert "$ref" not in str(backend.tools)
    assert backend.as_read("nested", {"note": NOTE | {"lines": [{"text": "hi"}]}}) == {"note": NOTE}


def test_constraints_of_two_libraries_are_refused(tmp_path):
    mixed = "import msgspec\n@tool\ndef mixed(a: PositiveInt, b: Annotated[int, msgspec.Meta(gt=0)]):\n    'Mix.'"
    with pytest.raises(InputError, match=r"both Pydantic and msgspec\.Meta"):
        backend_of(tmp_path, SCHEMA, TOOLS + mixed)


async def test_a_result_of_an_unknown_type_is_named(sandbox):
    with pytest.raises(TypeError, match="the type object can't be stored"):
        await call(sandbox, "odd", 1)
