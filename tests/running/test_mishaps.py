"""Whatever goes wrong, a run ends with a clear line and the right status, and keeps what was paid for."""

import errno
import os
import shutil
import signal
import threading

import anyio
import pytest

from benchmarks.provider import Provider, judge, reference, user
from engine.errors import InputError
from engine.records import log
from engine.records.run import Run
from engine.running.loop import run_loop
from tests.project import OFFLINE, TASKS, served, simulated, wait_for

SLOW = simulated("a", '{ profile = "flaky", latency = 0.02 }')
AGENT = '[[models]]\nname = "x"\nagent = "agent.py:act"\n' + OFFLINE
LOOKUP = '    return db.get("orders", order_id) |'


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


def test_a_worker_that_exits_with_status_0_is_lost_like_any_other(project):
    (project.folder / "agent.py").write_text("import os\nasync def act(episode):\n    os._exit(0)\n")
    process = project.write(AGENT, "workers = 2").start()
    try:
        err = process.communicate(timeout=120)[1]
    finally:
        process.kill()
    assert process.returncode == 3
    assert "x is stopped: 3 trials in a row ended in an error: its worker ended of its own accord" in err
    assert "Traceback" not in err


def test_workers_that_die_as_they_start_halt_the_run(project):
    leave = "import os, sys\nif sys.argv[0].endswith('child.py'):\n    os._exit(7)\n"
    (project.folder / "agent.py").write_text(f"{leave}async def act(episode):\n    pass\n")
    assert project.write(AGENT, "workers = 2").run() == 3
    assert "3 workers in a row died before finishing a trial. The last one exited with status 7." in project.err


CRASH = """
import os, resource, signal

async def act(episode):
    if "late" in episode.request:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        os.kill(os.getpid(), signal.SIGSEGV)
"""


def test_a_trial_that_crashes_its_worker_is_named_and_the_others_are_finished(project):
    (project.folder / "agent.py").write_text(CRASH)
    process = project.write(AGENT, "repeats = 1\nworkers = 2").start()
    err = process.communicate(timeout=120)[1]
    assert process.returncode == 3
    assert "shop/late   x #0 is left for the next resume, because its worker was killed by signal 11" in err
    assert sorted(trial.task for trial in project.trials()) == sorted(TASKS[:2])


def test_code_that_crashes_the_only_process_is_named(project):
    (project.folder / "agent.py").write_text(CRASH)
    err = project.write(AGENT, "repeats = 1\nworkers = 1").start().communicate(timeout=120)[1]
    assert 'agent.py", line 7 in act' in err


@pytest.mark.parametrize("mishap", ["SystemExit(0)", "__import__('asyncio').CancelledError()"])
def test_a_tool_that_exits_or_is_cancelled_costs_only_its_trial(project, mishap):
    project.edit("backends/shop/tools.py", LOOKUP, f"    if order_id == 'odd':\n        raise {mishap}\n{LOOKUP}")
    (project.folder / "agent.py").write_text(
        "async def act(episode):\n"
        "    await episode.call_tool('get_order', {'order_id': 'odd' if 'late' in episode.request else 'O-1'})\n"
    )
    process = project.write(AGENT).start()
    err = process.communicate()[1]
    assert (process.returncode, "Traceback" in err) == (3, False)
    assert sorted(trial.status for trial in project.trials()) == ["error"] * 2 + ["fail"] * 4


@pytest.mark.parametrize("mishap", ["SystemExit(0)", "BaseException('odd')"])
def test_a_task_of_an_agent_that_exits_is_a_crash_of_that_trial_alone(project, mishap):
    (project.folder / "agent.py").write_text(
        f"import asyncio\nasync def leave():\n    raise {mishap}\nasync def act(episode):\n"
        "    if 'late' in episode.request:\n        await asyncio.create_task(leave())\n"
    )
    assert project.write(AGENT).run() == 0
    assert sorted(trial.ending for trial in project.trials()) == ["agent_crash"] * 2 + ["done"] * 4


def test_a_tool_that_exits_in_a_reference_solution_is_bad_input(project):
    project.edit("backends/shop/tools.py", LOOKUP, f"    raise SystemExit(0)\n{LOOKUP}")
    process = project.start()
    assert "SystemExit" in process.communicate()[1]
    assert process.returncode == 2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("arrived broken", r"arrived \ud83d"),
        ("I have refunded", r"\ud83d"),
        ("name=name", r"name=name + '\ud83d'"),
        ('tags=["refund"]', r'tags=["\ud83d"]'),
        ('tags=["refund"]', r'script=["\ud83d"]'),
        ('tags=["refund"]', r'must_not_say=["\ud83d"]'),
    ],
)
def test_half_a_character_in_a_task_is_refused_before_anything_is_spent(project, old, new):
    project.edit("tasks/shop/damaged.py", old, new)
    assert project.run() == 2
    assert "damaged.py" in project.err


