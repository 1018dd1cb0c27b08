"""Usage as OpenAI's two APIs count it, where the cache is part of the prompt and reasoning is part of the output."""

import msgspec

from engine.models import vendors
from engine.models.dialects.wire import MOST_TOKENS, Count, Json
from engine.records.spend import Spend


def openai_spend(usage: Json) -> Spend:
    prompt = _count(usage, vendors.PROMPT_TOKENS)
    if not prompt:
        raise ValueError("The usage counts no prompt.")
    cached = min(_count(usage, vendors.CACHED_TOKENS), prompt)
    written = min(_count(usage, vendors.CACHE_WRITE_TOKENS), prompt - cached)
    stated_output = _count(usage, vendors.OUTPUT_TOKENS)
    # xAI and Gemini count reasoning in the total alone.
    output = max(stated_output, _count(usage, vendors.TOTAL_TOKENS) - prompt)
    reasoning = min(_count(usage, vendors.REASONING_TOKENS) or output - stated_output, output)
    return Spend(None, None, 1, prompt - cached - written, cached, written, output - reasoning, reasoning)


def _count(usage: Json, places: vendors.Places) -> int:
    for table_name, key in places:
        table = usage.get(table_name) if table_name else usage
        if isinstance(table, dict) and (count := table.get(key)):
            if type(count) is int and 0 < count <= MOST_TOKENS:
                return count
            return int(msgspec.convert(count, Count, strict=False))
    return 0
