import os
import resource
import signal

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.provider import Problem, Provider
from engine.records.run import Run
from engine.running import progress
from engine.running.budget import Budget
from engine.running.jobs import JobResult
from engine.running.queue import TrialQueue
from engine.running.trials import TrialBacklog
from tests.project import OFFLINE, served, simulated, wait_for

MIX = simulated("a", '"flaky"') + simulated("b", '"balanced"', 'guards = ["retry"]') + "[faults]\ntransient = 0.1\n"
SLOW = simulated("a", '{ profile = "flaky", latency = 0.05 }')
PRICED = "price = { input = 100, output = 100 }"


@settings(max_examples=8)
@given(concurrency=st.integers(2, 60), seed=st.integers(0, 3))
def test_simulated_verdicts_do_not_depend_on_concurrency(project, concurrency, seed):
    verdicts = []
    for limit in 1, concurrency:
        output = project.folder / f"{seed}-{limit}"
        assert project.write(MIX, f"repeats = 8\nseed = {seed}\nconcurrency = {limit}").run("--output", output) == 0
        verdicts.append(project.verdicts(output))
    assert verdicts[0] == verdicts[1]
    assert {status for status, *_ in verdicts[0].values()} == {"pass", "fail"}


def test_verdicts_do_not_depend_on_the_workers_and_a_run_resumes_with_another_number(project):
    assert project.write(MIX, "repeats = 40\nworkers = 1").run("--output", project.folder / "one") == 0
    assert project.write(MIX, "repeats = 10\nworkers = 1").run() == 0
    assert project.write(MIX, "repeats = 40\nworkers = 2\nconcurrency = 8").run() == 0
    assert project.verdicts() == project.verdicts(project.folder / "one")


def test_a_worker_that_dies_is_replaced_and_no_finished_trial_runs_again(project):
    process = project.write(SLOW, "repeats = 40\nworkers = 2\nconcurrency = 8").start()
    wait_for(lambda: len(list(project.output.glob("trials/*"))) == 2)
    psutil.Process(process.pid).children()[0].kill()
    err = process.communicate()[1]
    assert (process.returncode, "killed by signal 9" in err) == (0, True)
    assert len(project.trials()) == len(project.history()) == 120


def test_a_tool_that_kills_every_worker_stops_the_run(project):
    (project.folder / "agent.py").write_text("import os\nasync def die(episode):\n    os._exit(7)\n")
    assert project.write('[[models]]\nname = "x"\nagent = "agent.py:die"\n' + OFFLINE, "workers = 2").run() == 3
    assert "exited with status 7" in project.err


def test_no_worker_outlives_its_parent(project):
    process = project.write(SLOW, "repeats = 2000\nworkers = 2\nconcurrency = 8").start()
    wait_for(project.trials)
    workers = psutil.Process(process.pid).children()
    process.kill()
    process.communicate()  # returns only when the workers, who share its pipes, are gone
    assert len(workers) == 2
    wait_for(lambda: not any(w.is_running() and w.status() != psutil.STATUS_ZOMBIE for w in workers))


@pytest.mark.parametrize(("how", "workers"), [(signal.SIGINT, 1), (signal.SIGTERM, 2)])
def test_an_interrupt_lets_the_trials_under_way_finish(project, provider, how, workers):
    provider.settings.delay = 0.1
    project.write(served(provider, "m") + OFFLINE, f"repeats = 500\nconcurrency = 6\nworkers = {workers}")
    process = project.start(start_new_session=True)
    wait_for(lambda: len(project.trials()) > 2)
    os.killpg(process.pid, how)
    process.communicate()
    assert process.returncode == 130
    assert provider.stats.total.requests == 4 * len(project.trials()) < 4 * 1500


def test_a_second_interrupt_stops_at_once(project, provider):
    provider.settings.trouble["*"] = "stall"
    process = project.write(served(provider, "m") + OFFLINE).start()
    wait_for(lambda: provider.stats.total.requests)
    process.send_signal(signal.SIGINT)
    while "Interrupt again" not in process.stderr.readline():
        assert process.poll() is None
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.communicate()[1]
    assert (process.returncode, project.trials()) == (130, [])