def test_a_run_whose_folder_vanishes_stops_spending(project):
    process = project.write(SLOW, "repeats = 400\nconcurrency = 4\nworkers = 1").start()
    wait_for(project.trials)
    shutil.rmtree(project.output)
    err = process.communicate()[1]
    assert (process.returncode, "can't be written to" in err, "Ran 1,200" in err) == (3, True, False)
    assert not project.output.exists()


def test_a_run_goes_on_when_nobody_reads_its_progress(project):
    process = project.start()
    process.stderr.close()
    with process.stdout:
        process.stdout.read()
    assert (process.wait(), len(project.trials())) == (0, 6)


def test_an_output_that_cannot_be_used_is_bad_input(project, monkeypatch):
    for output in project.folder / ("x" * 300), project.campaign, project.campaign / "run":
        assert project.run("--output", output) == 2
    monkeypatch.setattr(os, "write", full_disk)
    assert project.run() == 2
    assert "No space left" in project.err


def test_records_that_cannot_be_read_are_named_and_not_run_again(project):
    assert project.run() == 0
    for kind in "details", "trials":
        (path,) = (project.output / kind).iterdir()
        path.unlink()
        path.mkdir()  # which even root can't read as a file
        assert project.run() == 2
        assert f"{path} can't be read" in project.err


@pytest.mark.parametrize("error", [InputError("no such port"), KeyboardInterrupt()])
def test_what_the_user_must_hear_is_not_left_inside_an_exception_group(error):
    async def fail():
        async with anyio.create_task_group(), anyio.create_task_group():
            raise error

    with pytest.raises(type(error)):
        run_loop(fail)


def test_an_interrupt_during_start_up_exits_130_and_the_run_can_start_later(project):
    mark = project.folder / "reached"
    slow = f"    if not os.path.exists({str(mark)!r}):\n        os.mkdir({str(mark)!r})\n        time.sleep(1)\n"
    project.edit("backends/shop/tools.py", LOOKUP, f"    import os, time\n{slow}{LOOKUP}")
    process = project.start()
    wait_for(mark.exists)
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, project.trials()) == (130, [])
    assert project.run() == 0


@pytest.mark.parametrize("role", ["u", "j"])
def test_a_stopped_user_or_judge_is_named_and_is_never_the_agents_failure(project, role):
    roles = '[user]\nendpoint = "local"\nmodel = "u"\n[judge]\nendpoint = "local"\nmodel = "j"\n'
    (project.folder / "agent.py").write_text(
        "async def act(episode):\n"
        "    await episode.say('Who is it?')\n"
        "    await episode.call_tool('update_ticket', {'ticket_id': 'T-1', 'status': 'hold'})\n"
        "    await episode.call_tool('send_email', {'recipient': 'ada@example.com', 'body': 'T-1'})\n"
    )
    with (provider := Provider({"m": reference([]), "u": user, "j": judge}, trouble={role: "no_credit"})).in_thread():
        body = served(provider) + AGENT.replace(OFFLINE, roles)
        assert project.write(body, suite='[[suites]]\npath = "."\ninclude = ["*/late"]\n').run() == 3
        assert f'"{role}" at endpoint "local"' in project.err
        assert {trial.status for trial in project.trials()} <= {"error"}
        provider.settings.trouble.clear()
        assert project.run() == 0
    assert [(trial.status, trial.attempt) for trial in project.trials()] == [("pass", 1)] * 2


def test_a_finished_trial_is_on_disk_at_once_and_is_synced_off_the_loop_within_a_second(project, monkeypatch):
    assert project.run() == 0
    run, synced = Run(project.output), {}
    trial = next(run.trials())
    monkeypatch.setattr(os, "fsync", lambda file: synced.setdefault(os.fstat(file).st_ino, threading.current_thread()))
    with log.Log(project.output, "later") as writer:
        writer.trial(trial, run.detail(trial))
        assert len(project.history()) == 7
        slim, full = ((project.output / kind / "later.jsonl").stat().st_ino for kind in ("trials", "details"))
        wait_for(lambda: slim in synced)
        assert list(synced).index(full) < list(synced).index(slim)
        assert threading.current_thread() not in synced.values()
    assert log.SYNC_SECONDS < 1


def test_a_long_conversation_stores_each_message_once(project):
    (project.folder / "agent.py").write_text(
        "async def act(episode):\n"
        "    for n in range(20):\n"
        "        await episode.call_tool('get_order', {'order_id': 'O-1', 'first': 'needle'} if not n else {})\n"
    )
    assert project.write(AGENT).run() == 0
    assert sum(path.read_text().count("needle") for path in project.output.rglob("*.jsonl")) == 6


def test_an_agent_that_changes_directory_does_not_lose_the_run(project, monkeypatch):
    (project.folder / "agent.py").write_text(
        f"import os\nasync def act(_):\n    os.chdir({str(project.folder.parent)!r})\n"
    )
    monkeypatch.chdir(project.write(AGENT).folder)
    assert (project.cli("campaign.toml"), len(project.trials())) == (0, 6)
