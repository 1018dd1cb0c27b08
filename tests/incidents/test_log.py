import json

import pytest

from engine.errors import InputError
from engine.records.transcript import Message, ToolCall
from engine.suites.history import Step
from engine.suites.incidents.log import read_log, trial_log
from tests.incidents.logs import LOOK, SOLVE, TURNS, anthropic, chat, responses

STEPS = [
    Step(user=TURNS[0][1]),
    Step(agent="Which order?"),
    Step(user="O-7."),
    *(Step(tool=tool, arguments=arguments, result=result) for tool, arguments, result in (LOOK, SOLVE)),
    Step(agent="It is sorted."),
]
CHAT, ITEMS, CLAUDE = chat(), responses(), anthropic()
EXCHANGES = [
    {"request": {"model": "m", "messages": CHAT[:n]}, "response": {"choices": [{"index": 0, "message": message}]}}
    for n, message in enumerate(CHAT)
    if message["role"] == "assistant"
]
CHAINED = [
    {"request": {"input": TURNS[0][1]}, "response": {"object": "response", "error": None, "output": ITEMS[1:2]}},
    {"request": {"input": "O-7.", "previous_response_id": "r1"}, "response": {"output": ITEMS[3:5]}},
    {"input": ITEMS[5:6], "previous_response_id": "r2", "output": ITEMS[6:8]},
    {"input": ITEMS[8:9], "previous_response_id": "r3", "output": ITEMS[9:]},
]


def lines(documents):
    return "".join(json.dumps(document) + "\n" for document in documents)


def read(folder, content):
    (folder / "log").write_bytes(content.encode() if isinstance(content, str) else json.dumps(content).encode())
    return read_log(folder / "log")


SHAPES = {
    "chat messages": CHAT,
    "a request": {"model": "m", "messages": CHAT, "tools": []},
    "a message on each line": lines(CHAT),
    "every request and response": lines(EXCHANGES),
    "a request that was retried": [*EXCHANGES[:2], {**EXCHANGES[2], "response": {"error": {}}}, *EXCHANGES[2:]],
    "the last request and response": EXCHANGES[-1],
    "items": ITEMS,
    "a page of items": {"object": "list", "data": ITEMS},
    "chained responses": lines(CHAINED),
    "anthropic": {"system": "Help.", "messages": CLAUDE[:-1], "response": {"type": "message", **CLAUDE[-1]}},
    "wrapped messages": lines({"type": m["role"], "time": 1, "message": m} for m in CLAUDE),
    "saved on Windows": "\ufeff" + json.dumps(CHAT, indent=1, ensure_ascii=False).replace("\n", "\r\n"),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_shape_gives_the_same_steps(tmp_path, shape):
    log = read(tmp_path, SHAPES[shape])
    assert log.steps == STEPS
    assert log.notes == []


def test_results_find_their_calls_in_any_order_and_what_is_left_out_is_noted(tmp_path):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in "ab"]
    results = [{"type": "tool_result", "tool_use_id": n, "content": n * 2, "is_error": n == "b"} for n in "ba"]
    log = read(
        tmp_path,
        [
            {"role": "user", "content": [{"type": "image", "source": {}}, {"type": "text", "text": "Look."}]},
            {"role": "user", "content": "Please \ud800"},
            {"role": "assistant", "content": uses},
            {"role": "user", "content": results},
            {"role": "assistant", "function_call": {"name": "c", "arguments": '{"cut": '}},
            {"role": "function", "name": "c", "content": "Bad JSON."},
            {"type": "mcp_call", "id": "m", "name": "d", "arguments": "{}", "output": None, "error": "No."},
        ],
    )
    assert log.steps == [
        Step(user="Look.\n\nPlease \ufffd"),
        Step(tool="a", result="aa"),
        Step(tool="b", result="bb", fails=True),
        Step(tool="d", result="No.", fails=True),
    ]
    assert "image content" in log.notes[0]
    assert "a call of c. The arguments are not valid JSON" in log.notes[1]


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        ("", "not valid JSON"),
        (lines(CHAT) + "{", "line 10, column 2: not valid JSON"),
        ({"turns": CHAT}, "is not a message, a request or a response"),
        ({"messages": [*CHAT, {"role": "robot"}]}, r'messages\[9\] has the role "robot"'),
        ([{"role": "user", "content": 5}], "neither text nor a part"),
        ([{"role": "assistant", "tool_calls": [{}]}], "a tool call that lacks"),
        (ITEMS[::-1], "oldest message first"),
        (EXCHANGES[0]["response"], "no message from a user"),
        (lines([{"messages": CHAT}, {"messages": chat([("user", "Hi.")])}]), "line 2: this request does not go on"),
    ],
)
def test_a_bad_log_is_refused_with_its_place(tmp_path, content, complaint):
    with pytest.raises(InputError, match=complaint):
        read(tmp_path, content)


def test_a_trial_loses_the_calls_that_left_no_trace():
    def exchange(number, **how):
        return Message("assistant", calls=(ToolCall("t", "{}", number),)), Message(
            "tool", str(number), call=number, **how
        )

    undone = *exchange(1), Message("guard", "Undone.", rollback=True)
    messages = [
        Message("user", "Hi."),
        *undone,
        *exchange(2, skipped=True),
        *exchange(3),
        Message("assistant", "<DONE>"),
    ]
    assert trial_log(messages, "it").steps == [Step(user="Hi."), Step(tool="t", result="3")]
