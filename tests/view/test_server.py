"""What `view` answers, over real sockets."""

import json
import shutil
import signal
import subprocess
import sys

import httpx
import pytest
from msgspec.structs import replace

from engine.records.run import write_manifest
from engine.view import listing
from tests.metrics.runs import trial, trials
from tests.view.tickets import LONG_NOTE, add_trials, ticket_run


@pytest.fixture
def run(tmp_path):
    records = trials("a", {"late": "PFP", "late-again": "PPP"}) + trials("b", {"late": "PPP"})
    records += [
        trial("b", "late-again", 0, "fail", fields=("tickets.status",)),
        trial("b", "late-again", 1, "fail", ending="max_turns", silent=False),
        trial("b", "late-again", 2, "error", error="The provider is down."),
    ]
    return ticket_run(tmp_path / "run", records)


def get(url, path, headers=None, **query):
    return httpx.get(url + path, params=query, headers=headers, trust_env=False)


def listed(url, **filters):
    """Every page of a list."""
    names, after = [], {}
    while True:
        page = get(url, "/trials", **filters, **after).raise_for_status().json()
        names += [f"{each['model']} {each['task']} {each['repeat']}" for each in page["trials"]]
        if not page["left"]:
            return names
        after = page["next"]


def test_each_filter_finds_its_trials(serve, run):
    url = serve(run)
    assert len(listed(url)) == 12
    assert listed(url, model="a", task="late") == ["a late 0", "a late 1", "a late 2"]
    assert len(listed(url, task="AGAIN")) == 6
    assert listed(url, status="fail") == ["a late 1", "b late-again 0", "b late-again 1"]
    assert listed(url, ending="max_turns") == ["b late-again 1"]
    assert listed(url, field="tickets.status") == ["b late-again 0"]
    assert listed(url, silent="silent", model="b") == ["b late-again 0"]


def test_a_search_reads_words_results_reasons_and_errors(serve, run):
    url = serve(run)
    assert listed(url, text="marked  SOLVED, on try 1") == ["a late 1", "b late-again 1"]
    assert len(listed(url, text="ZOË left it")) == 12  # it is stored as an escape, in a result that trials share
    assert len(listed(url, text="courteous", model="a")) == 6
    assert listed(url, text="provider is down") == ["b late-again 2"]
    assert listed(url, text="solved marked") == []


def test_a_search_finds_text_as_it_is_read(serve, run):
    url = serve(run)
    assert len(listed(url, text='the gate at the "caf\u00e9"')) == 12
    assert len(listed(url, text="call 2")) == 3  # the page adds these words to a finding
    assert listed(url, text="-" * 50 + " gate") == []  # every word is stored, so this tries the whole pattern


def test_the_common_tasks_hold_the_failures_that_the_report_counts_on_them(serve, tmp_path):
    records = trials("a", {"both": "PF", "one": "FF"}) + trials("b", {"both": "FP"})
    run = ticket_run(tmp_path / "run", [*records, trial("b", "one", 0, "error")])
    url = serve(run)
    assert '<button data-drill data-status="fail" data-common="common tasks">2</button>' in get(url, "/").text
    assert listed(url, status="fail", common="common tasks") == ["a both 1", "b both 0"]


def test_a_tag_is_that_of_the_trial_s_own_run(serve, tmp_path):
    before, after = (ticket_run(tmp_path / name, trials("m", {"late": "P"})) for name in ("before", "after"))
    before.manifest.tasks["late"] = replace(before.manifest.tasks["late"], tags=("hard",))
    write_manifest(before.path, before.manifest)
    assert listed(serve(before, after), tag="hard") == ["m@before late 0"]


def test_pages_neither_skip_nor_repeat_a_trial(serve, run, monkeypatch):
    url = serve(run)
    whole, found = listed(url), listed(url, text="marked solved")
    monkeypatch.setattr(listing, "PAGE", 5)
    monkeypatch.setattr(listing, "SEARCH_SECONDS", 0)
    assert listed(url) == whole
    assert listed(url, text="marked solved") == found


def test_a_pass_is_whole(serve, run):
    shown = get(serve(run), "/trial", model="a", task="late", repeat=0).json()
    results = [text for kind, text, *_ in shown["transcript"] if kind == "result"]
    assert results[0] == json.dumps({"id": "T-104", "note": LONG_NOTE}, indent=2, ensure_ascii=False)
    assert shown["system"][0].startswith("Hold late tickets.")
    assert shown["nearest"] is None


def test_a_later_attempt_replaces_an_error_while_it_serves(serve, run):
    url = serve(run)
    version = get(url, "/version").json()
    add_trials(run, [trial("b", "late-again", 2, "pass", attempt=2)])
    assert get(url, "/version").json() != version
    assert listed(url, status="error") == []
    assert get(url, "/trial", model="b", task="late-again", repeat=2).json()["status"] == "pass"


def test_a_line_is_read_only_once_it_is_whole(serve, run):
    path = run.files("trials")[0]
    content = path.read_bytes()
    path.write_bytes(content[:-40])
    url = serve(run)
    assert len(listed(url)) == 11
    with path.open("ab") as file:
        file.write(content[-40:])
    assert len(listed(url)) == 12


def test_a_fresh_run_in_the_same_folder_replaces_the_old_one(serve, run):
    url = serve(run)
    shutil.rmtree(run.path)
    assert get(url, "/trials").status_code == 404
    ticket_run(run.path, trials("c", {"late": "F"}))
    assert listed(url) == ["c late 0"]


def test_a_task_that_never_passes_is_set_beside_another_run_s_pass(serve, tmp_path):
    before = ticket_run(tmp_path / "before", trials("another", {"late": "PP"}) + trials("m", {"late": "PP"}))
    after = ticket_run(tmp_path / "after", trials("m", {"late": "FF"}))
    shown = get(serve(before, after), "/trial", model="m@after", task="late", repeat=0).json()
    assert shown["nearest"]["model"] == "m@before"


def test_a_wrong_address_says_what_is_wrong(serve, run):
    url = serve(run)
    assert get(url, "/trial", model="a", task="late", repeat=9).text == "a has no trial #9 of late yet."
    assert 'There is no model "c"' in get(url, "/trials", model="c").text
    assert get(url, "/trial", model="a", task="late", repeat="x").status_code == 400
    assert get(url, "/manifest.json").status_code == 404


def test_a_damaged_record_costs_only_its_own_trial(serve, run):
    path = run.files("details")[0]
    path.write_bytes(b"x" * 20 + path.read_bytes()[20:])
    url = serve(run)
    assert "damaged" in get(url, "/trial", model="a", task="late", repeat=0).text
    assert get(url, "/trial", model="a", task="late", repeat=1).json()["nearest"]["repeat"] == 2


@pytest.mark.parametrize(
    "headers", [{"Host": "rebound.example"}, {"Sec-Fetch-Site": "cross-site"}, {"Sec-Fetch-Site": "same-site"}]
)
def test_a_request_from_another_site_is_refused(serve, run, headers):
    url = serve(run)
    assert [get(url, path, headers).status_code for path in ("/", "/trials")] == [403, 403]


def test_the_command_prints_a_loopback_address_and_stops_on_ctrl_c(run):
    command = [sys.executable, "-m", "engine", "view", str(run.path), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip()
            assert url.startswith("http://127.0.0.1:")
            assert len(listed(url)) == 12
        finally:
            process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=30)[1]
