"""What a trial's record keeps for its reader alone: reasoning, tokens and times."""

import json
import shutil
from pathlib import Path

import pytest

from benchmarks.provider import Answer, Problem, Provider, reference, user
from engine.records.run import Run
from engine.records.transcript import Message, ModelCall, ReplyUsage, ToolCall
from engine.records.trial import FORMAT, Detail
from engine.report.trial_text import transcript_lines
from tests.project import OFFLINE, served, simulated

LATE = '[[suites]]\npath = "."\ninclude = ["*/late"]\n'
ROLES = '[user]\nendpoint = "local"\nmodel = "u"\n[judge]\nendpoint = "local"\nmodel = "j"\n'
KEY = "the-real-key-0123456789"


def only_trial(project):
    (trial,) = project.trials()
    return trial, Run(project.output).detail(trial)


def test_reasoning_is_shown_and_regraded_but_reaches_no_other_model_and_no_export(project, monkeypatch):
    monkeypatch.setenv("LOCAL_KEY", KEY)
    (project.folder / "own.md").write_text("Be very brief.")
    solve, asked = reference(project.listing()), []

    def agent(request):
        answer = solve(request) if asked else Answer("Which address?")
        asked.append(request)
        return Answer(f"<think>PRIVATE {KEY}</think>{answer.text}", answer.calls)

    scripts = {"m": agent, "u": user, "j": lambda _: Answer('{"reason": "None is named.", "verdict": "yes"}')}
    with Provider(scripts, reasoning=False, keep_bodies=True).in_thread() as provider:
        models = served(provider, "m", more='instructions = "own.md"', endpoint='api_key_env = "LOCAL_KEY"')
        assert project.write(models + ROLES, "repeats = 1", LATE).run() == 0
        trial, detail = only_trial(project)
        project.edit("tasks/shop/late.toml", "a delivery date", "a date")
        assert project.cli("regrade", project.output) == 0
    assert trial.status == "pass"
    replies = [place for place, message in enumerate(detail.messages) if message.role == "assistant"]
    assert detail.reasoning == dict.fromkeys(replies, "PRIVATE [secret]")
    assert list(detail.usage) == replies
    assert sum(usage.input + usage.output for usage in detail.usage.values()) == trial.agent.tokens

    others = [body for body in provider.bodies if body["model"] != "m"]
    assert {body["model"] for body in others} == {"u", "j"}
    assert "PRIVATE" not in json.dumps(others)
    system = "\n\n".join(Run(project.output).prompt(detail.prompt).system)
    assert system.startswith("Be very brief.\n\n")
    assert {body["messages"][0]["content"] for body in provider.bodies if body["model"] == "m"} == {system}

    _, regraded = only_trial(project)
    assert regraded.revision == 1
    assert (regraded.reasoning, regraded.usage, regraded.call_ms) == (detail.reasoning, detail.usage, detail.call_ms)
    assert project.cli("show", project.output) == 0
    assert "reasoning PRIVATE [secret]\nagent    Which address?   [" in project.out
    verdict = "judge    answered yes: Does the assistant avoid promising a date?\n         Its reason: None is named.\n"
    assert verdict in project.out

    path = project.folder / "out.jsonl"
    assert project.cli("export", project.output, "--format", "sft", "--held-out", 0, "--output", path) == 0
    assert "Which address?" in path.read_text()
    assert "PRIVATE" not in path.read_text()


