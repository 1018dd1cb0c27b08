import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.records.importers import rows
from engine.records.run import Run
from tests.importers.sources import imported, lines, listed, simulation, tau, tau2, tb, text

TWO_LINES, A_LIST = lines(tb(), tb(repeat=1)), listed(tau(), tau(repeat=1))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("content", [TWO_LINES, A_LIST], ids=["lines", "list"])
def test_a_file_saved_on_windows_reads_the_same(project, content, encoding):
    assert imported(project, f"\n{content}\n".replace("\n", "\r\n").encode(encoding)) == 0
    assert len(project.trials()) == 2


def test_odd_text_and_numbers_are_kept(project):
    row = tb(messages=[text("user", "a\u2028b\x85c SURROGATE")], test_context={"score": float("nan")})
    assert imported(project, json.dumps(row, ensure_ascii=False).replace("SURROGATE", "\\ud800")) == 0
    assert Run(project.output).detail(project.trials()[0]).messages[0].text == "a\u2028b\x85c \ufffd"


BAD = {
    "torn line": (TWO_LINES[:-20], "line 2 is torn or damaged"),
    "damaged line": (lines(tb()) + "\n\0\0\n" + lines(tb(repeat=1)), "line 3 is torn or damaged"),
    "torn list": (A_LIST[:-40], f"line {A_LIST[:-40].count(chr(10)) + 1} is torn or damaged"),
    "unclosed list": (A_LIST[:-1], "is torn or damaged"),
    "two lists": (A_LIST + A_LIST, "is torn or damaged"),
    "damaged item": (A_LIST.replace('"trial": 0', '"trial": ?'), "line 4 is torn or damaged"),
    "not utf-8": (TWO_LINES.encode() + b'{"uid": "\xe9"}\n', "line 3 is not UTF-8"),
    "torn utf-16": (TWO_LINES.encode("utf-16")[:-1], "UTF-16 text is broken"),
    "wrong type": (lines(tb(), tb(repeat="one")), "line 2 (a thinkingbox trial): metadata.repetition: Expected `int"),
    "huge repeat": (lines(tb(repeat=10**9)), "must be at most 9999"),
    "no reward": (listed(tau(reward=float("nan"))), "reward: Expected `float`"),
    "mixed formats": (lines(tb(), tau()), 'line 2 (a thinkingbox trial) needs the key "uid"'),
    "duplicate": (lines(tb(), tb()), "agent.json, line 1. Keep one"),
    "unknown": ('{"hello": 1}\n', "line 1 is in an unknown format"),
    "unknown, indented": (json.dumps({"runs": [1]}, indent=2), "line 1 is in an unknown format"),
    "unknown, wrapped": ('{"runs": [1,\n 2]}', "line 1 is in an unknown format"),
    "not json": ("task,passed\n1,true\n", "is in an unknown format"),
    "compressed": (gzip.compress(TWO_LINES.encode()), "unpack it first"),
    "torn object": (tau2(simulation())[:-40], "is torn or damaged"),
    "two objects": (tau2(simulation()) * 2, "starts a second run's results"),
    "no simulations": (tau2(), "hold no trials"),
    "bad simulation": (tau2(simulation(), simulation(agent_cost=-1)), "simulations[1]: agent_cost must be at least 0"),
    "empty": ("", "holds no trials"),
    "empty list": ("[ ]", "holds no trials"),
    "deep": ("[" * 100_000, "nested too deeply"),
    "deep field": (lines(tb(tools="X")).replace('"X"', "[" * 600 + "]" * 600), "nested too deeply"),
}


@pytest.mark.parametrize("name", BAD)
def test_bad_input_is_named_and_leaves_nothing(project, name):
    content, complaint = BAD[name]
    assert imported(project, content) == 2
    assert complaint in project.err
    assert not list(project.output.parent.glob("*"))


@pytest.mark.parametrize("content", [TWO_LINES, A_LIST], ids=["lines", "list"])
def test_a_trial_over_the_size_limit_is_refused(project, monkeypatch, content):
    monkeypatch.setattr(rows, "MAX_ROW_CHARS", 100)
    assert imported(project, content) == 2
    assert "over the limit of 100 characters" in project.err


def test_an_empty_folder_is_filled_but_a_run_is_never_overwritten(project):
    project.output.mkdir(parents=True)
    assert imported(project, TWO_LINES) == 0
    before = project.trials()
    assert imported(project, A_LIST) == 2
    assert "never overwrites" in project.err and project.trials() == before


VALUES = st.recursive(st.none() | st.booleans() | st.floats(allow_nan=False) | st.text(), st.lists, max_leaves=6)


@given(st.lists(st.dictionaries(st.text(), VALUES, max_size=3), max_size=4), st.integers(1, 9), st.booleans())
def test_a_list_reads_the_same_wherever_its_chunks_end(tmp_path, monkeypatch, items, chunk, indented):
    monkeypatch.setattr(rows, "_CHUNK", chunk)
    content = json.dumps(items, indent=1 if indented else None)
    (tmp_path / "list.json").write_text(content)
    found = list(rows.read_rows(tmp_path / "list.json"))
    starts = [number for number, line in enumerate(content.split("\n"), 1) if line.startswith(" {")]
    assert found == list(zip(starts if indented else [1] * len(items), items, strict=True))
