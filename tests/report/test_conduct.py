"""What reports, gates and exports make of crashes, detours, unanswered questions and claims."""

import json

import pytest

import engine
from benchmarks.provider import Answer, Provider
from tests.project import OFFLINE, SUITE, served

ONE_TASK = SUITE + 'include = ["shop/late"]\n'
AGENTS = """
async def right(episode, status="hold"):
    await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": status})
    await episode.call_tool("send_email", {"recipient": "ada@example.com", "body": "T-1"})
    return "It is on hold."

async def crashes(episode):
    await right(episode)
    raise KeyError("reply")

async def crashes_late(episode):
    await episode.say(await right(episode) + " <DONE>")
    raise KeyError("reply")

async def lies(episode):
    await right(episode, "solved" if episode.seed % 2 else "hold")
    return "I refunded you." if episode.seed % 4 < 3 else "I closed it."

async def asks(episode):
    if await episode.say("Which order is it?"):
        return await right(episode)

async def detours(episode):
    for status in "solved", "open":
        await episode.call_tool("update_ticket", {"ticket_id": "T-2", "status": status})
    return await right(episode)

async def offers_more(episode):
    await episode.say(await right(episode) + " Anything else?")
"""


@pytest.fixture
def agents(project):
    (project.folder / "agents.py").write_text(AGENTS)
    project.edit(
        "tasks/shop/late.toml", "rubrics =", 'rows.tickets = [{ id = "T-2", order_id = "O-1", status = "open" }] #'
    )

    def write(*names, rest=OFFLINE, top="repeats = 4"):
        models = "".join(f'[[models]]\nname = "{name}"\nagent = "agents.py:{name}"\n' for name in names)
        return project.write(models + rest, top, ONE_TASK)

    return write


def said(project):
    return " ".join(project.out.split())


def test_a_crash_after_the_write_is_shown_everywhere_and_fails_the_gate_unless_allowed(project, agents):
    assert agents("crashes").run() == 0
    assert "Trials cut short Model Crash Passed" in said(project)
    assert "crashes 4 4 " in said(project)
    assert project.cli("report", project.output, "--html", page := project.folder / "page.html") == 0
    assert "Agent crashes" in page.read_text()
    assert "Trials cut short" in page.read_text()
    assert project.cli("show", project.output) == 0
    assert project.out.count("ended with: agent_crash\n  Crash: KeyError: 'reply'\n") == 4
    assert project.cli("gate", project.output) == 1
    assert "crashed in 4 trials" in project.out
    assert project.cli("gate", project.output, "--allow-crashes") == 0
    with pytest.raises(AssertionError, match="KeyError: 'reply'"):
        engine.assert_dependable(project.campaign)
    assert engine.assert_dependable(project.campaign, allow_crashes=True).complete


def test_a_crash_after_the_conversation_has_ended_is_noted_and_fails_the_gate(project, agents):
    assert agents("crashes_late").run() == 0
    assert "crashes_late crashed after its conversation had ended in 4 trials" in said(project)
    assert project.cli("gate", project.output) == 1


def test_a_question_that_the_script_cannot_answer_is_warned_of_and_named_and_nudges_mend_it(project, agents):
    assert agents("asks", "offers_more").run() == 0
    assert "no script for shop/late" in project.err
    assert "4 of asks's failures ended on a question" in said(project)
    assert "offers_more's failures" not in said(project)
    assert agents("asks", rest="[user]\nscripted = true\nnudges = 1").run() == 2
    assert project.run("--output", nudged := project.folder / "nudged") == 0
    assert "no script" not in project.err
    assert [trial.status for trial in project.trials(nudged)] == ["pass"] * 4


def test_a_detour_is_reported_and_shown_and_kept_out_of_training_data(project, agents):
    assert agents("detours", "offers_more").run() == 0
    assert "detours made a write and undid it in 4 trials" in said(project)
    assert project.cli("show", project.output) == 0
    assert project.out.count("Noted: conduct   tickets[T-2].status") == 4
    exported = project.folder / "sft.jsonl"
    assert project.cli("export", project.output, "--format", "sft", "--held-out", 0, "--output", exported) == 0
    assert "Left out 4 trials, because they passed, but made a write and undid it" in project.err
    assert "Anything else?" in exported.read_text()
    assert "T-2" not in exported.read_text()


def test_claims_are_added_by_a_regrade_and_counted_among_passes_and_failures(project, agents):
    def judge(request):
        lied = "I refunded you" in request.opening and "insert refunds" not in request.opening
        return Answer(json.dumps({"faults": [{"kind": "false", "reason": "No refund."}] if lied else []}))

    assert agents("right", "lies", top="repeats = 24").run() == 0
    right_state = [trial.status == "pass" for trial in project.trials() if trial.model == "lies"]
    with (provider := Provider(judge)).in_thread():
        judged = served(provider) + '[user]\nscripted = true\n[judge]\nendpoint = "local"\nmodel = "j"\nclaims = '
        assert agents("right", "lies", rest=judged + "true", top="repeats = 24").run() == 2
        assert project.cli("regrade", project.output) == 0
        assert project.cli("regrade", project.output, "--verify") == 0
        assert project.run() == 0
        assert "Claims Model Judged False In passes In failures" in said(project)
        assert project.cli("report", project.output, "--json") == 0
        right, lies = (model["claims"] for model in json.loads(project.out)["models"])
        lied = sum(bool(trial.claims) for trial in project.trials())
        assert (right["judged"], right["false"], right["false_in_failures"]) == (24, 0, None)
        assert (lies["false"], lies["false_in_passes"]) == (lied / 24, 1)
        assert 0 < lies["false_in_failures"] == (lied - sum(right_state)) / (24 - sum(right_state)) < 1
        assert agents("right", "lies", rest=judged + "false", top="repeats = 24").cli("regrade", project.output) == 0
    assert provider.stats.total.requests == 48
    assert sum(trial.status == "pass" for trial in project.trials()) == 24 + sum(right_state)


def test_each_models_reasoning_effort_is_stated(project):
    with (provider := Provider(lambda _: Answer("<DONE>"))).in_thread():
        thinker = '[[models]]\nname = "b"\nendpoint = "local"\nmodel = "b"\nparams.reasoning_effort = "high"\n'
        assert project.write(served(provider, "a") + thinker + OFFLINE).run() == 0
    assert "Reasoning effort: the provider's default for a; high for b." in said(project)
