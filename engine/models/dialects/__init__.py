"""The wire formats, one file each."""

from engine.models.dialects.anthropic_messages import AnthropicMessages
from engine.models.dialects.dialect import Dialect
from engine.models.dialects.openai_chat import OpenAIChat
from engine.models.dialects.openai_responses import OpenAIResponses
from engine.models.settings import Api

DIALECTS: dict[Api, Dialect] = {
    "openai-chat": OpenAIChat(),
    "openai-responses": OpenAIResponses(),
    "anthropic-messages": AnthropicMessages(),
}


def dialect_for(api: Api, model: str, base_url: str, seller: str | None) -> Dialect:
    return DIALECTS[api]
