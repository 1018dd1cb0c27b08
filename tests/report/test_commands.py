import csv
import json

import pytest
from markdown_it import MarkdownIt

from engine.cli import main
from engine.metrics.summary import summarize
from engine.records.log import Log
from engine.records.manifest import ModelPin, TaskPin
from engine.records.spend import Charge, Spend
from engine.report import tables
from engine.report.numbers import percent
from engine.report.trial_text import verdict_text
from tests.metrics.runs import detail, trial, trials, write_run

PROMISED = """name tasks repeats trials passed failed errors pass_at_1 pass_at_k pass_hat_k any_pass_tasks
all_pass_tasks retention silent_failure_share cost_usd cost_per_success cost_per_dependable_task per_task"""


@pytest.fixture
def cli(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("FORCE_COLOR", raising=False)

    def call(*words):
        status = main(list(map(str, words)))
        return status, *capsys.readouterr()

    return call


@pytest.fixture
def experiment(tmp_path):
    pins = {"bare": ModelPin(simulated=True), "held": ModelPin(simulated=True, guards=["approval"])}
    records = trials("bare", {"a": "PF", "b": "PP"}) + trials("held", {"a": "PP", "b": "PP"}, counts={"approvals": 1})
    return write_run(tmp_path / "experiment", records, models=pins).path


def test_json_has_the_promised_fields(cli, experiment):
    status, out, _ = cli("report", experiment, "--json")
    model = json.loads(out)["models"][0]
    assert status == 0 and set(PROMISED.split()) <= model.keys()
    assert model["per_task"]["a"] == {"passed": 1, "failed": 1, "errors": 0}
    assert model["pass_hat_k"] == {"1": 0.75, "2": 0.5}


def test_the_lift_table_is_labelled_simulated_in_every_format(cli, experiment, tmp_path):
    _, out, _ = cli("report", experiment, "--markdown", tmp_path / "r.md", "--html", tmp_path / "new/r.html")
    for text in (out, (tmp_path / "r.md").read_text(), (tmp_path / "new/r.html").read_text("utf-8")):
        assert "Lift from guards (simulated)" in text and "+25.0 (-100.0 to +100.0)" in text and "approvals" in text


def test_the_terminal_report_is_plain_and_loses_no_digit_at_80_columns(cli, tmp_path):
    name = "[bold]a-provider/\x1b[31man-extremely-long-model-name-2026-10-01-preview"
    run = write_run(tmp_path, trials(name, {"a": "PP", "b": "PF"}, agent=Spend(1234.5, None, calls=1)))
    _, out, _ = cli("report", run.path)
    assert max(map(len, out.splitlines())) <= 80 and "\x1b" not in out
    assert "[bold]" in out and "$4,938.00" in out and "75.0%" in out


@pytest.mark.parametrize("records", [[], [trial(status="error")]])
def test_an_incomplete_run_is_reported_in_every_format_and_exits_3(cli, tmp_path, records):
    plan = {"models": {"m": ModelPin()}, "tasks": {"t": TaskPin(domain="d", family="")}}
    run = write_run(tmp_path / "run", records, **plan)
    files = [word for kind in ("csv", "html", "markdown") for word in (f"--{kind}", tmp_path / kind)]
    status, out, _ = cli("report", run.path, *files)
    assert status == 3
    assert all(
        "Incomplete" in text for text in (out, *((tmp_path / k).read_text("utf-8") for k in ("html", "markdown")))
    )
    assert next(csv.DictReader((tmp_path / "csv").read_text().splitlines()))["complete"] == "False"


def test_csv_cells_never_start_a_formula_and_unknowns_are_empty(cli, tmp_path):
    tasks = {"t": TaskPin(domain="@SUM(A1)", family="", tags=["-1+1", ' +a,"b"\nc'])}
    run = write_run(tmp_path / "run", [trial("=1+1", agent=Spend(None, None))], tasks=tasks)
    cli("report", run.path, "--csv", tmp_path / "r.csv")
    with (tmp_path / "r.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert [row["slice"] for row in rows] == ["", "'@SUM(A1)", '\' +a,"b"\nc', "'-1+1"]
    assert {(row["model"], row["pass_at_1"], row["cost_usd"]) for row in rows} == {("'=1+1", "1.0", "")}


def test_markup_in_a_name_stays_text_in_markdown(cli, tmp_path):
    run = write_run(tmp_path / "run", [trial("a|b <img src=x> [l](u) _i_ `c`\n# @team")])
    cli("report", run.path, "--markdown", tmp_path / "r.md")
    page = MarkdownIt().enable("table").render((tmp_path / "r.md").read_text())
    assert "<td>a|b &lt;img src=x&gt; [l](u) _i_ `c` # @\u200bteam</td>" in page


def test_a_share_is_never_rounded_to_all_or_none():
    assert [percent(share) for share in (0, 0.00001, 0.99999, 1)] == ["0.0%", "0.1%", "99.9%", "100.0%"]


def test_bad_paths_exit_2_and_spare_the_run(cli, experiment, tmp_path):
    for words, complaint in (
        ([tmp_path], "is not a run"),
        ([experiment, "--csv", tmp_path], "can't be written"),
        ([experiment, "--csv", experiment / "manifest.json"], "run's records"),
    ):
        status, _, err = cli("report", *words)
        assert status == 2 and complaint in err
    assert cli("report", experiment)[0] == 0


def test_compare_takes_the_two_models_of_a_run(cli, experiment):
    status, out, _ = cli("compare", experiment)
    assert status == 0 and "held against bare (simulated)" in out
    assert "Dependable tasks gained (1):\n  a\n" in out and 'guards: [] -> ["approval"]' in out
    (backwards,) = json.loads(cli("compare", experiment, "--models", "held", "bare", "--json")[1])["comparisons"]
    assert (backwards["lost"], backwards["gain"]) == (["a"], False)


def test_compare_pairs_two_runs_by_model_and_names_what_differs(cli, tmp_path):
    for day, heat, outcome in (("mon", 1.0, "PP"), ("tue", 0.2, "PE")):
        pins = {"m": ModelPin(settings={"params": {"temperature": heat}}), day: ModelPin()}
        tasks = {"t": TaskPin(domain="d", family="", checks=day)}
        write_run(tmp_path / day, trials("m", {"t": outcome}), models=pins, tasks=tasks)
    status, out, _ = cli("compare", tmp_path / "mon", tmp_path / "tue", "--json")
    (paired,) = json.loads(out)["comparisons"]
    assert (status, paired["baseline"], paired["candidate"]) == (3, "m@mon", "m@tue")
    assert paired["pins"] == ["params.temperature: 1.0 -> 0.2", "tasks with other checks: t"]


def test_compare_asks_which_models(cli, experiment, tmp_path):
    status, _, err = cli("compare", experiment, "--models", "bare", "hold")
    assert status == 2 and 'Did you mean "held"?' in err
    status, _, err = cli("compare", write_run(tmp_path / "three", [trial(name) for name in "abc"]).path)
    assert status == 2 and "--models BASELINE CANDIDATE" in err


def test_the_spend_table_adds_up_to_all_that_was_spent_even_on_a_dropped_model(tmp_path):
    costs = {"agent": Spend(2.0, 2.0, calls=1), "user": Spend(0.5, 0.5, calls=1)}
    records = trials("kept", {"t": "PP"}, **costs) + trials("gone", {"t": "PPP"}, **costs)
    models = {"kept": ModelPin(settings={}), "gone": ModelPin(settings={}, active=False)}
    table = tables.spend(summarize([write_run(tmp_path, records, models=models, repeats=2)]))
    assert [table.columns, *table.rows] == [
        ["Model", "Agent", "User", "Uncounted", "Total"],
        ["kept", "$4.00", "$1.00", "$0.00", "$5.00"],
        ["gone (dropped)", "$0.00", "$0.00", "$7.50", "$7.50"],
        ["All models", "$4.00", "$1.00", "$7.50", "$12.50"],
    ]


def test_calls_without_usage_are_noted_without_naming_a_column_that_is_not_shown(tmp_path):
    run = write_run(tmp_path, [trial()])
    with Log(tmp_path) as log:
        log.charge(Charge("m", "t", 0, 1, "agent", Spend(None, None, calls=1, unmetered=1)))
    (note,) = summarize([run]).notes
    assert note.startswith("More may be billed than this report shows")


def test_a_crashed_command_is_listed_with_its_exit_status_and_its_last_line():
    record = trial(ending="agent_crash")
    text = verdict_text(record, detail(record, traceback="The command exited with 1.\nstarting\nno such key\n"))
    assert text.endswith("agent_crash\n  Crash: The command exited with 1.\n  Crash: no such key")
