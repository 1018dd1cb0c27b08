"""Answering banking's `KB_search` tool from our own index.

The prompt and the tool are those of upstream's `bm25` variant, and the index is FTS5 with stemming.
"""

from collections.abc import Mapping
from functools import cached_property
from types import SimpleNamespace
from typing import Any, Self

from engine.sandbox.search import KeywordIndex

_NO_TIME = SimpleNamespace(retrieval_ms=0, postprocessing_ms=0, total_ms=0)


class DocumentSearch:
    """The three methods of upstream's retrieval pipeline that the tool calls."""

    def __init__(self, documents: Mapping[str, Any], results: int) -> None:
        self._documents, self._results = documents, results

    def __deepcopy__(self, memo: object) -> Self:
        """All trials share it."""
        return self

    @cached_property
    def _index(self) -> KeywordIndex:
        return KeywordIndex({name: f"{each.title}\n{each.content}" for name, each in sorted(self._documents.items())})

    def retrieve(self, query: str, return_timing: bool) -> SimpleNamespace:
        """The agent is shown the timing, so it is fixed to keep trials repeatable."""
        best = self._index.rank(query)[: self._results]
        return SimpleNamespace(results=[(name, score) for name, score in best if score], timing=_NO_TIME)

    def get_document_title(self, name: str) -> str:
        return str(self._documents[name].title)

    def get_document_content(self, name: str) -> str:
        return str(self._documents[name].content)
