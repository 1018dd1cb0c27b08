import json
import sqlite3

import pytest

from benchmarks.provider import Provider, idle, reference
from engine.records.run import Run
from tests.project import OFFLINE, SHOP, served, simulated

LATE = "tasks/shop/late.toml"
WRONG = simulated("sim", '{ reach = 0, slips = ["wrong_value"] }')
ONE = ("--task", "shop/late", "--repeat", 0)


def everything(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_show_gives_one_trial_whole_and_lists_failures_by_filter(project):
    project.write(WRONG).run()
    assert project.cli("show", project.output, *ONE) == 0
    for part in (
        "call 2   update_ticket",
        'status: "open" → "solved"',
        "(simulated) #0   FAILED silently",
        "The agent said",
    ):
        assert part in project.out
    assert 'tickets[T-1].status   is "solved", must be "hold"   (call 2, update_ticket)' in project.out
    assert project.cli("show", project.output, "--task", "*/late", "--field", "tickets.status", "--limit", 1) == 0
    assert (project.out.count("FAILED"), "2 of 2 trials" in project.out) == (1, True)
    assert project.cli("show", project.output, "--signature", "no_action") == 0
    assert "0 of 6" in project.out
    assert project.cli("show", project.output, "--model", "sin") == 2


def test_show_lists_the_trials_of_one_status(project):
    project.write(WRONG + simulated("good")).run()
    assert project.cli("show", project.output, "--status", "pass", "--limit", 4) == 0
    assert (project.out.count("PASSED"), project.out.count("FAILED")) == (4, 0)
    assert project.out.endswith("6 of 12 trials passed. The list stops after 4. Raise --limit to see more.\n")
    assert project.cli("show", project.output, "--status", "fail", "--field", "tickets.status") == 0
    assert project.out.endswith("4 of 12 trials matched --status fail --field tickets.status.\n")
    assert project.cli("show", project.output, *ONE, "--model", "good", "--status", "error") == 0
    assert project.out == "0 of 1 trial ended in an error.\n"


def test_show_finds_a_field_that_was_not_changed_and_says_what_it_matches_when_it_finds_none(project):
    with (provider := Provider(idle)).in_thread():
        project.write(served(provider, "m") + OFFLINE).run()
    assert project.cli("show", project.output, "--task", "*/late", "--field", "tickets.status") == 0
    assert project.out.count("tickets[T-1].status   was not changed") == 2
    assert project.out.endswith("2 of 2 trials matched --field tickets.status.\n")
    assert project.cli("show", project.output, "--task", "*/late", "--field", "tickets.state") == 0
    assert project.out.startswith("0 of 2 trials matched --field tickets.state. --field matches findings about one")
    assert "tickets.status" in project.out


def test_rerun_shows_the_exact_requests_and_leaves_the_run_unchanged(project):
    with (provider := Provider(reference(project.listing()), keep_bodies=True)).in_thread():
        project.write(served(provider, "m") + OFFLINE).run()
        before = everything(project.output)
        assert project.cli("rerun", project.output, *ONE) == 0
    shown = [line for line in project.out.splitlines() if line.startswith("{")]
    assert [json.loads(body) for body in shown] == list(provider.bodies)[-4:]
    assert "PASSED" in project.out
    assert everything(project.output) == before
    assert project.cli("rerun", project.output) == 2


def test_regrade_applies_corrected_checks_and_keeps_the_old_verdicts(project):
    project.write(WRONG).run()
    calls = Run(project.output).spend()["sim", "agent"].spend.calls
    project.edit(LATE, 'values = { status = "hold" }', 'values = { status = { one_of = ["hold", "solved"] } }')
    assert project.cli("regrade", project.output) == 0
    assert project.out.count("fail -> pass") == 2
    assert sorted(t.status for t in project.history() if t.task == "shop/late") == ["fail", "fail", "pass", "pass"]
    assert Run(project.output).spend()["sim", "agent"].spend.calls == calls
    assert project.cli("regrade", project.output) == 0
    assert (project.out[:6], len(project.history())) == ("0 of 6", 8)
    assert project.run() == 0
    assert "Nothing left" in project.err


def test_regrade_checks_a_new_invariant_by_replaying_the_calls(project):
    project.run()
    rule = "invariants = [{ name = 'no holds', never = \"select id from tickets where status = 'hold'\" }]"
    project.edit(LATE, "reply =", f"{rule}\nreply =")
    assert project.cli("regrade", project.output) == 0
    assert project.out.count("pass -> fail   invariant") == 2


def test_regrade_refuses_when_the_agents_met_another_world(project):
    project.run()
    project.edit(LATE, "is late", "is lost")
    assert project.cli("regrade", project.output) == 2
    assert 'task "shop/late"' in project.err


def test_verify_confirms_a_run_with_faults_and_rollbacks_and_catches_a_forged_verdict(project):
    models = simulated("a", '"flaky"', 'guards = ["state_check", "read_back"]') + simulated(
        "b", '"flaky"', 'guards = ["retry"]'
    )
    project.write(
        models + "[faults]\ntransient = 0.1\ntimeout_after_write = 0.2\nstale_lookup = 0.2", "repeats = 15"
    ).run()
    assert any("rollbacks" in trial.counts for trial in project.trials())
    assert project.cli("regrade", project.output, "--verify") == 0
    assert "Replayed 90 trials" in project.out
    (path,) = (project.output / "trials").iterdir()
    path.write_bytes(path.read_bytes().replace(b'"status":"fail"', b'"status":"pass"', 1))
    project.edit("backends/shop/policy.md", "in full", "in part")
    assert project.cli("regrade", project.output, "--verify") == 1
    assert "but a replay gives fail" in project.out
    assert 'backend "shop"' in project.out


@pytest.mark.parametrize(
    ("status", "body", "complaint"),
    [("hold", "About T-1", ""), ("solved", "About T-1", 'is "solved", must be "hold"'), ("hold", "Hello", "payload")],
)
def test_grade_judges_two_database_files(project, status, body, complaint):
    start = (
        SHOP / "backends/shop/schema.sql"
    ).read_text() + "insert into tickets (id, order_id) values ('T-1', 'O-1');"
    work = f"update tickets set status = '{status}'; insert into emails values (1, 'ada@example.com', '{body}')"
    files = {"--before": start, "--after": start + work}
    for flag, script in files.items():
        sqlite3.connect(project.folder / flag).executescript(script).connection.close()
    flags = [word for flag in files for word in (flag, project.folder / flag)]
    assert project.cli("grade", project.campaign, "shop/late", *flags) == bool(complaint)
    assert (complaint or "PASSED") in project.out
    assert project.cli("grade", project.campaign, "shop/late", *flags[:3], project.campaign) == 2


def test_commands_that_read_a_run_mention_a_newer_one_unless_it_is_given_too(project):
    project.write(simulated("a") + simulated("b"), "repeats = 1")
    for _ in range(3):
        assert project.run("--fresh") == 0
    first, second, third = project.output, *(project.output.with_suffix(suffix) for suffix in (".2", ".3"))
    for verb in "show", "report", "compare", "gate":
        assert project.cli(verb, first) == 0
        assert project.err == f"Note: {first} has a newer run beside it, {third}.\n"
    assert project.cli("report", second, first) == 0
    assert project.err == f"Note: {second} has a newer run beside it, {third}.\n"
    for words in ["show", third], ["compare", first, third], ["gate", third, "--baseline", second]:
        assert project.cli(*words) == 0
        assert not project.err