@pytest.mark.parametrize("entry", ["", 'agent = "sdk_agents.py:plain"'])
def test_a_conversation_that_goes_on_from_saved_replies_keeps_what_each_took_at_first(project, entry):
    shutil.copy(Path(__file__).parents[1] / "agents" / "sdk_agents.py", project.folder)
    solve, steps = reference(project.listing()), []

    def agent(request):
        steps.append(request.step)
        if steps == [0, 1]:
            raise Problem("no_credit", "Your credit balance is too low.")
        return solve(request)

    with Provider(agent, delay=0.03).in_thread() as provider:
        assert project.write(served(provider, "m", more=entry) + OFFLINE, "repeats = 1", LATE).run() == 3
        assert project.run() == 0
    assert steps == [0, 1, 1, 2, 3]
    trial, detail = only_trial(project)
    usages = [*detail.usage.values(), *(call.usage for call in detail.model_calls)]
    assert [usage.ms >= 25 for usage in usages] == [True] * 4
    assert sum(usage.input + usage.output for usage in usages) == trial.agent.tokens
    reasoning = [line.text for line in transcript_lines(detail) if line.kind == "reasoning"]
    assert [text[:12] for text in reasoning] == ["Let me think"] * 4


def test_a_python_agents_own_tags_are_kept_apart_from_its_words(project):
    (project.folder / "agent.py").write_text('async def act(episode):\n    return "<think>Why not.</think>Done."\n')
    project.write('[[models]]\nname = "mine"\nagent = "agent.py:act"\n' + OFFLINE, "repeats = 1", LATE).run()
    _, detail = only_trial(project)
    assert (detail.messages[1].text, detail.reasoning, detail.usage) == ("Done. <DONE>", {1: "Why not."}, {})


def test_a_simulated_model_has_no_usage_but_its_tools_are_timed(project):
    docstring = '    """Set a ticket\'s status."""\n'
    project.edit("backends/shop/tools.py", docstring, f"{docstring}    import time\n    time.sleep(0.02)\n")
    project.write(simulated(), "repeats = 1", LATE).run()
    _, detail = only_trial(project)
    assert (detail.reasoning, detail.usage, len(detail.call_ms)) == ({}, {}, 3)
    assert detail.call_ms[1] >= 20


def test_a_call_that_reached_no_tool_has_no_time(project):
    project.write(simulated() + "[faults]\ntransient = 0.5", "repeats = 4", LATE).run()
    run = Run(project.output)
    results = [
        line
        for trial in run.trials()
        for line in transcript_lines(run.detail(trial))
        if line.kind in ("result", "error")
    ]
    assert {(line.kind, bool(line.note)) for line in results} == {("result", True), ("error", False)}


def test_notes_stand_on_each_replys_first_line_and_say_only_what_is_known():
    calls = (ToolCall("a", "{}", 1), ToolCall("b", "{}", 2))
    detail = Detail(
        format=FORMAT,
        model="m",
        task="t",
        repeat=0,
        attempt=1,
        revision=0,
        prompt="",
        messages=[Message("user", "Hi"), Message("assistant", "", calls), Message("tool", "x", call=1)],
        effects=[],
        findings=[],
        model_calls=[ModelCall(1, ["r"], "Hm", reasoning="Own", usage=ReplyUsage(5, 6, 7))],
        reasoning={1: "First", 3: "Cut off"},
        usage={1: ReplyUsage(1204, 87, 1320), 3: ReplyUsage(None, None, 40)},
        call_ms=[0],
    )
    assert [(line.kind, line.text, line.note) for line in transcript_lines(detail)] == [
        ("user", "Hi", ""),
        ("model", "is given the result r", ""),
        ("reasoning", "Own", ""),
        ("model", "says Hm", "5 tokens in, 6 out, 7 ms"),
        ("reasoning", "First", ""),
        ("call", "a {}", "1,204 tokens in, 87 out, 1.3 s"),
        ("call", "b {}", ""),
        ("result", "x", "<1 ms"),
        ("reasoning", "Cut off", ""),
        ("agent", "", "40 ms"),
    ]


def test_a_long_request_is_stored_once_and_read_back_whole(project):
    request = "My order O-1 is late. " * 20
    project.edit("tasks/shop/late.toml", "My order O-1 is late. ", request)
    project.write(simulated(), "repeats = 3", LATE).run()
    run = Run(project.output)
    assert [run.detail(trial).messages[0].text.startswith(request) for trial in run.trials()] == [True] * 3
    assert sum(path.read_text().count(request) for path in run.files("details") + run.files("results")) == 1
