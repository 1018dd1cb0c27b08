"""Anthropic's Messages API as Vertex AI serves it."""

from typing import ClassVar

from engine.models.dialects.anthropic_messages import AnthropicMessages
from engine.models.dialects.wire import Json, encode
from engine.models.vendors import RequestRules

_LAST_BLOCK_END = b"}]}"  # of the block, the message's content and the message


class VertexMessages(AnthropicMessages):
    """The model is named in the path and the version in the body, and only blocks take cache marks."""

    headers: ClassVar[dict[str, str]] = {}

    def __init__(self, rules: RequestRules, model: str, stream: bool) -> None:
        super().__init__(rules)
        self._target = f"{model}:streamRawPredict" if stream else f"{model}:rawPredict"

    def path(self, base: str) -> str:
        return f"{base}/publishers/anthropic/models/{self._target}"

    def with_vendor_fields(self, fields: Json) -> Json:
        fields = {"anthropic_version": AnthropicMessages.headers["anthropic-version"], **fields}
        del fields["model"]
        return super().with_vendor_fields(fields)

    def move_cache_mark(self, body: tuple[bytes, ...]) -> tuple[bytes, ...]:
        """Move the mark that follows a conversation from the request itself to its last block."""
        opening, prefix, history, closing = body
        mark = b'"cache_control":' + encode(self.cache_mark)
        if not prefix.startswith(mark):
            return body
        prefix, history = prefix.removeprefix(mark + b","), history.removesuffix(_LAST_BLOCK_END)
        return opening, prefix, history, b"," + mark + _LAST_BLOCK_END, closing
