import json
import shutil
from pathlib import Path

import pytest

import engine
from engine.cli import main
from engine.suites.folder import load_folder
from engine.suites.reference import play
from engine.suites.task import Call
from tests.postgres import PASSWORD

EXAMPLE = Path(__file__).parents[2] / "examples" / "postgres"

pytestmark = pytest.mark.usefixtures("postgres")


def credit(amount):
    return {"invoice_id": "I-4", "amount": amount, "reason": "duplicate"}


def test_the_example_validates_and_runs(tmp_path, capsys):
    campaign = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("runs")) / "campaign.toml"
    campaign.write_text(campaign.read_text().replace("repeats = 20", "repeats = 3"))
    run = campaign.parent / "runs" / "postgres"
    assert main(["validate", str(campaign)]) == 0
    assert main([str(campaign)]) == 0
    capsys.readouterr()
    assert main(["report", str(run), "--json"]) == 0
    (model,) = json.loads(capsys.readouterr().out)["models"]
    assert (model["trials"], model["errors"]) == (6, 0)
    assert model["passed"] > 0
    assert not any(PASSWORD.encode() in path.read_bytes() for path in run.rglob("*") if path.is_file())


@pytest.mark.anyio
async def test_a_wrong_amount_is_found_by_field_and_call():
    calls = [Call("issue_credit", credit(500), fails=True), Call("issue_credit", credit(4.99))]
    findings = (await play(load_folder(EXAMPLE).cases[0], calls, "")).findings
    assert {(finding.kind, finding.table, finding.field, finding.actual, finding.call) for finding in findings} == {
        ("wrong", "invoices", "credited", 4.99, 2),
        ("wrong", "credits", "amount", 4.99, 2),
    }


@pytest.mark.anyio
async def test_an_agent_that_quotes_its_address_stores_no_password(tmp_path):
    folder = shutil.copytree(EXAMPLE, tmp_path / "example", ignore=shutil.ignore_patterns("runs"))
    settings = folder / "backends" / "billing" / "backend.toml"
    settings.write_text(f"share_database = true\n{settings.read_text()}")
    async with engine.open(folder / "campaign.toml", "billing/double_charge/paid_once") as episode:
        assert PASSWORD in episode.database_url
        await episode.call_tool("list_invoices", {"customer": episode.database_url})
        await episode.say(f"I read {episode.database_url}.")
        stored = repr(episode._conversation.messages)
    assert stored.count("tester:[secret]@") == 2
    assert PASSWORD not in stored
