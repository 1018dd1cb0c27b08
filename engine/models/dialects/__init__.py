"""The wire formats, one file each."""

from engine.models.dialects.anthropic_messages import AnthropicMessages
from engine.models.dialects.dialect import Dialect
from engine.models.dialects.openai_chat import OpenAIChat
from engine.models.dialects.openai_responses import OpenAIResponses
from engine.models.settings import Api
from engine.models.vendors import request_rules

DIALECTS: dict[Api, Dialect] = {
    "openai-chat": OpenAIChat(),
    "openai-responses": OpenAIResponses(),
    "anthropic-messages": AnthropicMessages(),
}


def dialect_for(api: Api, model: str, base_url: str, seller: str | None) -> Dialect:
    """A dialect for one model alone, which follows its vendor's rules."""
    return type(DIALECTS[api])(request_rules(api, model, base_url, seller))
