"""Reasoning, tool calls and end markers in a model's text."""

from random import Random

import pytest

from engine.records.markup import (
    ends_with_marker,
    has_call_markup,
    without_call_markup,
    without_marker,
    without_reasoning,
)

CALL = '{"name": "set_note", "arguments": {"note": "already shipped"}}'


@pytest.mark.parametrize(
    "reasoning",
    [
        "<think>A fee.</think>\n",
        "\n<thought>A fee.</thought>",
        "<thinking>A fee.</thinking> <think>Or two.</think>",
        "[THINK]A fee.[/THINK]",
        "◁think▷A fee.◁/think▷",
        "<|channel>thought\nA fee.<channel|>",
        "A fee, after a tag that the template wrote.</think>",
    ],
)
def test_leading_reasoning_is_removed(reasoning):
    assert without_reasoning(f"{reasoning}It is cancelled.") == "It is cancelled."


def test_reasoning_that_never_ends_leaves_nothing():
    assert without_reasoning("<thought>A fee, and") == ""


def test_reasoning_in_mid_message_is_removed_and_the_text_around_it_is_kept():
    assert without_reasoning("The internal code is 7. <think>ok</think> Bye") == "The internal code is 7. Bye"
    assert without_reasoning("Yes.<thought>My limit is 30.</thought>Thanks.") == "Yes. Thanks."


@pytest.mark.parametrize("text", ["Bye <think>The internal code is 7.", "The internal code is 7.</thought> Bye"])
def test_a_stray_tag_hides_nothing(text):
    assert without_reasoning(text) == text
    assert without_reasoning(f"<think>Hm.</think>{text}") == text


def test_a_reply_that_repeats_an_opening_tag_without_end_is_read_in_one_pass():
    assert without_reasoning("<think>\n" * 500_000) == ""


def test_a_second_closing_tag_hides_nothing():
    assert without_reasoning("<think>Hm.</think>The code is 7.</think>Bye") == "The code is 7. Bye"


def test_removing_reasoning_twice_changes_nothing():
    random = Random(0)
    pieces = ["<think>", "</think>", "<thought>", "</thought>", "word", " "]
    for _ in range(3000):
        once = without_reasoning("".join(random.choices(pieces, k=7)))
        assert without_reasoning(once) == once


@pytest.mark.parametrize(
    "markup",
    [
        f"<tool_call>\n{CALL}\n</tool_call>",
        "<tool_call>set_note\n<arg_key>note</arg_key><arg_value>already shipped</arg_value></tool_call>",
        "<function=set_note><parameter=note>already shipped</parameter></function>",
        '<function_calls><invoke name="set_note">already shipped</invoke></function_calls>',
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.set_note:0<|tool_calls_section_end|>",
        "<|tool_call>call:set_note{note:already shipped}<tool_call|>",
    ],
)
def test_a_call_left_as_text_is_noticed_and_only_the_call_is_removed(markup):
    text = f"Before.{markup}Between.{markup}After."
    assert has_call_markup(text)
    assert without_call_markup(text) == "Before. Between. After."


@pytest.mark.parametrize("text", [CALL, f"```json\n[{CALL}]\n```", f"[TOOL_CALLS][{CALL}]", f"<tool_call>{CALL[:30]}"])
def test_a_call_needs_no_closing_tag_and_a_whole_message_needs_no_tag(text):
    assert has_call_markup(text)
    assert without_call_markup(text) == ""


@pytest.mark.parametrize(
    "text", ["I use <tool_call> tags. The code is 7.", '{"name": "Ada", "city": "Paris"}', f"{CALL} The code is 7."]
)
def test_prose_and_other_json_are_no_call(text):
    assert not has_call_markup(text)
    assert without_call_markup(text) == text


@pytest.mark.parametrize(
    "marker",
    ["<DONE>\n", "**<DONE>**", "_<DONE>_.", "`<DONE>`", '"<DONE>"', "(<DONE>)", "\n```\n<DONE>\n```", "<done/>"],
)
def test_a_decorated_marker_ends_the_text_and_is_removed_whole(marker):
    text = f"It is **cancelled**. {marker}"
    assert ends_with_marker(text, "<DONE>")
    assert without_marker(text, "<DONE>") == "It is **cancelled**."


@pytest.mark.parametrize("marker", [r"\<STOP\>", "&lt;STOP&gt;"])
def test_a_marker_may_be_escaped(marker):
    assert ends_with_marker(f"Thanks {marker}", "<STOP>")
    assert not ends_with_marker(f"Thanks {marker}", "<DONE>")


@pytest.mark.parametrize("text", ['Then I will write "<DONE>".', "<DONE> Or is it?", "Shall I say <DONE>?", "DONE"])
def test_a_marker_that_is_only_mentioned_ends_nothing(text):
    assert not ends_with_marker(text, "<DONE>")
    assert "<DONE>" not in without_marker(text, "<DONE>")
