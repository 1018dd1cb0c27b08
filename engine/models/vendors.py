"""How vendors differ: what they require of a request, their field names, and their wordings."""

import re

from msgspec import Struct

from engine.models.protocol import Stop
from engine.models.settings import Api


class RequestRules(Struct, frozen=True, kw_only=True):
    """What one model at one provider needs beyond its API's common form."""

    parameter_name: re.Pattern[str] | None = None  # the names that a tool's parameters may have
    schema_examples: bool = True  # whether a schema may hold `examples`
    cache_marks: bool = False  # nothing is cached unless it is marked
    developer_role: bool = False  # an open model's chat template may know only "system"
    ask_for_reasoning: bool = False  # encrypted reasoning comes only on request
    most_output_tokens: int | None = None


_CLAUDE_PARAMETER = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_GEMINI_PARAMETER = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")
# The first pattern that matches a model's name gives the most tokens that it can write.
_MOST_OUTPUT_TOKENS = {
    r"claude-3[-.]7|claude-\w+-4[-.]5|claude-sonnet-4(-0|[-@]20|$)": 64_000,
    r"claude-opus-4([-.][01]|[-@]20|$)": 32_000,
    r"claude-(?!3)": 128_000,
}


def request_rules(api: Api, model: str, base_url: str, seller: str | None) -> RequestRules:
    """Goes by the model's name where it can, so that the rules also hold behind a router."""
    model = model.lower()
    azure = seller == "azure" or ".azure.com" in base_url
    messages_api = api == "anthropic-messages"
    gemini = "gemini" in model or (seller == "google" and not messages_api)
    claude = "claude" in model or messages_api
    return RequestRules(
        parameter_name=_GEMINI_PARAMETER if gemini else _CLAUDE_PARAMETER if claude else None,
        schema_examples=not gemini,
        cache_marks=messages_api or "anthropic/claude" in model,
        developer_role=azure or seller == "openai" or "gpt-" in model,
        ask_for_reasoning=azure and "gpt-4" not in model,  # a model that doesn't reason refuses to be asked
        most_output_tokens=next((most for name, most in _MOST_OUTPUT_TOKENS.items() if re.search(name, model)), None),
    )


# Finish reasons, in lower case. Any other is a fault of the server, and never read as success.
_REASONS: dict[Stop, str] = {
    "complete": "completed complete stop stop_sequence eos eos_token end_turn pause_turn"
    " tool_calls tool_call tool_use function_call",
    "length": "length max_tokens max_output_tokens max_messages reasoning_deadline_exceeded",
    "refusal": "refusal",
    "content_filter": "content_filter content_filtered sensitive safety recitation blocklist prohibited_content spii"
    " guardrail_intervened error_toxic",
    "context_overflow": "model_length model_context_window_exceeded",
}
FINISH_REASONS = {reason: stop for stop, reasons in _REASONS.items() for reason in reasons.split()}
# With these the server withholds a call that the model got wrong.
MALFORMED_CALL_REASONS = frozenset(
    {
        "function_call_filter",
        "malformed_function_call",
        "unexpected_tool_call",
        "too_many_tool_calls",
        "malformed_tool_use",
        "schema_enforcement_failed",
    }
)

# Where each count stands in the usage of OpenAI's two APIs and their imitations, as a table and a key in it.
# The table "" is the usage itself. The first count above zero is taken.
Places = tuple[tuple[str, str], ...]
PROMPT_TOKENS: Places = (("", "prompt_tokens"), ("", "input_tokens"))
OUTPUT_TOKENS: Places = (("", "completion_tokens"), ("", "output_tokens"))
TOTAL_TOKENS: Places = (("", "total_tokens"),)
CACHED_TOKENS: Places = (
    ("prompt_tokens_details", "cached_tokens"),
    ("input_tokens_details", "cached_tokens"),
    ("", "prompt_cache_hit_tokens"),  # DeepSeek
    ("", "cached_tokens"),  # Moonshot, Together
    ("", "num_cached_tokens"),  # Mistral
    ("", "cache_read_input_tokens"),  # LiteLLM
)
CACHE_WRITE_TOKENS: Places = (
    ("prompt_tokens_details", "cache_write_tokens"),
    ("input_tokens_details", "cache_write_tokens"),
    ("prompt_tokens_details", "cache_creation_input_tokens"),  # Alibaba
    ("", "cache_creation_input_tokens"),  # LiteLLM
)
REASONING_TOKENS: Places = (
    ("completion_tokens_details", "reasoning_tokens"),
    ("output_tokens_details", "reasoning_tokens"),
    ("", "reasoning_tokens"),  # SGLang
)


