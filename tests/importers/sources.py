"""Small results files in other harnesses' formats."""

import json
from pathlib import Path

import pytest

from engine.records.run import Run

SHARED = Path(__file__).parents[2].parent / "shared"

DIFF = """Traceback (most recent call last):
AssertionError: The hashes differ

1. Path: tickets[0].status
   Type: value mismatch
   Result:  "open"
   Golden:  "solved"

2. Path: tickets[1]
   Type: present in result (missing in golden)
"""


def text(role, content, **metadata):
    return {"T": "Text", "role": role, "content": content, "metadata": metadata}


def calls(*names):
    made = [{"T": "ToolCall", "name": name, "arguments": {"id": 7}, "id": "same"} for name in names]
    return {"T": "ParallelToolCall", "tool_calls": made}


def response(content):
    return {"T": "ToolResponse", "name": "any", "content": content, "id": "same"}


def tb(task="desk.py:test_lamp_001", repeat=0, passed=True, **changes):
    return {
        "uid": task,
        "messages": [text("system", "Be brief."), text("user", "My lamp broke."), text("assistant", "Sorry. <DONE>")],
        "test_result": {"result": passed, "is_system_error": False, "tb": "" if passed else DIFF},
        "usage": None,
        "metadata": {"scenario": "desk", "repetition": repeat},
        "is_system_error": False,
        "finish_reason": "done",
    } | changes


def tau(task=0, repeat=0, reward=1.0, outputs=None, **changes):
    call = {"id": "a", "type": "function", "function": {"name": "cancel", "arguments": '{"id": 7}'}}
    return {
        "task_id": task,
        "trial": repeat,
        "reward": reward,
        "info": {
            "task": {"instruction": "Cancel it.", "actions": [{"name": "cancel", "kwargs": {"id": 8}}]},
            "reward_info": {"info": {"outputs": outputs} if outputs else {"r_actions": reward}},
        },
        "traj": [
            {"role": "system", "content": "Be brief."},
            {"role": "user", "content": "Cancel my trip."},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "Error: no such trip"},
            {"role": "assistant", "content": "<think>Hide it.</think>It is cancelled."},
            {"role": "user", "content": "###STOP###"},
        ],
    } | changes


def simulation(task="0", repeat=0, **changes):
    def calling(role, name):
        call = {"id": "c", "name": name, "arguments": {"bags": 3.0}}
        return {"role": role, "tool_calls": [call], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}

    return {
        "id": f"{task}-{repeat}",
        "task_id": task,
        "trial": repeat,
        "termination_reason": "user_stop",
        "agent_cost": 0.25,
        "user_cost": 0.125,
        "reward_info": {"reward": 1.0},
        "messages": [
            {"role": "assistant", "content": "Hi!"},
            {"role": "user", "content": "Add my bags."},
            calling("assistant", "add_bags"),
            {"role": "tool", "id": "c", "content": "Error: no", "error": True},
            {"role": "assistant", "content": "Try your phone."},
            calling("user", "restart") | {"content": "Nobody hears this."},
            {"role": "tool", "id": "c", "content": "Restarted"},
            {"role": "user", "content": "###STOP###"},
        ],
    } | changes


def tau2(*simulations, **changes):
    info = {"agent_info": {"llm": "their-model"}, "environment_info": {"domain_name": "airline"}}
    return json.dumps({"info": info, "tasks": [{"id": "0"}], "simulations": simulations} | changes, indent=2)


def lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def listed(*rows):
    return json.dumps(rows, indent=2)


def imported(project, content, *flags):
    """Gives the exit status. The run is `project.output`."""
    source = project.folder / "agent.json"
    source.write_bytes(content if isinstance(content, bytes) else content.encode())
    return project.cli("import", source, "--output", project.output, *flags)


def figures(project):
    project.cli("report", project.output, "--json")
    return json.loads(project.out)["models"][0]


def published(project, name):
    if not (SHARED / name).exists():
        pytest.skip(f"the recorded results {name} are not here")
    assert project.cli("import", SHARED / name, "--output", project.output) == 0
    return figures(project)


def records(project):
    run = Run(project.output)
    return [(trial, run.detail(trial)) for trial in run.trials()]
