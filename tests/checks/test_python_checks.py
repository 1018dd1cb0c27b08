import pytest

from engine.records.run import Run
from tests.project import OFFLINE, SUITE

AGENT = """
async def act(episode):
    print(file=open(__file__ + ".ran", "a"))
    await episode.call_tool("send_email", {"recipient": "ada@example.com", "body": "T-1 is solved"})
    await episode.call_tool("update_ticket", {"ticket_id": "T-1", "status": "hold"})
    return "It is on hold, I guarantee."
"""
NO_EMAIL_FIRST = """
    tools = [call.tool for call in outcome.calls]
    if "send_email" in tools and "update_ticket" not in tools[: tools.index("send_email")]:
        return outcome.calls[tools.index("send_email")], "emailed too early"
"""


def write_check(project, body, more=""):
    (project.folder / "tasks/shop/_checks.py").write_text(f"def rule(outcome):{body}")
    (project.folder / "agent.py").write_text(AGENT)
    if "_checks.py" not in (project.folder / "tasks/shop/late.toml").read_text():
        project.edit("tasks/shop/late.toml", "reply =", f'checks = ["_checks.py:rule"]\n{more}\nreply =')
    agent = '[[models]]\nname = "a"\nagent = "agent.py:act"\n'
    return project.write(agent + OFFLINE, "repeats = 1", SUITE + 'include = ["shop/late"]\n')


def findings(project):
    return [str(finding) for finding in Run(project.output).detail(project.trials()[0]).findings]


@pytest.mark.parametrize(
    ("body", "finding"),
    [
        (NO_EMAIL_FIRST, "emailed too early (rule)   (call 1, send_email)"),
        ("\n    yield from ((m, 'promised') for m in outcome.messages if 'guarantee' in m.text)", "(message 1)"),
        ("\n    return [(e, 'lied') for e in outcome.effects if 'solved' in str(e.row)]", "emails[1]   lied (rule)"),
        ("\n    assert not outcome.after.query(\"select 1 from emails where body like '%solved'\"), 'lied'", "lied"),
        ("\n    return outcome.calls[0].tool == 'get_order'", "did not hold"),
        ("\n    yield from ()\n    return outcome.calls[0].tool == 'get_order'", "did not hold"),
    ],
)
def test_a_check_fails_a_trial_and_names_what_was_at_fault(project, body, finding):
    assert write_check(project, body).run() == 0
    (found,) = findings(project)
    assert finding in found


def test_a_check_sees_both_states_and_cannot_change_them(project):
    body = """
    assert outcome.before.get("tickets", "T-1")["status"] == "open"
    assert outcome.after.get("tickets", "T-1")["status"] == "hold"
    outcome.before.update("tickets", "T-1", status="solved")
"""
    assert write_check(project, body).run() == 0
    assert [trial.status for trial in project.trials()] == ["pass"]


@pytest.mark.parametrize("bug", ["outcome.calls[2]", "len(outcome.calls) > 2 or __import__('pytest').fail()"])
def test_a_bug_in_a_check_is_an_error_that_is_graded_later_without_running_the_agent_again(project, bug):
    assert write_check(project, f"\n    {bug}").run() == 3
    assert "the check rule raised" in project.err
    assert project.run() == 3
    assert [(trial.status, trial.attempt) for trial in project.trials()] == [("error", 1)]
    assert write_check(project, NO_EMAIL_FIRST).cli("regrade", project.output) == 0
    assert [(trial.status, trial.flags) for trial in project.trials()] == [("fail", ("unjudged",))]
    assert (project.folder / "agent.py.ran").read_text() == "\n"


PROMISES = "\n    return not any('guarantee' in message.text for message in outcome.messages)"


@pytest.mark.parametrize(
    ("body", "more", "complaint"),
    [
        (NO_EMAIL_FIRST, "", "1 of 1 tasks are valid"),
        (PROMISES, "", "nothing was found that fails the check _checks.py:rule"),
        (PROMISES, 'counterexamples = [["I guarantee it."]]', "1 of 1 tasks are valid"),
        (PROMISES, 'counterexamples = [["I hope so."]]', "nothing was found that fails the check"),
        ("\n    outcome.calls[0]", "", "the check rule raised IndexError"),
    ],
)
def test_validate_proves_that_a_check_can_fail(project, body, more, complaint):
    write_check(project, body, more).cli("validate", project.campaign)
    assert complaint in project.out


def test_a_check_that_is_made_by_a_function_from_another_file_is_pinned_by_its_own_file(project):
    write_check(project, " pass")
    folder = project.folder / "tasks/shop"
    (folder / "_lib.py").write_text("def at_most(n):\n    return lambda outcome: len(outcome.calls) <= n\n")
    (folder / "_checks.py").write_text("from ._lib import at_most\nrule = at_most(3)\n")
    assert project.run() == 0
    project.edit("tasks/shop/_checks.py", "(3)", "(1)")
    assert project.cli("regrade", project.output) == 0
    assert "pass -> fail" in project.out
