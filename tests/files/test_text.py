import os

import pytest

from engine import terminal
from engine.errors import InputError
from engine.files.text import read_text

TEXT = "Café “Müller” in São João\nÉTÉ: 5 € à l\u2019hôtel, Größe 20°\n"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "policy.md"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"])
def test_the_text_is_the_same_however_it_was_saved(path, encoding, ending):
    path.write_bytes(TEXT.replace("\n", ending).encode(encoding))
    assert read_text(path) == TEXT


@pytest.mark.parametrize(
    "text",
    ["", "é", "Ã©", "ab", "→→ ✓✗", "┌──┐\n", "\x1b[31m\x07", "👩\u200d👩\u200d👧", "# coding: cp1252\né", "$$$ {}[] é"],
)
@pytest.mark.parametrize("times", [1, 2, 3000])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_unicode_is_read_as_it_is_however_odd_and_with_no_warning(path, capsys, text, times, encoding):
    path.write_bytes((text * times).encode(encoding))
    assert read_text(path) == text * times
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16-le", "utf-16-be"])
@pytest.mark.parametrize("text", ["a", "é;", "½ Åse", "œuf", "£10,¥10", "id\n" * 5000 + "Zoë"], ids=len)
def test_a_file_with_no_mark_needs_little_evidence(path, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert read_text(path) == text


@pytest.mark.parametrize(("text", "encoding"), [("José", "cp1252"), ("Москва", "cp1251"), ("Wałęsa", "cp1250")])
def test_a_code_page_is_warned_of_once_unless_it_is_stated(path, capsys, text, encoding):
    path.write_bytes(text.encode(encoding))
    assert read_text(path, encoding=encoding) == text
    assert capsys.readouterr().err == ""
    read_text(path)
    read_text(path)
    [warning] = capsys.readouterr().err.splitlines()
    assert warning.startswith(f"{path} is not Unicode, and was read as Windows-1252")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_a_byte_order_mark_overrules_the_stated_encoding(path, encoding):
    path.write_bytes(TEXT.encode(encoding))
    assert read_text(path, encoding="cp1250") == TEXT


def test_a_muted_process_gives_no_warning(path, capsys, monkeypatch):
    monkeypatch.setattr(terminal, "_muted", False)  # so that it is put back afterwards
    terminal.mute_warnings()
    path.write_bytes(b"Jos\xe9")
    assert read_text(path) == "José"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("注文、返品".encode("cp932"), "is not text in UTF-8, UTF-16 or Windows-1252"),
        (b"a stray\0NUL.", "holds NUL bytes"),
        (b"PK\x03\x04abc", "Office or zip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        ("abc".encode("utf-16")[:-1], "not a text file"),
        (b"x" * 101, "101 bytes; the limit for such a file is 100"),
    ],
)
def test_what_is_not_text_is_refused(path, data, message):
    path.write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_text(path, limit=100)


def test_a_path_that_is_no_file_is_named(path):
    with pytest.raises(InputError, match="does not exist"):
        read_text(path)
    with pytest.raises(InputError, match="is a folder"):
        read_text(path.parent)
    os.mkfifo(path)
    with pytest.raises(InputError, match="not a file"):
        read_text(path)


def test_an_unknown_encoding_is_bad_input(path):
    path.write_text("a")
    with pytest.raises(InputError, match='"ansi-ish" is not an encoding'):
        read_text(path, encoding="ansi-ish")