def test_a_model_without_credit_is_stopped_in_one_line_and_the_others_finish(project, provider):
    provider.settings.trouble["broke"] = "no_credit"
    assert project.write(served(provider, "broke", "fine") + OFFLINE, "repeats = 10").run() == 3
    assert project.err.count("broke is stopped") == 1
    assert provider.stats.models["broke"].requests == 1  # the pilot, and no fan-out
    assert [(trial.model, trial.status) for trial in project.trials()] == [("fine", "pass")] * 30
    provider.settings.trouble.clear()
    assert project.run() == 0


def test_a_model_whose_every_call_is_rejected_does_not_burn_through_its_trials(project):
    def reject(request):
        raise Problem("invalid", "Unsupported parameter.")

    with (provider := Provider(reject)).in_thread():
        assert project.write(served(provider, "m") + OFFLINE, "repeats = 50").run() == 3
    assert len(project.trials()) == 3
    assert "Unsupported parameter" in project.err


@pytest.mark.parametrize("workers", [1, 2])
def test_the_budget_allows_for_trials_in_flight_and_holds_across_resumes(project, provider, workers):
    def spent():
        return Run(project.output).spend()["m", "agent"].spend.usd

    body, top = served(provider, "m", more=PRICED) + OFFLINE, f"repeats = 30\nworkers = {workers}\nbudget_usd = "
    for _ in range(2):
        assert project.write(body, top + "5").run() == 3
        assert "budget_usd = 5" in project.err
        assert 4 < spent() <= 5
    assert provider.stats.total.requests == 4 * len(project.trials())  # nothing was abandoned
    assert project.write(body, top + "500").run() == 0


def test_a_reply_that_is_cut_off_leaves_the_trials_cost_known_and_is_noted_apart(project, provider):
    provider.settings.upcoming += ["cut"]
    assert project.write(served(provider, "m", more=PRICED, endpoint="stream = true") + OFFLINE).run() == 0
    assert all(trial.agent.usd for trial in project.trials())
    assert "abandoned calls reported no usage: 1." in " ".join(project.out.split())


def test_concurrency_is_lowered_to_fit_the_open_file_limit(project, provider):
    provider.settings.delay = 0.05
    project.write(served(provider, "m") + OFFLINE, "repeats = 60\nconcurrency = 500")
    process = project.start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (50, 100)))
    assert "Lowering concurrency to 50" in process.communicate()[1]
    assert (process.returncode, provider.stats.total.peak <= 50) == (0, True)


def test_a_tasks_repeats_can_stop_at_its_first_failure(project):
    assert project.write(simulated("a", '"flaky"'), "repeats = 30\nstop_at_first_failure = true").run() == 0
    for task in {trial.task for trial in project.trials()}:
        statuses = [t.status for t in sorted(project.trials(), key=lambda t: t.repeat) if t.task == task]
        assert statuses == ["pass"] * (len(statuses) - 1) + ["fail"]
    assert project.run() == 0
    assert "Nothing left" in project.err


def test_trials_are_admitted_lazily_and_a_stalled_model_holds_only_its_part():
    backlogs = [TrialBacklog(name, {f"t{n}": 0.0 for n in range(500)}, 10_000, print) for name in ("stalled", "b", "c")]
    queue = TrialQueue(backlogs, 30, Budget(None), {})
    for _ in range(50):
        for job in list(queue.admit(30)):
            if job.model != "stalled":
                queue.finish(JobResult(job.slot, "pass"))
    assert [(backlog.in_flight, backlog.graded) for backlog in backlogs] == [(10, 0), (0, 500), (0, 500)]


def test_the_live_table_loses_no_name_or_figure_at_80_columns(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    figures = ("10,139/10,140", "100%", "1,000", "2,000", "$10,000.00", "99 min")
    with progress._table() as draw:
        draw([("[red]a-long-name-that-differs-only-at-the-end-Ω", *figures)], "")
    shown = capsys.readouterr().err
    assert all(part in shown for part in ("[red]", "Ω", *figures))
