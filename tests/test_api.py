import asyncio
import builtins
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest

import engine
from tests.project import OFFLINE


async def careful(episode):
    await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": "hold"})
    await episode.call_tool("send_email", {"recipient": "ada@example.com", "body": "T-1 is on hold."})
    episode.report_usage(input=10, output=5, usd=0.5)
    return "It is on hold."


async def careless(episode):
    await careful(episode)
    await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": "solved"})


def test_every_exported_name_exists():
    assert all(getattr(engine, name) for name in engine.__all__)


def test_importing_every_name_hides_no_builtin():
    assert set(engine.__all__).isdisjoint(dir(builtins))


def test_a_script_runs_a_campaign_and_gets_its_report(project):
    report = engine.run(project.campaign)
    assert isinstance(report, engine.Report)
    assert (report.complete, report.models[0].passed) == (True, 6)


@pytest.mark.anyio
async def test_both_forms_work_inside_a_running_loop(project):
    project.write(OFFLINE)
    (model,) = (await engine.run_async(project.campaign, agents={"mine": careful})).models
    assert (model.name, model.passed, model.failed, model.cost_usd) == ("mine", 2, 4, 3.0)
    assert engine.run(project.campaign, agents={"mine": careful}, fresh=True).models[0].passed == 2


def test_runs_that_overlap_have_threads_without_limit_and_leave_the_callers_loop_as_it_was(project):
    async def program():
        limiter, limits_met = anyio.to_thread.current_default_thread_limiter(), set()
        limiter.total_tokens = 7
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(1, "callers"))
        second_began = asyncio.Event()

        async def first(episode):
            await second_began.wait()

        async def second(episode):
            second_began.set()
            await asyncio.wait([first_run])
            limits_met.add(limiter.total_tokens)

        first_run = asyncio.create_task(engine.run_async(project.campaign, agents={"first": first}))
        await engine.run_async(project.campaign, agents={"second": second}, output=project.folder / "second")
        return limits_met, limiter.total_tokens, (await asyncio.to_thread(threading.current_thread)).name

    project.write(OFFLINE)
    handlers = {number: signal.getsignal(number) for number in signal.Signals}
    assert asyncio.run(program()) == ({float("inf")}, 7, "callers_0")
    assert {number: signal.getsignal(number) for number in signal.Signals} == handlers


def test_a_run_leaves_the_callers_alarm_set(project):
    handler, timer = signal.signal(signal.SIGALRM, signal.SIG_DFL), signal.setitimer(signal.ITIMER_REAL, 600)
    try:
        engine.run(project.campaign)
        assert signal.getitimer(signal.ITIMER_REAL)[0] > 0
    finally:
        signal.signal(signal.SIGALRM, handler)
        signal.setitimer(signal.ITIMER_REAL, *timer)


def test_the_pytest_helper_passes_twenty_of_twenty_or_fails_with_the_findings(project):
    project.write(OFFLINE, "repeats = 20")
    assert engine.assert_dependable(project.campaign, "shop/late", agent=careful).models[0].passed == 20
    with pytest.raises(AssertionError, match=r'(?s)0 of 3 trials passed.*is "solved", must be "hold"'):
        engine.assert_dependable(project.campaign, "shop/late", agent=careless, repeats=3)
    assert not project.output.exists()


def test_a_changed_agent_never_resumes_an_old_run_unless_its_version_vouches_for_it(project):
    (project.folder / "agent.py").write_text("from .words import LAST\nasync def act(episode):\n    return LAST\n")
    entry = '[[models]]\nname = "a"\nagent = "agent.py:act"\n'
    for version, outcome in ("", 2), ('version = "1"\n', 0):
        (project.folder / "words.py").write_text("LAST = 'Hello'")
        assert project.write(entry + version + OFFLINE).run("--fresh") == 0
        project.edit("words.py", "Hello", "Howdy")
        assert project.run() == outcome
    assert project.write(entry + 'version = "2"\n' + OFFLINE).run() == 2


def test_a_crash_or_a_hang_is_graded_an_outage_is_an_error_and_unreported_cost_is_unknown(project):
    async def crash(episode):
        raise KeyError("oops")

    async def hang(episode):
        await anyio.sleep_forever()

    async def outage(episode):
        raise engine.ProviderError("the provider is down")

    project.write(OFFLINE + "[limits]\nseconds = 0.2", "repeats = 1")
    report = engine.run(project.campaign, agents={agent.__name__: agent for agent in (crash, hang, outage)})
    outcomes = {(trial.model, trial.status, trial.ending) for trial in project.trials()}
    assert outcomes == {("crash", "fail", "agent_crash"), ("hang", "fail", "time_limit"), ("outage", "error", "error")}
    assert (report.complete, report.models[0].cost_usd) == (False, None)


def test_an_interrupt_stops_a_run_that_was_started_inside_a_running_loop(project):
    begun = []

    async def interrupting(episode):
        if not begun:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGUSR1)
        begun.append(episode)
        await anyio.sleep(0.5)

    async def cell():
        with pytest.raises(KeyboardInterrupt):
            engine.run(project.campaign, agents={"mine": interrupting})

    project.write(OFFLINE)
    former = signal.signal(signal.SIGUSR1, signal.default_int_handler)  # as a notebook's stop button does
    try:
        anyio.run(cell)
    finally:
        signal.signal(signal.SIGUSR1, former)
    assert len(begun) < 6


def test_an_agent_that_exits_or_awaits_a_cancelled_task_has_crashed_and_takes_no_other_trial_along(project):
    async def exits(episode):
        raise SystemExit(0)

    async def cancelled(episode):
        (future := asyncio.Future()).cancel()
        await future

    project.write(OFFLINE)
    assert engine.run(project.campaign, agents={"exits": exits, "cancelled": cancelled}).complete
    assert [trial.ending for trial in project.trials()] == ["agent_crash"] * 12
