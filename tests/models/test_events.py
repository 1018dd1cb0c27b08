"""Joining a stream's deltas never changes what a reader makes of it."""

import json
from random import Random

import pytest

from engine.models.dialects import DIALECTS, deltas
from engine.models.dialects.events import events
from tests.models.calling import every_api
from tests.models.test_recorded_replies import CHECKOUT, recordings  # noqa: F401

WORDS = [" the", "ing", ",", " é", "確", "🙂", "\n", '"', "\\", "\u2028", "\x7f", '","', "\n\ndata: {}", r"\u0054"]
ODD_WORDS = ["", " ", "{", "}", "{}", '{"id":3}', "\ud83d", "\ude42", "\0", "T", '"}}\n\n']
DAMAGE = [
    b'"',
    b"\\",
    b"\n",
    b"\n\n",
    b"\r",
    b"\xff",
    b"\xf0\x9f",
    b"\t",
    b"0",
    b" ",
    rb"\u007d",
    rb"\x",
    b'","error":"x',
]


def chunk(delta, number=0, choice=None, **fields):
    choices = [{"index": 0, "delta": delta, "finish_reason": None, **(choice or {})}]
    return {"id": "chatcmpl-1", "created": 1700000000 + number // 20, "model": "m", "choices": choices, **fields}


def arguments(text, **call):
    return {"tool_calls": [{"index": 0, "function": {"arguments": text}, **call}]}


def reasoning_twice(text):
    details = [{"type": "reasoning.text", "text": text, "format": "unknown", "index": 0}]
    return {"role": "assistant", "content": "", "reasoning": text, "reasoning_details": details}


def block_delta(index, kind, key):
    return lambda text, _: {"type": "content_block_delta", "index": index, "delta": {"type": kind, key: text}}


def response_delta(kind):
    return lambda text, n: {"type": kind, "sequence_number": n, "item_id": "m_1", "delta": text, "obfuscation": "x" * n}


# Each makes one event from its text and its number in the stream.
JOINED = {
    "openai-chat": {
        "openai": lambda text, n: chunk({"content": text}, n, usage=None, obfuscation="aB3"[: n % 4]),
        "deepseek": lambda text, n: chunk({"content": None, "reasoning_content": text}, n),
        "openrouter": lambda text, n: chunk(reasoning_twice(text), n, provider="P"),
        "groq": lambda text, n: chunk({"reasoning": text, "channel": "analysis"}, n),
        "together": lambda text, n: chunk({"token_id": n, "role": "assistant", "content": text}, n, {"text": text}),
        "mistral": lambda text, n: chunk(
            {"content": [{"type": "thinking", "thinking": [{"type": "text", "text": text}]}]}, n, p="abc"[: n % 4]
        ),
        "arguments": lambda text, n: chunk(arguments(text), n),
    },
    "anthropic-messages": {
        "thinking": block_delta(0, "thinking_delta", "thinking"),
        "text": block_delta(1, "text_delta", "text"),
        "input": block_delta(2, "input_json_delta", "partial_json"),
    },
    "openai-responses": {
        "text": response_delta("response.output_text.delta"),
        "arguments": response_delta("response.function_call_arguments.delta"),
    },
}
AWKWARD = {
    "openai-chat": [
        lambda text, n: chunk({"content": text, "reasoning": "same"}, n),
        lambda text, n: chunk({"content": text, "novel": "field"}, n),
        lambda text, n: chunk({"content": text, "annotations": [{"type": "url"}]}, n),
        lambda text, n: chunk({"content": text}, n, usage={"prompt_tokens": 1, "completion_tokens": n}),
        lambda text, n: chunk({"content": text}, n, {"finish_reason": "length" if n % 9 == 0 else None}),
        lambda text, n: chunk(arguments(text, id=f"call_{n // 5}"), n),
        lambda text, n: chunk(arguments(text, index=n // 5), n),
        lambda text, n: chunk({"tool_calls": [{"index": 0, "function": {"name": "f", "arguments": text}}]}, n),
    ],
    "anthropic-messages": [block_delta(0, "signature_delta", "signature"), block_delta(9, "text_delta", "text")],
    "openai-responses": [lambda text, _: {"type": "response.output_item.done", "delta": text, "item": {"type": "x"}}],
}
BLOCKS = [{"type": "thinking"}, {"type": "text", "text": ""}, {"type": "tool_use", "id": "c", "name": "f"}]
OPENING = {
    "openai-chat": [chunk({"tool_calls": [{"index": 0, "id": "c", "function": {"name": "f", "arguments": ""}}]})],
    "anthropic-messages": [
        {"type": "message_start", "message": {"model": "m", "usage": {"input_tokens": 1}}},
        *({"type": "content_block_start", "index": n, "content_block": block} for n, block in enumerate(BLOCKS)),
    ],
    "openai-responses": [{"type": "response.created", "response": {"model": "m"}}],
}
ITEM = {"type": "message", "content": [{"type": "output_text", "text": "Hi"}]}
ENDING = {
    "openai-chat": [chunk({}, choice={"finish_reason": "stop"}, usage={"prompt_tokens": 1})],
    "anthropic-messages": [{"type": "message_delta", "delta": {"stop_reason": "end_turn"}}],
    "openai-responses": [{"type": "response.completed", "response": {"status": "completed", "output": [ITEM]}}],
}
SHAPES = [pytest.param(api, make, id=f"{api}-{name}") for api in JOINED for name, make in JOINED[api].items()]


def encoded(stream, random, keep_alives=0.05):
    """In one of the styles that servers write, with Anthropic's padding and with keep-alives in between."""
    style = {"separators": random.choice([(",", ":"), (", ", ": ")]), "ensure_ascii": random.random() < 0.5}
    named = random.choice(["data: {data}\n\n", "event: {name}\ndata: {data}\n\n", "data:{data}\nevent: {name}\n\n"])
    text = ""
    for event in stream:
        data = json.dumps(event, **style)
        if event.get("type") == "content_block_delta":
            data = data[:-1] + " " * random.randrange(16) + "}"
        text += named.format(name=event.get("type", "message"), data=data)
        if random.random() < keep_alives:
            text += random.choice([": PROCESSING\n\n", 'event: ping\ndata: {"type": "ping"}\n\n'])
    return text.replace("\n", random.choice(["\n", "\n", "\r\n"])).encode(errors="surrogatepass")


def random_bodies(api, random):
    """A whole stream, and what arrives of it."""
    stream = list(OPENING[api])
    for _ in range(random.randint(1, 4)):
        make = random.choice([*JOINED[api].values()] * 3 + AWKWARD[api])
        words = random.choice([WORDS, WORDS + ODD_WORDS, random.sample(ODD_WORDS, 2)])
        for _ in range(random.choice([1, 3, 6, 40])):
            stream.append(make(random.choice(words), len(stream)))
    body = encoded(stream + ENDING[api], random)
    at = random.randrange(len(body))
    cut, inserted = body[:at], body[:at] + random.choice(DAMAGE) + body[at:]
    return body, random.choice([body, body, cut, inserted, body[:at] + body[at + 1 :]])


def read_without_joining(api, body):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(deltas, "_MOST_TEMPLATES", 0)
        return DIALECTS[api].read(body)


@every_api
def test_whole_cut_and_damaged_streams_read_the_same_with_and_without_joining(api):
    replies = 0
    for seed in range(500):
        whole, body = random_bodies(api, Random(seed))
        answer = DIALECTS[api].read(body)
        right = [read_without_joining(api, body)]
        if api == "openai-responses" and len(body) >= len(whole) - 1:
            right.append(read_without_joining(api, whole))  # damage to a delta that is skipped does no harm
        assert answer in right, f"seed {seed}"
        replies += answer.reply is not None
    assert 200 < replies < 450


@pytest.mark.parametrize(("api", "make"), SHAPES)
def test_each_provider_s_deltas_are_joined(api, make):
    for seed in range(8):
        random = Random(seed)
        run = [make(random.choice([word for word in WORDS if "}" not in word]), n) for n in range(1, 200)]
        assert len(list(events(encoded(run, random)))) <= 5
        body = encoded(OPENING[api] + run + ENDING[api], random)
        assert DIALECTS[api].read(body) == read_without_joining(api, body)


@pytest.mark.parametrize(
    "fragments", [['{"id":3}'] * 4, ["{", "}", " ", " ", '{"id":', "3", "}"], ["{}", "{", '"a', '":1}']]
)
def test_repeated_and_placeholder_arguments_reach_the_reader_as_they_came(fragments):
    api = "openai-chat"
    body = encoded(OPENING[api] + [chunk(arguments(text)) for text in fragments] + ENDING[api], Random(0))
    assert DIALECTS[api].read(body) == read_without_joining(api, body)


def test_a_stream_whose_deltas_keep_changing_compiles_only_so_many_patterns(monkeypatch):
    templates = set()

    def note(template, body, start):
        templates.add(template)
        return "", start

    monkeypatch.setattr(deltas.templates, "read_like", note)
    run = [chunk({"content": "x"}, clock=n // 2) for n in range(1000)]
    assert len(list(events(encoded(run, Random(0), keep_alives=0)))) == 1000
    assert 0 < len(templates) <= deltas._MOST_TEMPLATES


@pytest.mark.skipif(not CHECKOUT, reason="set PYDANTIC_AI to a checkout of pydantic/pydantic-ai")
def test_recorded_streams_read_the_same_with_and_without_joining(recordings):  # noqa: F811
    streams = [recording for recording in recordings if recording.streamed]
    assert len(streams) > 100
    for name, api, _, body in streams:
        assert DIALECTS[api].read(body) == read_without_joining(api, body), name
