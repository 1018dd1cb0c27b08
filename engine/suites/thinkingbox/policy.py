"""Answering upstream's policy search tools from an Index instead of a Typesense server.

Keyword search is FTS5 with stemming and BM25, over whole documents. Typesense combines keywords with its `ts/e5-small`
embedding, which in effect sets the order. Search can't change the verdict on a given set of calls, but an agent that
reads other policies may make other calls.
"""

from collections.abc import Mapping
from contextvars import ContextVar
from typing import Any, Literal

from engine.sandbox.search import Index, KeywordIndex

SearchKind = Literal["keyword", "embedding"]


class PolicySearch:
    """One scenario's policy documents."""

    def __init__(self, documents: Mapping[str, str], kind: SearchKind) -> None:
        self.documents, self.kind = documents, kind
        if kind == "keyword":
            self.index: Index = KeywordIndex(documents)
        else:
            from engine.suites.thinkingbox.embedding import EmbeddingIndex

            self.index = EmbeddingIndex(documents)

    def hits(self, query: str) -> list[dict[str, Any]]:
        """In upstream's shape, where the distance rises down the list."""
        return [
            {
                "source": name,
                "score": round(1000 * score),
                "vector_distance": round(1 - score if self.kind == "embedding" else 1 / (1 + score), 4),
                "text": self.documents[name],
            }
            for name, score in self.index.rank(query)
        ]


POLICY_SEARCH: ContextVar[PolicySearch] = ContextVar("policy_search")
"""Upstream's tools find their client in a global, so the sandbox names its own search here."""


class Typesense:
    """The two methods of upstream's client that its tools call."""

    def set_allowed_search_sources(self, _: list[str]) -> None:
        """The tools only ever clear this filter."""

    def universal_search_with_full_text(self, query: str, keywords: list[str] | None = None) -> list[dict[str, Any]]:
        return POLICY_SEARCH.get().hits(query)
