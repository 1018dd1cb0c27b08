from typing import Annotated, Literal

import pytest
from msgspec import Meta, Struct

from engine.errors import InputError
from engine.files.documents import convert, read_json, read_toml


class Endpoint(Struct, forbid_unknown_fields=True):
    api: Literal["chat", "messages"] = "chat"
    api_key_env: Annotated[str, Meta(pattern="^[A-Z_]+$")] | None = None
    rpm: Annotated[int, Meta(gt=0)] | None = None


class Bundled(Struct, tag="bundled", tag_field="kind", forbid_unknown_fields=True):
    include: tuple[str, ...] = ()


class Folder(Struct, tag="folder", tag_field="kind", forbid_unknown_fields=True):
    path: str

    def __post_init__(self):
        if not self.path:
            raise ValueError("Give a path.")


class Campaign(Struct, forbid_unknown_fields=True):
    budget: float = 0
    suites: tuple[Bundled | Folder, ...] = ()
    endpoints: dict[str, Endpoint] | None = None


def complaint(data):
    with pytest.raises(InputError) as caught:
        convert(data, Campaign, "c.toml")
    return str(caught.value)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"BUDGET": 1}, ' has an unknown key "BUDGET". Did you mean "budget"?'),
        ({"suites": [{"kind": "folder", "pth": ""}]}, ': suites[0] has an unknown key "pth". Did you mean "path"?'),
        ({"suites": [{"kind": "folder"}]}, ': suites[0] needs the key "path".'),
        ({"suites": [{"kind": "folder", "path": ""}]}, ": suites[0]: Give a path."),
        ({"suites": [{"kind": "own"}]}, ": suites[0].kind must be one of: bundled, folder."),
        ({"budget": "5"}, ": budget: Expected `float`, got `str`"),
        ({"endpoints": {"a": {}, "b": {"rpm": 0}}}, ": endpoints.b.rpm must be at least 1."),
        ({"endpoints": {"a": {"api": "x"}}}, ": endpoints.a.api must be one of: chat, messages."),
    ],
)
def test_a_wrong_shape_is_explained_with_its_place(data, message):
    assert complaint(data) == f"c.toml{message}"


@pytest.mark.parametrize(
    "endpoint", [{"api_key": "hunter2"}, {"api_key_env": "hunter2"}, {"api": "sk-hunter2"}, {"rpm": ["hunter2"]}]
)
def test_a_secret_is_never_echoed(endpoint):
    assert "hunter2" not in complaint({"endpoints": {"a": endpoint}})


@pytest.mark.parametrize(
    "line", ["key = “hunter2”", "key = hunter2", r'path = "C:\Users\me"', r'output = "runs\new"', "seed = 2"]
)
def test_a_slip_in_toml_gets_its_line_but_the_line_is_not_shown(tmp_path, line):
    (path := tmp_path / "c.toml").write_text(f"seed = 1\n{line}\n", encoding="utf-8")
    with pytest.raises(InputError, match=r"c\.toml.*line 2") as caught:
        read_toml(path)
    assert "hunter2" not in str(caught.value)


def test_toml_saved_on_windows_reads_the_same(tmp_path):
    (path := tmp_path / "c.toml").write_bytes('a = """é\r\nb"""\r\npath = "x\\\\new"\r\n'.encode("utf-16"))
    assert read_toml(path) == {"a": "é\nb", "path": "x\\new"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 1,\n}', r"line \d, column \d+: not valid JSON"),
        ('{"a": 1, "a": 2}', 'the key "a" twice'),
        ("[NaN]", "not a finite number"),
        ("[1e999]", "not a finite number"),
        ("{}\n{}", "line 2, column 1: not valid JSON"),
        ("", "line 1, column 1"),
    ],
)
def test_a_slip_in_json_is_named(tmp_path, text, message):
    (path := tmp_path / "a.json").write_text(text)
    with pytest.raises(InputError, match=message):
        read_json(path)


@pytest.mark.parametrize("depth", [65, 100_000])
def test_deep_nesting_is_refused(tmp_path, depth):
    nested = "[" * depth + "]" * depth
    for read, text in [(read_json, nested), (read_toml, f"a = {nested}"), (read_toml, "a." * depth + "a = 1")]:
        (path := tmp_path / "deep").write_text(text)
        with pytest.raises(InputError, match="more than 64 levels"):
            read(path)


def test_nesting_up_to_the_limit_is_read(tmp_path):
    (path := tmp_path / "a.json").write_text("[" * 64 + "]" * 64)
    assert str(read_json(path)) == path.read_text()
