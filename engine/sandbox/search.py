"""Finding the policy documents that answer a query."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Protocol

import apsw

_MAX_TERMS = 64


class Index(Protocol):
    def rank(self, query: str) -> list[tuple[str, float]]:
        """The name and score of every document, best first."""


class KeywordIndex:
    """FTS5 with stemming and BM25. It is shared by all trials, and so kept outside their clones."""

    def __init__(self, documents: Mapping[str, str]) -> None:
        self._names = list(documents)
        self._db = apsw.Connection(":memory:")
        self._db.execute("create virtual table documents using fts5(name, text, tokenize = 'porter unicode61')")
        self._db.executemany("insert into documents values (?, ?)", documents.items())
        self._matches = lru_cache(maxsize=1024)(self._match)

    def rank(self, query: str) -> list[tuple[str, float]]:
        # Joined with AND, most natural queries would find nothing.
        scores = self._matches(" OR ".join(f'"{term}"' for term in re.findall(r"\w+", query)[:_MAX_TERMS]))
        return [*scores.items(), *((name, 0.0) for name in self._names if name not in scores)]

    def _match(self, terms: str) -> dict[str, float]:
        sql = "select name, -rank from documents where documents match ? order by rank, rowid"
        return dict(self._db.execute(sql, (terms,))) if terms else {}
