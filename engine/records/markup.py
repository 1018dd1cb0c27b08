"""What a model writes into its text besides what it says: reasoning, tool calls and end markers."""


def without_reasoning(text: str) -> str:
    """Some servers leave a model's reasoning in its text, with or without the opening tag."""
    if "think>" in text:
        text = text.rpartition("</think>")[2].partition("<think>")[0]
    return text.strip()


def has_call_markup(text: str) -> bool:
    """Whether a tool call stands in the text, as it does when the server has no parser for the model's calls."""
    return "<tool_call>" in text


def without_call_markup(text: str) -> str:
    return text.partition("<tool_call>")[0]


def ends_with_marker(text: str, marker: str) -> bool:
    return text.endswith(marker)


def without_marker(text: str, marker: str) -> str:
    return text.replace(marker, "").strip()