def _any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns))


# Wordings of errors. Each is searched for in the whole error, written as JSON in lower case.
NO_CREDIT = _any_of(
    r"insufficient_quota|credit_balance_exhausted|spend_limit_(exceeded|reached)|billing_(not_active|error)",
    r"reached your specified|credit balance is too low",  # Anthropic
    r"prepayment credits are depleted|exceeded its (monthly )?spending cap",  # Gemini
    r"exceeded_current_quota",  # Moonshot
    r"key limit exceeded",  # OpenRouter
    r'"code": "?1113\b',  # Z.ai
)
DAILY_QUOTA = _any_of(r"quotaid\W+\w*perday")  # Gemini
BAD_KEY = _any_of(r"invalid_api_key|authentication_error", r"api[ _]key[ _](not valid|invalid|expired)|valid api key")
NO_MODEL = _any_of(r"model_not_found|deploymentnotfound", r"not a valid model|model not exist|(unknown|invalid) model")
THROTTLED = _any_of(
    r"rate_limit|slow_down",
    r"too_many_requests|no_capacity",  # Azure
    r"resource_exhausted",  # Gemini
    r"throttling_?exception",  # Bedrock
    r"in_flight_budget",  # OpenRouter
)
RETRY_DELAY = _any_of(r"retrydelay\W+(\d+(?:\.\d+)?)s", r"retry (?:in|after) (\d+(?:\.\d+)?) ?s")  # Gemini, Azure
OVERFLOW = _any_of(
    r"context_length_exceeded|context_window_exceeded|contextwindowexceeded|exceed_context_size",
    r"maximum (context|model|prompt|input) (length|limit)",
    r"exceeds? (the )?(model's )?(available |maximum )?context",
    r"longer than the model's context",  # SGLang
    r"(prompt|input) (is )?too long|prompt: length",  # Anthropic, Bedrock
    r"too many (input )?tokens(?!,? please wait| per)",  # Bedrock, Cohere
    r"input token count.*exceeds|exceeds the maximum number of tokens allowed",  # Gemini
    r"input tokens exceed the configured limit",  # OpenAI
    r"'(messages|input)\[\d+\]\.(content|output)[^']*': string too long",  # OpenAI
    r"exceeded model token limit",  # Moonshot
    r"prompt exceeds max length",  # Z.ai
    r"range of input length should be",  # Alibaba
    r"reduce the length of the messages",  # Groq
    r"current length is \d+ while limit is",  # Cerebras
    r"`inputs` tokens \+ `max_new_tokens` must be",  # TGI, Together
)
FILTERED = _any_of(
    r"content[_ ]filter|_policy_violation|invalid_prompt|(cyber|bio)_policy|moderation",
    r"responsibleaipolicyviolation|content management policy|result of (our|the) safety system",  # Azure
    r"content exists risk",  # DeepSeek
    r"data_?inspection_?failed",  # Alibaba
    r'"code": "?1301\b',  # Z.ai
)
MALFORMED_CALL = _any_of(
    r"tool_use_failed|output_parse_failed",  # Groq
    r"malformed_function_call",  # Gemini
    r"invalid sequence as part of tooluse",  # Bedrock
    r"error parsing tool call",  # Ollama
    r"failed to parse input at pos",  # llama.cpp
)
