"""Small results files in other harnesses' formats."""

import json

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
