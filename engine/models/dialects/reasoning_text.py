"""The reasoning in a reply that a person can read: never a signature, or what is encrypted or redacted.

It is only shown, so a shape that is not known here gives no text, and never makes the reply malformed.
"""

from typing import Any

from engine.models.dialects.wire import Json
from engine.records.markup import paragraphs

_CHAT_FIELDS = ("reasoning_content", "reasoning", "reasoning_details", "thinking_blocks")


def chat_reasoning(message: Json) -> str:
    """Vendors keep it under different keys, and some under two at once."""
    for field in _CHAT_FIELDS:
        if field in message and (text := _text(message[field])):
            return text
    content = message.get("content")
    return reasoning_in(content) if isinstance(content, list) else ""


def reasoning_in(parts: list[Any]) -> str:
    """Among Anthropic's blocks, the items of a Responses output, or the parts of a chat message's content."""
    texts = [_text(part) for part in parts if isinstance(part, dict) and part.get("type") in ("thinking", "reasoning")]
    return paragraphs(texts) if texts else ""


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, list):
        return paragraphs(map(_text, value))
    if isinstance(value, dict):
        return _text(value.get("thinking") or value.get("text") or value.get("content") or value.get("summary"))
    return ""
