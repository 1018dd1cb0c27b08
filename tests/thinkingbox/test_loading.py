import shutil
import sys
from importlib import metadata
from types import ModuleType

import pytest

from engine.errors import InputError
from engine.suites.thinkingbox.checkout import PACKAGE
from engine.suites.thinkingbox.suite import load_checkout
from tests.thinkingbox.reference import checkout

RETAIL_TASKS = "dataset/test_case/sandbox_external_retail/sandbox_external_retail_group1.py"


@pytest.fixture(scope="module")
def plain_copy(tmp_path_factory):
    path = tmp_path_factory.mktemp("thinkingbox") / "data"
    shutil.copytree(checkout(), path, ignore=shutil.ignore_patterns(".git", "tests", "support", "__pycache__"))
    return path


@pytest.fixture
def edit(plain_copy):
    originals = {}

    def replace(name, old, new):
        text = originals[name] = (plain_copy / name).read_text("utf-8")
        assert old in text
        (plain_copy / name).write_text(text.replace(old, new, 1), "utf-8")
        return plain_copy

    yield replace
    for name, text in originals.items():
        (plain_copy / name).write_text(text, "utf-8")


def test_a_folder_that_is_no_checkout_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"not a checkout of ThinkingBox-Bench.*Clone https"):
        load_checkout(tmp_path / "absent")


@pytest.mark.parametrize(("module", "extra"), [("odata_query", "thinkingbox"), ("tokenizers", "embedding")])
def test_a_missing_extra_is_named(tmp_path, monkeypatch, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(InputError, match=rf'{module}.*pip install "statecheck\[{extra}\]"'):
        load_checkout(tmp_path, search="embedding")


def test_an_old_pydantic_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda _: "2.7.4")
    with pytest.raises(InputError, match=r"pydantic 2\.10 or later, and this is 2\.7\.4"):
        load_checkout(tmp_path)


def test_the_suite_keeps_upstreams_conventions(suite, cases):
    assert (suite.limits.turns, suite.prompts.user_may_end, suite.evaluation_only) == (10, False, True)
    assert cases["sandbox_external_retail_group1.py:test_case_ST002_001"].family == "tb-retail/ST002"
    assert cases["sandbox_consulting_group1.py:test_onb_001"].family == "tb-consulting/onb"
    assert not any("WARNING" in note or "not those of the release" in note for note in suite.notes)


def test_a_copy_without_git_is_the_same_suite_and_importing_it_leaves_no_trace(suite, plain_copy, monkeypatch):
    monkeypatch.setitem(sys.modules, "fastmcp", users_own := ModuleType("fastmcp"))
    path = list(sys.path)
    copied = load_checkout(plain_copy)
    assert [case.pin() for case in copied.cases] == [case.pin() for case in suite.cases]
    assert "unknown commit" not in copied.notes[0] and copied.notes[1:] == suite.notes[1:]
    assert sys.modules["fastmcp"] is users_own and sys.path == path
    assert not [name for name in sys.modules if name.startswith(("fastmcp.", "typesense", PACKAGE))]
    assert not list(plain_copy.rglob("__pycache__"))


def test_a_changed_golden_state_is_announced_and_changes_only_that_tasks_checks(suite, edit):
    drifted = load_checkout(edit(RETAIL_TASKS, "id: '6'", "id: '5'"))
    assert drifted.notes[0].startswith("WARNING") and "unknown commit" in drifted.notes[1]
    pins = [(ours.pin(), theirs.pin()) for ours, theirs in zip(suite.cases, drifted.cases, strict=True)]
    assert sum(ours.checks != theirs.checks for ours, theirs in pins) == 1
    assert all(ours.world == theirs.world for ours, theirs in pins)


def test_a_changed_prompt_is_noted_and_pinned_but_is_no_drift(suite, edit):
    changed = load_checkout(
        edit("dataset/agent/think.yaml", "system_instructions: |\n", "system_instructions: |\n  Hurry.\n")
    )
    assert "not those of the release" in changed.notes[0]
    assert changed.cases[0].backend.digest != suite.cases[0].backend.digest


@pytest.mark.parametrize(
    ("name", "old", "new", "complaint"),
    [
        (RETAIL_TASKS, "def test_case_ST002_001", "def renamed", "test_case_ST002_001, which is missing"),
        (RETAIL_TASKS, "    query:", "    question:", "ST002_001 can't be understood.*query"),
        (
            f"servers/{PACKAGE}/{PACKAGE}/toolslib/external_retail_toolset/oms/tools/get_order.py",
            "\nfrom ",
            "\nimport absent\nfrom ",
            "failed to load.*get_order",
        ),
        (f"servers/{PACKAGE}/{PACKAGE}/__init__.py", "\nfrom ", "\nimport absent\nfrom ", "can't be imported.*absent"),
    ],
    ids=["lost task", "broken task", "lost tool", "broken server"],
)
def test_a_damaged_checkout_is_refused(edit, name, old, new, complaint):
    with pytest.raises(InputError, match=complaint):
        load_checkout(edit(name, old, new))
