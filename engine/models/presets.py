"""The usual providers, so that a model takes two or three lines.

- `openai` uses the Responses API, because current models call tools only there.
- `bedrock` takes a bearer token, and does not sign requests with SigV4. For OpenAI's models, end `base_url` in
  /openai/v1 and set api = "openai-responses".
- `vertex` also takes a region's own address, where a call can cost more than the list price.
- `llamacpp` needs a model whose chat template carries tools.
"""

from typing import Any

from msgspec import Struct

from engine.models.settings import Api


class Preset(Struct, frozen=True):
    api: Api | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    api_key_header: str | None = None
    stream: bool = False  # hosted providers stream, because a silent connection gets cut during long reasoning
    seller: str | None = None  # the provider's id in genai-prices
    params: dict[str, Any] = {}
    url_form: str = "https://HOST/v1"  # what `base_url` looks like, where each account has its own


PRESETS = {
    "openai": Preset("openai-responses", "https://api.openai.com/v1", "OPENAI_API_KEY", stream=True, seller="openai"),
    "anthropic": Preset(
        "anthropic-messages", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY", stream=True, seller="anthropic"
    ),
    "azure": Preset(
        "openai-responses",
        None,
        "AZURE_OPENAI_API_KEY",
        "api-key",
        stream=True,
        seller="azure",
        url_form="https://NAME.openai.azure.com/openai/v1",
    ),
    "foundry": Preset(
        "anthropic-messages",
        None,
        "ANTHROPIC_FOUNDRY_API_KEY",
        "x-api-key",
        stream=True,
        seller="azure",
        url_form="https://NAME.services.ai.azure.com/anthropic",
    ),
    "bedrock": Preset(
        "anthropic-messages",
        None,
        "AWS_BEARER_TOKEN_BEDROCK",
        stream=True,
        seller="aws",
        url_form="https://bedrock-mantle.REGION.api.aws/anthropic",
    ),
    "vertex": Preset(
        "anthropic-messages",
        None,
        "CLOUDSDK_AUTH_ACCESS_TOKEN",
        stream=True,
        seller="google",
        url_form="https://aiplatform.googleapis.com/v1/projects/PROJECT/locations/global",
    ),
    "openrouter": Preset(
        "openai-chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        stream=True,
        seller="openrouter",
        # Hosts of one model differ in quantisation and tool parsing, so a fallback would mix unlike results.
        params={"provider": {"allow_fallbacks": False}},
    ),
    "gemini": Preset(
        "openai-chat",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_API_KEY",
        stream=True,
        seller="google",
    ),
    "deepseek": Preset(
        "openai-chat", "https://api.deepseek.com/v1", "DEEPSEEK_API_KEY", stream=True, seller="deepseek"
    ),
    "vllm": Preset("openai-chat", "http://127.0.0.1:8000/v1"),
    "llamacpp": Preset("openai-chat", "http://127.0.0.1:8080/v1"),
    "ollama": Preset("openai-chat", "http://127.0.0.1:11434/v1"),
}
