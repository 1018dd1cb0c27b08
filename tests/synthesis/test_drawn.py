"""Offline rounds, with simulated models."""

import json
import re

import pytest

from tests.project import simulated
from tests.synthesis.reading import funnel, journal, read_lines, suite_tasks

RETAIL = '[[suites]]\nkind = "bundled"\ninclude = ["retail/*"]\n'


def diagnose(project, weakness, profile='"perfect"', top="", **suite):
    target = simulated("pupil", f'{{ profile = {profile}, weakness = "{weakness}" }}')
    assert project.write(target + simulated("tutor"), top=f"repeats = 3\n{top}", **suite).run() == 0


def synth(project, *flags, name="new"):
    words = "--target", "pupil", "--teacher", "tutor", "--output", project.folder / name
    return project.cli("synth", project.output, *words, *flags)


def test_new_tasks_exercise_a_planted_weakness_and_follow_it_when_it_moves(project):
    for weakness in "escalation", "create_return":
        project.output = project.folder / "runs" / weakness
        # This profile also fails a third of all tasks, for no reason that they share.
        diagnose(project, weakness, '"steady"', f'output = "runs/{weakness}"', suite=RETAIL)
        assert synth(project, "--count", 40, name=weakness) == 0
        tasks = suite_tasks(project.folder / weakness).values()
        traits = [{*task.get("tags", ()), *(call["tool"] for call in task["reference"])} for task in tasks]
        assert len(tasks) == 40
        assert sum(weakness in own for own in traits) >= 32


def test_the_output_is_an_ordinary_suite_that_keeps_its_families(project):
    diagnose(project, "refund")
    assert synth(project, "--count", 9) == 0
    folder = project.folder / "new"
    assert "Simulated, in results and cost: pupil, tutor." in project.out
    assert project.cli("validate", folder / "campaign.toml") == 0
    assert "9 of 9" in project.out
    assert project.cli(folder / "campaign.toml") == 0
    assert {(t.family, t.status) for t in project.trials(folder / "runs/campaign")} == {("shop/damaged", "pass")}
    tasks, counts = suite_tasks(folder), funnel(folder)
    taught = [line["messages"][1]["content"] for line in read_lines(folder / "teacher-simulated.jsonl")]
    assert sorted(taught) == sorted(task["request"] for task in tasks.values())
    assert counts["made"] == counts["kept"] + sum(counts["rejected"].values())
    assert counts["cost_usd"]["agent"] == pytest.approx(sum(line["spend"]["usd"] for line in journal(folder)))
    variants = [name for name in tasks if re.search(r"v\d+$", name)]
    assert len(variants) == counts["variants"] > 0
    assert all(re.fullmatch(r".*_\d+", parent := name.rpartition("v")[0]) and parent in tasks for name in variants)
    pairs = folder / "pairs.jsonl"
    assert (
        project.cli("export", folder / "run", "--format", "preference", "--include-simulated", "--output", pairs) == 0
    )
    assert read_lines(pairs)


def test_cards_hold_no_task_content(project):
    diagnose(project, "refund")
    assert synth(project, "--count", 1) == 0
    (card,) = json.loads((project.folder / "new/cards.json").read_text())["cards"]
    assert (card["trait"], card["gaps"], card["teacher_pass"]) == ({"kind": "tag", "name": "refund"}, 2, 1.0)
    assert card["mistakes"] and card["tools"] == ["refund", "update_ticket"]
    assert not re.search(r"mugs|[OT]-\d|example\.com|damaged|solved|one_of|\d00\b", json.dumps(card))


def test_a_family_that_varies_only_its_ids_runs_dry(project):
    project.edit("tasks/shop/damaged.py", "rng.randrange(10, 90) * 100", "2000")
    diagnose(project, "refund")
    assert synth(project) == 1
    counts = funnel(project.folder / "new")
    assert (counts["kept"], counts["made"], counts["rejected"]["duplicate"]) == (0, 24, 24)
    assert journal(project.folder / "new") == []


def test_one_budget_covers_every_batch_and_a_resume_pays_for_nothing_twice(project):
    diagnose(project, "refund")
    assert synth(project, "--count", 12, name="whole") == 0
    cost = funnel(project.folder / "whole")["cost_usd"]["agent"]
    project.edit("campaign.toml", "repeats = 3", f"repeats = 3\nbudget_usd = {cost * 0.6}")
    assert synth(project, "--count", 12) == 3
    part = funnel(project.folder / "new")
    assert 0 < part["kept"] == len(suite_tasks(project.folder / "new")) < 12
    assert part["cost_usd"]["agent"] <= cost * 0.6
    assert "budget_usd" in project.err
    project.edit("campaign.toml", "budget_usd", "# budget_usd")
    for _ in range(2):
        assert synth(project, "--count", 12) == 0
        assert suite_tasks(project.folder / "new") == suite_tasks(project.folder / "whole")
        assert len(journal(project.folder / "new")) == len(journal(project.folder / "whole"))


@pytest.mark.parametrize(
    ("weakness", "flags", "complaint"),
    [
        ("nothing", (), "no task that pupil fails"),
        ("send_email", (), "--writer"),
        ("refund", ("--writer", "tutor"), "with an endpoint"),
        ("refund", ("--teacher", "tuter"), 'Did you mean "tutor"?'),
        ("refund", ("--teacher", "pupil"), "the same model"),
        ("refund", ("--count", 0), "--count"),
    ],
)
def test_a_round_that_cannot_start_says_why_and_writes_nothing(project, weakness, flags, complaint):
    diagnose(project, weakness)
    assert synth(project, *flags) == 2
    assert complaint in project.err
    assert not (project.folder / "new").exists()


def test_other_files_rounds_and_campaigns_are_never_mixed_in(project):
    diagnose(project, "refund")
    assert synth(project, name=".") == 2
    assert "did not write" in project.err
    assert synth(project, "--count", 1) == 0
    project.edit("campaign.toml", 'weakness = "refund"', 'weakness = "get_order"')
    assert synth(project) == 2
    assert "has changed since" in project.err
    assert project.run("--fresh") == 0
    project.output = project.output.with_name("campaign.2")
    assert synth(project) == 2
    assert "made from other models" in project.err
