import os

import pytest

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
    ("text", "encoding"),
    [("Москва", "cp1251"), ("Wałęsa", "cp1250"), ("José Müller", "mac_roman"), ("José", "cp850"), ("東京都", "cp932")],
)
def test_another_code_page_is_refused_until_it_is_named(path, text, encoding):
    path.write_bytes(f"name\n{text}".encode(encoding))
    with pytest.raises(InputError, match=r"policy\.md, line 2: .*Save it as UTF-8"):
        read_text(path)
    assert read_text(path, encoding=encoding) == f"name\n{text}"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("é\n".encode() + "é".encode("cp1252"), "line 2: the file mixes UTF-8"),
        (b"PK\x03\x04abc", "Office or zip"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        ("abc".encode("utf-16")[:-1], "not valid utf-16"),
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
