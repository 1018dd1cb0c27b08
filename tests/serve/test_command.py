import json
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from engine.records.run import Run
from tests.project import OFFLINE, wait_for
from tests.serve.serving import BUNDLED, ONE_TASK, free_port

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets the keeper adopt orphans")


def entry(*words, name="agent", more=""):
    return f'[[models]]\nname = "{name}"\ncommand = {json.dumps(words)}\n{more}\n'


def prepare(project, *mode, more="", top="repeats = 1"):
    shutil.copy(Path(__file__).with_name("scripted_agent.py"), project.folder)
    project.write(OFFLINE + entry(sys.executable, "-S", "scripted_agent.py", *mode, more=more), top, ONE_TASK)
    (project.folder / "plans.json").write_text(json.dumps(project.listing()))


def only_record(project):
    [trial] = project.trials()
    return trial, Run(project.output).detail(trial)


def survivors(project):
    pids = json.loads((project.folder / "pids.json").read_text())
    assert len(pids) == 3
    return [pid for pid in pids if psutil.pid_exists(pid)]


OFFICIAL = """
import asyncio, json, sys
from mcp import Client

async def main(trial, status, mode):
    async with Client(trial["mcp_url"], mode=mode) as client:
        names = {tool.name for tool in (await client.list_tools()).tools}
        [task] = json.load(open("plans.json"))
        for step in task["reference"]:
            arguments = step["arguments"] | ({"status": status} if step["arguments"].get("status") == "hold" else {})
            assert step["tool"] in names and not (await client.call_tool(step["tool"], arguments)).is_error
        await client.call_tool("statecheck_say", {"message": task["reply"] + " <DONE>"})

asyncio.run(main(json.load(sys.stdin), *sys.argv[1:]))
"""


def test_the_official_client_passes_a_bundled_task_and_fails_it_with_the_wrong_value(project):
    (project.folder / "official.py").write_text(OFFICIAL)
    right = entry(sys.executable, "official.py", "hold", "auto", name="right")
    wrong = entry(sys.executable, "official.py", "solved", "legacy", name="wrong")
    project.write(OFFLINE + right + wrong, "repeats = 1", BUNDLED)
    (project.folder / "plans.json").write_text(json.dumps(project.listing()))
    assert project.run() == 0
    assert {t.model: (t.status, t.ending, t.fields) for t in project.trials()} == {
        "right": ("pass", "done", ()),
        "wrong": ("fail", "done", ("tickets.status",)),
    }


def test_its_output_is_its_last_message_and_its_usage_is_priced(project):
    prepare(project, "litter", more="price = { input = 1.0, output = 10.0 }")
    assert project.run() == 0
    trial, detail = only_record(project)
    assert (trial.status, trial.agent.usd, detail.messages[-1].text) == ("pass", 0.002, "All done. <DONE>")
    assert not survivors(project)


def test_each_trial_has_its_own_address_which_dies_with_it_and_tells_nothing_of_the_task(project):
    prepare(project, "watch", "$HOME; `x`", more="concurrency = 1", top="repeats = 2")
    assert project.run() == 0
    first, second = (json.loads((project.folder / f"seen-{n}.json").read_text()) for n in range(2))
    assert first["trial"]["mcp_url"] != second["trial"]["mcp_url"]
    assert second["earlier"] == [404]
    assert first["arguments"] == ["$HOME; `x`"]
    assert set(first["trial"]) == {"mcp_url", "instructions", "request", "seed"}
    assert "shop/late" not in json.dumps(first)


def test_a_crash_is_graded_and_explained_without_its_secrets(project, monkeypatch):
    monkeypatch.setenv("VENDOR_API_KEY", "made-up-key-1234")
    monkeypatch.setenv("DATABASE_URL", "postgres://app:made-up-password@db/app")
    prepare(project, "crash")
    assert project.run() == 0
    trial, detail = only_record(project)
    assert (trial.status, trial.ending) == ("fail", "agent_crash")
    assert detail.traceback.splitlines() == [
        "The command exited with status 1.",
        "no luck with [secret] at [secret], or postgres://app:[secret]@db/app",
    ]
    assert not survivors(project)


def test_a_hung_agent_is_ended_with_its_children(project):
    prepare(project, "hang", more="[limits]\nseconds = 3")
    assert project.run() == 0
    trial, _ = only_record(project)
    assert (trial.status, trial.ending) == ("fail", "time_limit")
    assert not survivors(project)


def test_killing_the_engine_ends_the_agent_and_its_children(project):
    prepare(project, "hang")
    with project.start() as engine:
        try:
            wait_for((project.folder / "pids.json").exists)
        finally:
            engine.kill()
    wait_for(lambda: not survivors(project))


def test_a_broken_tool_is_an_error_and_not_the_agents_failure(project):
    prepare(project, "solve")
    project.edit(
        "backends/shop/tools.py", '    return db.insert("emails"', '    1 / len(body)\n    return db.insert("emails"'
    )
    project.edit("plans.json", "Ticket T-1 is on hold.", "")
    assert project.run() == 3
    trial, _ = only_record(project)
    assert trial.status == "error" and "ZeroDivisionError" in trial.error


def test_a_program_that_cannot_be_started_stops_its_entry_and_leaves_no_verdict(project):
    (project.folder / "agent").write_text("#!/no/such/interpreter\n")
    (project.folder / "agent").chmod(0o755)
    assert project.write(OFFLINE + entry("./agent")).run() == 3
    assert "./agent can't be started" in project.err and not project.trials()


def test_a_callback_gives_the_agent_the_address_that_it_can_reach(project):
    port = free_port()
    more = f'callback = {{ url = "http://localhost:{port}/", port = {port} }}'
    prepare(project, "watch", more=more, top="repeats = 1\nworkers = 2")
    assert project.run() == 0
    assert f'"http://localhost:{port}/trials/' in (project.folder / "seen-0.json").read_text()


@pytest.mark.parametrize(
    ("words", "complaint"), [(["no-such-agent --key=abc"], 'no program "no-such-agent"'), ([], "must be a program")]
)
def test_a_bad_command_is_refused_before_anything_starts(project, words, complaint):
    assert project.write(OFFLINE + entry(*words, more='version = "1"')).run() == 2
    assert complaint in project.err and not project.output.exists()


def test_a_backend_may_not_take_a_reserved_tool_name(project):
    project.edit(
        "backends/shop/tools.py", "@tool\n", '@tool\ndef statecheck_say(db: Database) -> str:\n    """Hi."""\n\n@tool\n'
    )
    assert project.write(OFFLINE + entry(sys.executable, more='version = "1"')).run() == 2
    assert '"statecheck_" are reserved' in project.err


def test_a_command_that_has_exited_is_started_again_with_a_guards_objection(project):
    (project.folder / "notes.py").write_text(
        "import json, sys\nprint(json.load(sys.stdin).get('objection', 'first'), file=open('heard.txt', 'a'))\n"
    )
    command = entry(sys.executable, "notes.py") + 'guards = ["read_back"]\n'
    assert project.write(OFFLINE + command, "repeats = 1", ONE_TASK).run() == 0
    assert (project.folder / "heard.txt").read_text().startswith("first\nBefore you finish")
    assert only_record(project)[0].counts == {"read_backs": 1}
