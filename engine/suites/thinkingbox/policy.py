"""Answering upstream's policy search tools from an Index instead of a Typesense server."""

from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Literal

from engine.sandbox.search import Index, KeywordIndex

Search = Literal["keyword", "embedding"]


@dataclass(frozen=True)
class Library:
    """One scenario's policy documents."""

    documents: Mapping[str, str]
    index: Index
    search: Search

    @classmethod
    def of(cls, documents: Mapping[str, str], search: Search) -> "Library":
        if search == "keyword":
            return cls(documents, KeywordIndex(documents), search)
        from engine.suites.thinkingbox.embedding import EmbeddingIndex

        return cls(documents, EmbeddingIndex(documents), search)

    def hits(self, query: str) -> list[dict[str, Any]]:
        """In upstream's shape, where the distance rises down the list."""
        return [
            {
                "source": name,
                "score": round(1000 * score),
                "vector_distance": round(1 - score if self.search == "embedding" else 1 / (1 + score), 4),
                "text": self.documents[name],
            }
            for name, score in self.index.rank(query)
        ]


LIBRARY: ContextVar[Library] = ContextVar("library")
"""Upstream's tools find their client in a global, so the sandbox names its library here."""


class Typesense:
    """The two methods of upstream's client that its tools call."""

    def set_allowed_search_sources(self, _: list[str]) -> None:
        """The tools only ever clear this filter."""

    def universal_search_with_full_text(self, query: str, keywords: list[str] | None = None) -> list[dict[str, Any]]:
        return LIBRARY.get().hits(query)
