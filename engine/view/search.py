"""Looking for a phrase in the text that a trial's page shows, whatever its case and spacing.

The system prompt and the tools' descriptions are left out, since a word in them would find every trial.
"""

import re
import unicodedata
from collections.abc import Iterator

from engine.records.results import possible_ids
from engine.records.run import DamagedRecord, Run
from engine.records.trial import Detail, Trial
from engine.view.index import Entry, RunIndex
from engine.view.transcript import readable_lines

_CONTEXT_CHARS = 70
# White space, which only two words need between them. It is atomic, or each mark in a phrase would double the time.
_GAP = r"(?>\s+|(?<!\w)|(?!\w))"
_ADDED_WORDS = "agent: call message null, says, asks for, is given the result, gives no whole reply: it is empty, error"
"""What the page writes around the stored text."""
_ESCAPE = re.compile(r'\\(["\\/nrt])')


class Search:
    """Decoding a record takes many times as long as reading it, so most are ruled out by their bytes.

    The bytes must hold each ASCII word of the phrase, unless the page adds it. Other characters may be escaped.
    """

    def __init__(self, phrase: str) -> None:
        phrase = _composed(phrase)
        self._pattern = re.compile(_GAP.join(map(re.escape, re.findall(r"\w+|\S", phrase))), re.IGNORECASE)
        self._words = {word.encode() for word in re.findall("[a-z0-9_]+", phrase.lower()) if word not in _ADDED_WORDS}
        self._words_in_results: dict[str, set[bytes]] = {}

    def excerpt(self, index: RunIndex, entry: Entry) -> str | None:
        """The phrase with the text around it, if the trial has it."""
        if not entry.outcome.has_error and not self._has_every_word(index.run, entry):
            return None  # an error's message is in the slim record, so those are always read
        trial = index.trial(entry)
        try:
            detail = index.run.detail(trial)
        except DamagedRecord:
            return None
        for text in map(_composed, _texts(trial, detail)):
            if match := self._pattern.search(text):
                return " ".join(text[max(0, match.start() - _CONTEXT_CHARS) : match.end() + _CONTEXT_CHARS].split())
        return None

    def _has_every_word(self, run: Run, entry: Entry) -> bool:
        try:
            with open(f"{run.path}/details/{entry.path.name}", "rb", buffering=0) as file:
                file.seek(entry.detail_offset)
                stored = file.read(entry.detail_size)
        except OSError:
            return True  # reading it properly says what is wrong
        missing = self._words - self._words_in(stored)
        if missing:
            for name in possible_ids(stored):
                missing -= self._words_in_result(run, name)
        return not missing or b'"packed_effects"' in stored

    def _words_in_result(self, run: Run, name: str) -> set[bytes]:
        if name not in run.results:
            return set()
        if name not in self._words_in_results:
            self._words_in_results[name] = self._words_in((run.results.text(name) or "").encode())
        return self._words_in_results[name]

    def _words_in(self, content: bytes) -> set[bytes]:
        lowered = content.lower()
        return {word for word in self._words if word in lowered}


def _composed(text: str) -> str:
    """An accent looks the same whether or not it is a character of its own."""
    return unicodedata.normalize("NFC", text)


def _texts(trial: Trial, detail: Detail) -> Iterator[str]:
    for finding in (*detail.findings, *detail.notes):
        yield f"{finding.kind} {finding.place} {finding.text} {finding.cause}"
    for line in readable_lines(detail):
        yield line.text
        if "\\" in line.text:
            yield _ESCAPE.sub(lambda escape: " " if escape[1].isalpha() else escape[1], line.text)
    yield from (*detail.reasons.values(), trial.error, detail.traceback)
