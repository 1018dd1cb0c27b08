import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import anyio
import psycopg
import pytest

from engine.cli import main
from engine.records.transcript import ToolCall
from engine.suites.folder import load_folder
from engine.suites.reference import play
from engine.suites.task import Call

EXAMPLE = Path(__file__).parents[2] / "examples" / "postgres"


def binaries():
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    if not found:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("PostgreSQL's server is not installed")
    return Path(found).resolve().parent


@pytest.fixture(scope="module", autouse=True)
def server():
    """A server of its own, on a Unix socket alone."""
    programs = binaries()
    # PostgreSQL won't run as root, and a socket's path must be short.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, pytest.MonkeyPatch.context() as patch:
        if user:
            shutil.chown(folder, user)
        for name in [name for name in os.environ if name.startswith("PG")]:
            patch.delenv(name)
        for name, value in {"PGDATA": f"{folder}/data", "PGHOST": folder, "PGUSER": "postgres"}.items():
            patch.setenv(name, value)

        def run(program, *words):
            subprocess.run([programs / program, *words], check=True, user=user, cwd=folder, timeout=120)

        run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        run("pg_ctl", "start", "--wait", "--log=log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            run("createdb", "statecheck_billing")
            with psycopg.connect(dbname="statecheck_billing") as db:
                db.execute((EXAMPLE / "backends" / "billing" / "schema.sql").read_text())
            yield
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")


@pytest.fixture(autouse=True)
def leaves_no_database_behind(server):
    yield
    with psycopg.connect(dbname="postgres") as db:
        assert db.execute("select datname from pg_database where datname like 'statecheck_trial%'").fetchall() == []


@pytest.fixture
def case():
    return load_folder(EXAMPLE).cases[0]


def credit(amount):
    return {"invoice_id": "I-4", "amount": amount, "reason": "duplicate"}


def test_the_example_validates_and_runs(tmp_path, capsys):
    campaign = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("runs")) / "campaign.toml"
    campaign.write_text(campaign.read_text().replace("repeats = 20", "repeats = 4"))
    assert main(["validate", str(campaign)]) == 0
    assert main([str(campaign), "--output", str(tmp_path / "run")]) == 0
    capsys.readouterr()
    assert main(["report", str(tmp_path / "run"), "--json"]) == 0
    (model,) = json.loads(capsys.readouterr().out)["models"]
    assert (model["trials"], model["errors"]) == (8, 0)
    assert model["passed"] > 0


@pytest.mark.anyio
async def test_a_wrong_amount_is_found_by_field_and_call(case):
    calls = [Call("issue_credit", credit(500), fails=True), Call("issue_credit", credit(4.99))]
    findings = (await play(case, calls, "")).findings
    assert {(finding.kind, finding.table, finding.field, finding.actual, finding.call) for finding in findings} == {
        ("wrong", "invoices", "credited", 4.99, 2),
        ("wrong", "credits", "amount", 4.99, 2),
    }


@pytest.mark.anyio
async def test_trials_are_isolated_and_dropped_when_cancelled(case):
    first, second = await case.template.open(0), await case.template.open(1)
    with anyio.CancelScope() as scope:
        try:
            assert not (await first.call(ToolCall("issue_credit", json.dumps(credit(49.9)), 1))).error
            listed = await second.call(ToolCall("list_invoices", '{"customer": "C-100"}', 1))
            assert [invoice["credited"] for invoice in json.loads(listed.text)] == [0, 0, 0]
        finally:
            scope.cancel()
            await first.close()
            await second.close()
