"""What a model writes into its text besides what it says: reasoning, tool calls and end markers.

<DONE> and the user's <STOP> must end a message. They may be in bold, in a code span or before a full stop. A marker
that is quoted within a sentence ends nothing.
"""

import re
from collections.abc import Container, Iterable
from functools import cache

# Each opening tag, with the tag that closes it.
_REASONING_TAGS = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "<reasoning>": "</reasoning>",
    "<seed:think>": "</seed:think>",
    "[THINK]": "[/THINK]",  # Mistral
    "◁think▷": "◁/think▷",  # Kimi
    "<|START_THINKING|>": "<|END_THINKING|>",  # Cohere
    "<|channel>thought": "<channel|>",  # Gemma
    "<|channel|>analysis<|message|>": "<|end|>",  # gpt-oss
}
_CALL_TAGS = {
    "<tool_call>": "</tool_call>",  # Hermes, Qwen, GLM
    "<tool_calls>": "</tool_calls>",
    "<function_calls>": "</function_calls>",
    "<function=": "</function>",  # Llama, Qwen Coder
    "<minimax:tool_call>": "</minimax:tool_call>",
    "<seed:tool_call>": "</seed:tool_call>",
    "[TOOL_CALLS]": "</s>",  # Mistral
    "<|python_tag|>": "<|eom_id|>",  # Llama
    "<|tool_call>": "<tool_call|>",  # Gemma
    "<|tool_calls_section_begin|>": "<|tool_calls_section_end|>",  # Kimi
    "<|channel|>commentary to=": "<|call|>",  # gpt-oss
    "<\uff5ctool▁calls▁begin\uff5c>": "<\uff5ctool▁calls▁end\uff5c>",  # DeepSeek, whose bars are full-width
    "<\uff5cDSML\uff5cfunction_calls>": "</\uff5cDSML\uff5cfunction_calls>",
    "<\uff5cDSML\uff5ctool_calls>": "</\uff5cDSML\uff5ctool_calls>",
}

_REASONING_TAG = re.compile("|".join(map(re.escape, [*_REASONING_TAGS, "</think>"])))
# After its tag, a call goes on with JSON, another tag, or a name and then one of those. Prose does not.
_CALL_START = r"(?=\s*(?:[{\[<]|[\w.:-]+(?:[(>]|\s*[{\[<])))"
_TAGGED_CALL = re.compile(
    "|".join(rf"{re.escape(start)}{_CALL_START}.*?(?:{re.escape(end)}|\Z)" for start, end in _CALL_TAGS.items()),
    re.DOTALL,
)
_BARE_CALL = re.compile(
    r'\s*(?:```\w*\s+)?(?:\[\s*)?\{\s*(?:"type":\s*"function",\s*)?"name":\s*"[\w.-]+",\s*"(?:arguments|parameters)":'
    r".*\}[\s\]`]*",
    re.DOTALL,
)
_NAMED_CALL = re.compile(r"""["'](?:name|tool|function)["']:\s*["']([\w-]+)["']|\b(\w++)\((?:\w+ ?=|[{"'])""")

_EMPHASIS = "*_~"
_QUOTES = "`\"'“”"
_AFTER_MARKER = _EMPHASIS + _QUOTES + ".!)] \t\r\n"
_LONGEST_MARKER = 32


def without_reasoning(text: str) -> str:
    return split_reasoning(text)[0]


def split_reasoning(text: str) -> tuple[str, str]:
    """All that stands around the text's reasoning, and then that reasoning. Removing it twice changes nothing.

    A tag that is never closed counts only at the start, since further on it may be no more than a mention.
    """
    if ("<" not in text and "[" not in text and "◁" not in text) or not _REASONING_TAG.search(text):
        return text.strip(), ""  # the usual case, and far quicker than the rest
    reasoning = []
    before, closed, after = text.partition("</think>")
    if closed and "<think>" not in before:  # the chat template wrote the opening tag
        reasoning.append(before)
        text = after
    for opening, closing in _REASONING_TAGS.items():
        if closing in text and opening in text:
            *blocks, rest = text.split(closing)
            reasoning += [block.partition(opening)[2] for block in blocks]
            kept = [block.partition(opening)[0] if opening in block else block + closing for block in blocks]
            text = _joined([*kept, rest])
    text = _joined(text.split("</think>")).strip()
    if unclosed := next(filter(text.startswith, _REASONING_TAGS), None):
        reasoning.append(text.removeprefix(unclosed))
        text = ""
    return text, paragraphs(reasoning)


def paragraphs(parts: Iterable[str]) -> str:
    """The parts that are not blank, with an empty line between them."""
    return "\n\n".join(filter(None, map(str.strip, parts)))


def _joined(parts: list[str]) -> str:
    return " ".join(part.strip(" ") for part in parts if part.strip(" "))


def has_call_markup(text: str) -> bool:
    """Whether a tool call stands in the text, as it does when the server has no parser for the model's calls."""
    if "<" not in text and "[" not in text and "{" not in text:
        return False  # the usual case, and far quicker than the patterns
    return bool(_TAGGED_CALL.search(text) or _BARE_CALL.fullmatch(text))


def spells_a_call(text: str, tools: Container[str]) -> bool:
    """Whether the text holds call markup, or one of these tools' names written as in JSON or in code."""
    if has_call_markup(text):
        return True
    return ("(" in text or ":" in text) and any(
        found[found.lastindex or 0] in tools for found in _NAMED_CALL.finditer(text)
    )


def without_call_markup(text: str) -> str:
    """What is said before, between and after the tool calls that stand in the text."""
    if not has_call_markup(text):
        return text
    return "" if _BARE_CALL.fullmatch(text) else _TAGGED_CALL.sub(" ", text).strip()


def ends_with_marker(text: str, marker: str) -> bool:
    """Whether a marker such as `<DONE>` ends the text, even in bold, in a code span or before a full stop."""
    return _before_final_marker(text, marker) is not None


def without_marker(text: str, marker: str) -> str:
    """The text without the marker, wherever it stands, and without the decoration of a final one."""
    if "<" not in text and "&lt;" not in text:
        return text.strip()
    before = _before_final_marker(text, marker)
    return _spellings(marker).sub("", text if before is None else before).strip()


def _before_final_marker(text: str, marker: str) -> str | None:
    bare = text.rstrip(_AFTER_MARKER)
    if not bare.endswith((">", "&gt;")):
        return None
    found = list(_spellings(marker).finditer(bare, max(0, len(bare) - _LONGEST_MARKER)))
    if not found or found[-1].end() != len(bare):
        return None
    before, after = bare[: found[-1].start()], text[len(bare) :]
    if not after.strip():
        return before
    if before.endswith(tuple(_QUOTES)) and before.rstrip(_QUOTES + " ")[-1:].isalpha():
        return None  # quoted within a sentence, as in: When we finish, I will write "<DONE>".
    return before.rstrip().removesuffix("```") if "```" in after else before.rstrip(_EMPHASIS + _QUOTES + "([")


@cache
def _spellings(marker: str) -> re.Pattern[str]:
    """The marker in any case, as an empty element, or escaped for Markdown or HTML."""
    word = re.escape(marker.strip("<>"))
    return re.compile(rf"(?:<|\\<|&lt;) ?(?i:{word}) ?/?(?:>|\\>|&gt;)")
