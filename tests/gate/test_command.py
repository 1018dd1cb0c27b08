import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest
from hypothesis import given
from hypothesis import strategies as st

import engine
from engine.report.gate.output import render_junit, render_text
from engine.report.gate.rules import GateResult, RuleResult
from tests.importers.sources import imported, listed, tau
from tests.project import OFFLINE, simulated

TWO = simulated("good") + simulated("bad", '"idle"')


def gate(project, *flags, rules=None):
    if rules is not None:
        (project.folder / "rules.toml").write_text(rules)
        flags += ("--rules", project.folder / "rules.toml")
    return project.cli("gate", project.output, *flags)


def test_a_pass_says_what_it_does_not_prove(project):
    project.run()
    assert gate(project) == 0
    for words in "2 of 2 shows only", "above 22.3%", "sim (simulated)", "Rubrics were not judged":
        assert words in project.out


def test_every_model_is_judged_unless_one_is_chosen(project):
    project.write(TWO).run()
    assert gate(project, "--model", "good") == 0
    assert gate(project, "--junit", project.folder / "out" / "gate.xml") == 1
    root = ElementTree.parse(project.folder / "out" / "gate.xml").getroot()
    assert (root.get("tests"), root.get("failures"), len(root.findall(".//testcase"))) == ("10", "3", 10)
    failure = root.find("testsuite[@name='bad (simulated)']/testcase[@name='shop/late']/failure")
    assert "0 of 2 passed" in failure.get("message") and "tickets[T-1]" in failure.get("message")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("tasks/shop/late.toml", "is late", "is very late", 'task "shop/late"'),
        ("campaign.toml", '"perfect"', '"flaky"', 'model "sim"'),
        ("campaign.toml", "repeats = 2", "repeats = 3", "repeats was 2"),
        ("campaign.toml", "[[models]]", simulated("new") + "[[models]]", "models added or removed: new"),
        ("campaign.toml", 'path = "."', 'path = "."\nexclude = ["shop/late"]', "tasks added or removed: shop/late"),
    ],
)
def test_a_run_is_stale_once_its_campaign_changes(project, file, old, new, words):
    project.run()
    project.edit(file, old, new)
    assert gate(project) == 1
    assert "FAIL  current" in project.out and words in project.out


def test_an_agent_passed_in_from_python_is_not_taken_for_a_change(project):
    async def quitter(episode):
        return

    engine.run(project.write(simulated() + OFFLINE).campaign, agents={"mine": quitter})
    assert gate(project, rules='[workflows.all]\ntasks = ["*"]\nmin_pass_at_1 = 0') == 0
    assert "their code is not checked" in project.out


def test_an_imported_run_cannot_meet_a_stated_age(project):
    imported(project, listed(tau()))
    assert gate(project) == 0 and "Its age is unknown" in project.out
    assert gate(project, rules="max_age_days = 30") == 1


def test_bad_input_exits_2(project):
    project.run()
    known = '[[known_failures]]\ntasks = ["*"]\nreason = "r"\n'
    for flags, rules, complaint in [
        ((), "margn = 0.1", 'Did you mean "margin"?'),
        ((), '[workflows.w]\ntasks = ["shop/lat"]', 'matches no task of the run. Did you mean "shop/late"?'),
        ((), '[workflows.w]\ntasks = ["*"]\nmin_pass_at_1 = 95', "must be at most 1"),
        ((), '[workflows.w]\ntasks = ["*"]\nhuman_approval = false', "needs --history"),
        ((), known, 'needs the key "expires"'),
        ((), known + 'expires = 2030-01-01\nmodel = "simm"', 'Did you mean "sim"?'),
        (("--model", "simm"), None, 'Did you mean "sim"?'),
        (("--baseline", project.output), None, "its own baseline"),
        (("--baseline", project.folder), None, "is not a run"),
        (("--campaign", project.folder / "gone.toml"), None, "is not at"),
        (("--junit", project.output / "manifest.json"), None, "ends in .xml"),
        (("--junit", project.campaign / "gate.xml"), None, "can't be written"),
        (("--history", project.campaign), None, "can't be used as a history"),
        (("--history", project.folder), None, "can't be used as a history"),
    ]:
        assert gate(project, *flags, rules=rules) == 2
        assert complaint in project.err


def test_a_closed_pipe_does_not_turn_a_failure_into_a_pass(project):
    project.write(TWO).run()
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        ended = subprocess.run(
            [sys.executable, "-m", "engine", "gate", project.output], stdout=pipe, stderr=subprocess.PIPE
        )
    assert (ended.returncode, ended.stderr) == (1, b"")


@given(st.lists(st.text() | st.sampled_from(["]]>", "<a b='&", '"', "\0", "\x1b[2J", "\ud800", "\uffff"])).map("".join))
def test_any_text_stays_text(text):
    gate_result = GateResult(
        [RuleResult("task", text, result, text, text, text) for result in ("pass", "fail", "skip")], [text]
    )
    root = ElementTree.fromstring(render_junit(gate_result))
    assert [[child.tag for child in case] for case in root.iter("testcase")] == [
        ["system-out"],
        ["failure"],
        ["skipped"],
    ]
    assert "\x1b" not in render_text(gate_result)
