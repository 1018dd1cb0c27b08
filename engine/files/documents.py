"""Reading TOML and JSON, with messages that say how to mend the usual slips."""

import json
import math
import re
import tomllib
from pathlib import Path
from typing import Any, NoReturn

from engine.errors import InputError
from engine.files.shapes import convert
from engine.files.text import read_text

__all__ = ["MAX_DEPTH", "convert", "parse_json", "read_json", "read_toml"]

MAX_DEPTH = 64

_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_SMART_QUOTES = (r"[\u201c-\u201e\u2018\u2019«»]", 'Use straight quotes ("), not curly ones.')
_ODD_SPACE = (r"[\xa0\u2000-\u200b\u202f\u3000\ufeff]", "Retype the line: it has a no-break or invisible space.")
_BACKSLASH = "In double quotes a backslash starts an escape. Write a path with / or in 'single quotes'."
# Matched against the faulty line with its strings blanked. The line is never shown, as it may hold a key.
_TOML_HINTS = (
    _SMART_QUOTES,
    _ODD_SPACE,
    (r"=\s*[-+]?\d[\d.]*,\d", "Write a number with a decimal point and no thousands separator: 0.5, 2000."),
    (r"=\s*(True|False|TRUE|FALSE|yes|no)\b", "Write true or false, in lower case."),
    (r"=\s*(null|None)\b", "TOML has no null: leave the key out."),
    (r"=\s*0\d", "A number can't start with 0. If it is a code, put it in quotes."),
    (r"^```", "Remove the Markdown fence."),
    (r"^\s*(//|;)", "Start a comment with #."),
    (r"^\s*[\w-]+\s*:", "Write key = value, with an equals sign."),
    (r"=\s*(?!true|false)[A-Za-z./~$]", "Put text in quotes."),
)
_JSON_HINTS = (
    _SMART_QUOTES,
    _ODD_SPACE,
    (r"^```", "Remove the Markdown fence."),
    (r"^\s*$", "The file is empty or cut short."),
    (r"//|/\*|#", "JSON has no comments."),
    (r"'", "JSON strings take double quotes."),
    (r"\b(True|False|None)\b", "Write true, false and null."),
    (r":\s*-?\d+,\d", "Write a number with a decimal point and no thousands separator."),
)
# "prompts\new.md" is valid TOML, and holds a newline.
_MANGLED_PATH = re.compile(
    r'^[ \t]*(?:\w+_)?(?:path|output|instructions|file|folder)[ \t]*=[ \t]*"[^"\s\\]+\\[btnfr][^"\s]*"', re.MULTILINE
)
_LONG_KEY = re.compile(
    rf"""^[ \t\[]*+(?:(?:[\w-]++|{_STRING}|'[^'\n]*+')[ \t]*+\.[ \t]*+){{{MAX_DEPTH}}}""", re.MULTILINE
)


def read_toml(path: Path) -> dict[str, Any]:
    text = read_text(path)
    if _LONG_KEY.search(text):  # tomllib takes quadratic time over these
        _too_deep(path)
    if found := _MANGLED_PATH.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise InputError(f"{path}, line {line}: a path has a backslash. {_BACKSLASH}")
    try:
        document = tomllib.loads(text)
    except RecursionError:
        _too_deep(path)
    except ValueError as error:
        raise InputError(_explain_toml(path, text, str(error))) from None
    _check_depth(document, path)
    return document


def read_json(path: Path) -> Any:
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, line: int | None = None) -> Any:
    """Parse a whole file, or one `line` of it. Repeated keys and non-finite numbers are refused."""
    where = f"{path}, line {line}" if line else path
    try:
        document = json.loads(text, object_pairs_hook=_unique, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        _too_deep(where)
    except json.JSONDecodeError as error:
        raise InputError(_explain_json(f"{path}, line {line or error.lineno}", error)) from None
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None
    _check_depth(document, where)
    return document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f'an object has the key "{key[:80]}" twice. Keep one.')
        found[key] = value
    return found


def _finite(number: str) -> float:
    if not math.isfinite(value := float(number)):
        raise ValueError(f"{number[:40]} is not a finite number. Write null for a missing value.")
    return value


def _check_depth(document: Any, where: Path | str) -> None:
    level = [document]
    for _ in range(MAX_DEPTH + 1):
        nested = [node for node in level if isinstance(node, dict | list)]
        if not nested:
            return
        level = [child for node in nested for child in (node.values() if isinstance(node, dict) else node)]
    _too_deep(where)


def _too_deep(where: Path | str) -> NoReturn:
    raise InputError(f"{where} is nested more than {MAX_DEPTH} levels deep. Flatten it.") from None


def _explain_toml(path: Path, text: str, error: str) -> str:
    problem, _, place = error.partition(" (at ")
    lines = text.rstrip("\n").split("\n")
    number = min(int(found[1]), len(lines)) if (found := re.match(r"line (\d+)", place)) else len(lines)
    if re.search(r"Unescaped|hex value|Unicode scalar", problem):
        hint = _BACKSLASH
    elif re.search(r"overwrite|twice", problem):
        hint = "A key or [table] may appear only once; a list of tables is written [[name]]."
    else:
        hint = _hint(lines[number - 1], _TOML_HINTS)
    return f"{path}, line {number}: not valid TOML. {problem}. {hint}".rstrip()


def _explain_json(where: str, error: json.JSONDecodeError) -> str:
    if "escape" in error.msg:
        hint = "Write a backslash as \\\\."
    elif re.search(r",\s*[]}]", error.doc[max(error.pos - 200, 0) : error.pos + 200]):
        hint = "Remove the comma after the last item."
    elif error.msg == "Extra data":
        hint = "A file with one object on each line must be named .jsonl."
    else:
        hint = ""
    hint = _hint(error.doc.split("\n")[error.lineno - 1], _JSON_HINTS) or hint
    return f"{where}: not valid JSON. {error.msg.removesuffix(' at')} at column {error.colno}. {hint}".rstrip()


def _hint(line: str, hints: tuple[tuple[str, str], ...]) -> str:
    bare = re.sub(_STRING, '""', line[:2000])
    return next((hint for pattern, hint in hints if re.search(pattern, bare)), "")
