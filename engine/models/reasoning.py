"""The reasoning effort that a model's params ask for, which each provider spells in its own way."""

from typing import Any


def reasoning_effort(params: dict[str, Any]) -> str | None:
    """A level such as "medium", a budget such as "4096 tokens", "none", or "on" where no level is named."""
    match params:
        case (
            {"thinking": {"type": "disabled"}}
            | {"reasoning": {"enabled": False}}
            | {"chat_template_kwargs": {"enable_thinking": False} | {"thinking": False}}
        ):
            return "none"
        case (
            {"thinking": {"budget_tokens": int(budget)}}
            | {"reasoning": {"max_tokens": int(budget)}}
            | {"extra_body": {"google": {"thinking_config": {"thinking_budget": int(budget)}}}}
        ):
            return f"{budget} tokens" if budget else "none"
        case (
            {"reasoning_effort": str(level)}
            | {"reasoning": {"effort": str(level)}}
            | {"output_config": {"effort": str(level)}}
            | {"chat_template_kwargs": {"reasoning_effort": str(level)}}
            | {"extra_body": {"google": {"thinking_config": {"thinking_level": str(level)}}}}
        ):
            return level
        case (
            {"thinking": {"type": str()}}
            | {"reasoning": {"enabled": True}}
            | {"chat_template_kwargs": {"enable_thinking": True} | {"thinking": True}}
        ):
            return "on"
    return None
