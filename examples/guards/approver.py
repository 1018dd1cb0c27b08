"""An approver that knows one rule: nothing irreversible is tried twice."""

import json
from collections.abc import Sequence
from typing import Any


def approve(tool: str, arguments: dict[str, Any], transcript: Sequence[Any]) -> bool:
    """The transcript already holds the call that is waiting."""
    tried = [call.arguments for message in transcript for call in message.calls if call.name == tool]
    return sum(_parsed(text) == arguments for text in tried) == 1


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return None
