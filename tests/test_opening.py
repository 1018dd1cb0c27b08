import subprocess
import sys

import anyio
import pytest

import engine
from benchmarks.provider import Answer, Provider
from engine.serve.local import close_servers
from tests.project import OFFLINE, served

HOLD = "update_ticket", {"ticket_id": "T-1", "status": "hold"}
EMAIL = "send_email", {"recipient": "ada@example.com", "body": "T-1 is on hold."}
JUDGED = '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = "j"\nprice = { input = 1000, output = 1000 }'


@pytest.fixture(autouse=True)
def _offline(project):
    project.write(OFFLINE)
    yield
    close_servers()


def solve(project):
    with engine.open(project.campaign, "shop/late") as episode:
        episode.call_tool(*HOLD)
        episode.call_tool(*EMAIL)
        episode.say("It is on hold. <DONE>")
        return episode.finish(), episode.explanation


@pytest.mark.anyio
async def test_episodes_that_are_open_together_each_get_the_reward_of_their_own_clone(project):
    async with (
        engine.open(project.campaign, "shop/late") as careful,
        engine.open(str(project.campaign), "shop/late") as careless,
    ):
        assert isinstance(careful, engine.Episode)
        assert careful.request.startswith("My order O-1 is late.")
        for episode in careful, careless:
            assert not (await episode.call_tool(*EMAIL)).error
        await careful.call_tool(*HOLD)
        assert await careful.say("It is on hold. <DONE>") is None
        assert (careful.over, careless.over) == (True, False)
        assert (await careful.finish(), await careless.finish()) == (1, 0)
    assert 'was not changed, must be "hold"' in careless.explanation
    assert not project.output.parent.exists()


def test_the_blocking_form_calls_speaks_and_finishes_as_the_async_one_does(project):
    project.edit("tasks/shop/late.toml", "reply =", 'script = ["Yes, please."]\nreply =')
    with engine.open(project.campaign, "shop/late") as episode:
        assert "send_email" in [tool.name for tool in episode.tools]
        assert episode.say("Shall I chase it?") == "Yes, please."
        episode.call_tool(*HOLD)
        episode.call_tool(*EMAIL, key="once")
        episode.call_tool(*EMAIL, key="once")
        episode.report_usage(input=10, usd=0.1)
        assert episode.finish() == 1
        assert episode.over
        assert episode.call_tool(*EMAIL).error
        assert episode.finish() == 1


def test_a_bug_in_a_tool_gives_no_reward_and_spares_the_next_episode(project):
    project.edit("backends/shop/tools.py", 'return db.get("orders", order_id) |', "return 1 / 0 or")
    with engine.open(project.campaign, "shop/late") as episode:
        assert episode.call_tool("get_order", {"order_id": "O-1"}).error
        assert episode.over
        assert episode.finish() is None
        assert "ZeroDivisionError" in episode.explanation
    assert solve(project)[0] == 1


def test_the_judge_has_its_part_in_the_reward_and_is_not_paid_for_an_episode_that_was_left(project):
    answers = ["yes"]
    with (provider := Provider(lambda _: Answer(answers[0]))).in_thread():
        project.write(served(provider) + JUDGED)
        with engine.open(project.campaign, "shop/late") as episode:
            episode.call_tool(*HOLD)
            episode.call_tool(*EMAIL)
        assert (episode.finish(), provider.stats.total.requests) == (None, 0)
        for answers[0], reward in ("yes", 1), ("no", 0), ("maybe", None):
            assert solve(project)[0] == reward


def test_the_budget_holds_over_all_of_a_campaigns_episodes(project):
    with (provider := Provider(lambda _: Answer("yes"))).in_thread():
        project.write(served(provider) + JUDGED, "budget_usd = 2")
        with pytest.raises(engine.InputError, match="budget_usd = 2"):
            for _ in range(100):
                solve(project)
    assert provider.stats.total.requests > 1


def test_rubrics_with_no_judge_are_warned_of(project):
    project.write("")
    with pytest.warns(UserWarning, match="rubrics have no part in rewards"):
        assert solve(project)[0] == 1


@pytest.mark.anyio
async def test_an_episode_gives_up_its_place_however_it_is_left(project):
    project.write(OFFLINE, "concurrency = 1")
    with pytest.raises(KeyError):  # as it is, and in no exception group
        async with engine.open(project.campaign, "shop/late"):
            with pytest.raises(engine.InputError, match="All 1 episodes are in use"):
                async with engine.open(project.campaign, "shop/late"):
                    pass
            raise KeyError
    for step in range(40):  # cancelled before, while and after it opens
        with anyio.move_on_after(step / 10_000):
            async with engine.open(project.campaign, "shop/late"):
                await anyio.sleep_forever()
    assert solve(project)[0] == 1


def test_an_unknown_task_and_one_for_evaluation_only_are_refused(project):
    with pytest.raises(engine.InputError, match='Did you mean "shop/late"'), engine.open(project.campaign, "shop/lat"):
        pass
    (project.folder / "exam.py").write_text(
        "from engine.suites.folder import load as load_folder\n"
        "def load(settings, folder, where):\n"
        "    suite = load_folder(settings, folder, where)\n"
        "    suite.evaluation_only = True\n"
        "    return suite\n"
    )
    project.write(OFFLINE, suite='[[suites]]\nkind = "exam.py:load"\npath = "."\n')
    with pytest.raises(engine.InputError, match="for evaluation only"):
        solve(project)


def test_a_script_that_leaves_an_episode_open_still_exits(project):
    script = "import engine, sys; print(engine.open(sys.argv[1], 'shop/late').__enter__().request)"
    result = subprocess.run(
        [sys.executable, "-c", script, project.campaign], capture_output=True, text=True, timeout=60
    )
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.startswith("My order")


def test_the_callers_own_mistake_is_raised_and_is_no_reward_of_zero(project):
    opening = engine.open(project.campaign, "shop/late")
    with opening as episode:
        for name, arguments in (None, {}), ("get_order", ["O-1"]), ("get_order", {"order_id": object()}):
            with pytest.raises(TypeError):
                episode.call_tool(name, arguments)
        with pytest.raises(TypeError, match="must be text"):
            episode.say(None)
        with pytest.raises(engine.InputError, match="once for each episode"), opening:
            pass
        episode.call_tool(*HOLD)
        episode.call_tool(*EMAIL)
        assert episode.finish() == 1


FORKING = """
import engine, os, signal, sys
os.register_at_fork(after_in_child=lambda: signal.alarm(30))
with engine.open(sys.argv[1], "shop/late"):
    pass
if os.fork():
    sys.exit(os.wait()[1] != 0)
with engine.open(sys.argv[1], "shop/late") as episode:
    print(episode.finish())
"""


def test_a_forked_child_such_as_a_data_loader_opens_episodes_of_its_own(project):
    result = subprocess.run([sys.executable, "-c", FORKING, project.campaign], capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (0, "0.0\n")
