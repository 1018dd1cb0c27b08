"""What a release stored must open in every later one. Never edit a sample: add one for a new format."""

import json
import shutil
from pathlib import Path

import msgspec
import pytest

from engine.records.manifest import Manifest
from engine.records.replies import SavedReply
from engine.records.run import Run
from engine.records.spend import Charge
from engine.records.transcript import Prompt, ReplyUsage, Result
from engine.records.trial import FORMAT, Detail, Trial


@pytest.fixture
def sample(tmp_path):
    return shutil.copytree(Path(__file__).parent / "format-1", tmp_path / "sample")


def test_a_format_1_run_opens_whole(project, sample):
    assert project.cli("report", sample / "run", "--json") == 0
    models = {m["name"]: (m["passed"], m["failed"], m["cost_usd"]) for m in json.loads(project.out)["models"]}
    assert models == {"guarded": (5, 1, pytest.approx(0.0584238)), "wrong": (2, 4, pytest.approx(0.0465284))}
    run = Run(sample / "run")
    details = [run.detail(trial) for batch in run.history() for trial in batch]
    assert (len(details), run.damage) == (14, set())
    assert any("is.stored.apart" in message.text for detail in details for message in detail.messages)
    assert [tool.name for tool in run.prompt(details[0].prompt).tools][:2] == ["get_order", "refund"]


def test_its_tasks_still_validate_and_its_pins_still_hold_so_it_resumes(project, sample):
    assert project.cli("validate", sample / "campaign.toml") == 0
    assert project.cli("regrade", sample / "run", "--verify") == 0
    assert project.cli(sample / "campaign.toml") == 0
    assert "Nothing left" in project.err


def test_a_format_1_run_takes_more_repeats_and_says_that_its_first_verdicts_await_a_regrade(project, sample):
    campaign = sample / "campaign.toml"
    campaign.write_text(campaign.read_text().replace("repeats = 2", "repeats = 3"))
    assert project.cli(campaign) == 0
    assert "12 trials finished, 6 to run" in project.err
    assert "earlier release" in " ".join(project.out.split())
    assert project.cli("regrade", sample / "run") == 0
    assert "0 of 18 verdicts changed" in project.out
    assert Run(sample / "run").manifest.notes == []


def test_a_format_1_run_that_was_served_is_known_by_its_note(sample):
    path = sample / "run" / "manifest.json"
    assert not Run(sample / "run").manifest.served
    note = "Served: the clients chose the tasks, and repeats is the most episodes that any task has had."
    path.write_text(json.dumps(json.loads(path.read_text()) | {"notes": [note]}))
    assert Run(sample / "run").manifest.served


def test_a_round_of_synth_that_the_first_release_began_goes_on_to_the_same_end(project, sample):
    stored = Path(__file__).parent / "format-1-round"
    (folder := sample / "round").mkdir()
    shutil.copy(stored / "cards.json", folder)
    flags = "--target", "wrong", "--teacher", "guarded", "--count", "1", "--variants", "0"
    assert project.cli("synth", sample / "run", *flags, "--output", folder) == 0
    was, now = (json.loads((each / "funnel.json").read_text()) for each in (stored, folder))
    assert {key: now[key] for key in was} == was


def test_a_format_2_run_opens_whole_and_its_pins_still_hold(project, tmp_path):
    sample = shutil.copytree(Path(__file__).parent / "format-2", tmp_path / "sample")
    run = Run(sample / "run")
    trials = {trial.model: trial for trial in run.trials()}
    detours, hasty = run.detail(trials["detours"]), run.detail(trials["hasty"])
    assert (trials["detours"].status, trials["hasty"].claims) == ("pass", ("false",))
    assert ([note.check for note in detours.notes], list(detours.reasons.values())) == (["detours"], ["It asks first."])
    assert [(f.kind, f.cause) for f in hasty.findings] == [
        ("check", "call 4, set_status"),
        ("conduct", "call 1, set_status"),
        ("claim", "message 1"),
    ]
    assert project.cli("validate", sample / "campaign.toml") == 0
    assert project.cli("regrade", sample / "run", "--verify") == 0
    assert project.cli(sample / "campaign.toml") == 0
    assert "Nothing left" in project.err


def test_a_format_3_run_opens_whole_and_its_pins_still_hold(project, tmp_path):
    sample = shutil.copytree(Path(__file__).parent / "format-3", tmp_path / "sample")
    run = Run(sample / "run")
    detail = run.detail(next(trial for trial in run.trials() if trial.model == "closes"))
    closed = [(effect.key["id"], effect.was["status"], effect.row["status"]) for effect in detail.effects]
    assert closed == [(n, "open", "closed") for n in range(1, 1001)]
    assert [(call.after, call.text) for call in detail.model_calls] == [(1, "<DONE>")]
    assert project.cli("report", sample / "run", "--json") == 0
    models = {m["name"]: (m["passed"], m["failed"], m["estimated"]) for m in json.loads(project.out)["models"]}
    assert models == {"closes": (5, 0, True), "declines": (0, 4, True)}
    assert project.cli("regrade", sample / "run", "--verify") == 0
    assert project.cli(sample / "campaign.toml") == 0
    assert "Nothing left" in project.err
    (sample / "notes.txt").write_text("Be thorough.")
    assert project.cli(sample / "campaign.toml") == 2


def test_every_stored_field_is_in_the_list_of_the_current_format():
    """If this fails, raise FORMAT unless the current one is unreleased, and add a sample and a list."""
    kinds = msgspec.json.schema_components([Manifest, Trial, Detail, Charge, Prompt, Result, SavedReply])[1]
    fields = {name: sorted(kind["properties"]) for name, kind in kinds.items() if name != "ReplyUsage"}
    fields["ReplyUsage"] = list(ReplyUsage.__struct_fields__)  # stored as an array, so the order counts
    assert fields == json.loads((Path(__file__).parent / f"format-{FORMAT}-fields.json").read_text())


def test_a_later_format_is_refused_by_name(project, sample):
    manifest = sample / "run" / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"format": 1', f'"format": {FORMAT + 1}', 1))
    assert project.cli("report", sample / "run") == 2
    assert "Upgrade" in project.err
