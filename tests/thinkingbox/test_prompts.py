import sys

import pytest

from engine.errors import InputError
from engine.records.transcript import Message
from engine.suites.task import Task
from engine.suites.thinkingbox.prompts import FrameworkPrompts, OwnPrompts
from engine.suites.thinkingbox.suite import load_checkout
from tests.thinkingbox.reference import checkout, framework

TASK = Task(name="t", request="Hello", facts="Your order is {A-1}. <DONE>")
TALK = [
    Message("user", "Hello"),
    Message("assistant", "Early words"),
    Message("user", "Hm"),
    Message("assistant", "a<b"),
]


def test_our_judge_sees_only_the_last_answer_and_our_user_cannot_end():
    prompts = OwnPrompts()
    _, question = prompts.ask_judge("Polite?", TALK)
    assert "a&lt;b" in question and "Early words" not in question and not prompts.user_may_end


def test_upstreams_user_gets_the_facts_and_the_transcript_escaped():
    prompts = FrameworkPrompts(framework())
    prompt, question = prompts.ask_user(TASK, TALK)
    assert prompt.system[0] in (framework() / "thinkingbox/common/user_simulated_answer.py").read_text("utf-8")
    assert "User: Hello\n\nAssistant: Early words\n\nUser: Hm\n\nAssistant: a<b\n" in question
    assert "{A-1}" in question and question.count("a<b") == 2 and "<DONE>" not in question + prompt.system[0]
    assert prompts.read_user(' User: "Yes, please." ') == "Yes, please."
    assert "thinkingbox" not in sys.modules


def test_upstreams_judge_sees_the_last_answer_and_anything_but_yes_is_no():
    prompts = FrameworkPrompts(framework())
    _, question = prompts.ask_judge("Polite?", TALK)
    assert "a&lt;b" in question and "Early words" not in question and question.endswith("Polite?")
    answers = {"Yes.": True, "No, or rather: YES": True, "No": False, "yes!": False, "Maybe": False, "": False}
    assert {text: prompts.read_judge(text)[0] for text in answers} == answers


def test_upstreams_prompts_remove_one_deviation_and_change_the_pins(suite):
    faithful = load_checkout(checkout(), framework=framework())
    [removed] = set(suite.notes) - set(faithful.notes)
    assert "`framework`" in removed
    assert faithful.cases[0].pin().world != suite.cases[0].pin().world


@pytest.mark.parametrize(
    ("source", "complaint"),
    [(None, "not a checkout"), ("def (", "not valid Python"), ("import absent", "does not define SYSTEM_PROMPT")],
)
def test_a_wrong_framework_is_refused(tmp_path, source, complaint):
    if source:
        (tmp_path / "thinkingbox/common").mkdir(parents=True)
        (tmp_path / "thinkingbox/common/user_simulated_answer.py").write_text(source)
    with pytest.raises(InputError, match=complaint):
        FrameworkPrompts(tmp_path)
