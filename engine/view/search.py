"""Looking for a phrase in the text that a trial's page shows, whatever its case and spacing."""

import re
from collections.abc import Iterator

from engine.records.results import possible_ids
from engine.records.run import DamagedRecord, Run
from engine.records.trial import Detail, Trial
from engine.view.index import Entry, RunIndex
from engine.view.transcript import readable_lines

_CONTEXT_CHARS = 70
_GAP = r"(?:\s+|(?<!\w)|(?!\w))"  # white space, which only two words need between them


class Search:
    """Decoding a record takes many times as long as reading it, so most are ruled out by their bytes.

    The bytes must hold each ASCII word of the phrase. Other characters may be stored as escapes.
    """

    def __init__(self, phrase: str) -> None:
        self._pattern = re.compile(_GAP.join(map(re.escape, re.findall(r"\w+|\S", phrase))), re.IGNORECASE)
        self._words = {word.lower().encode() for word in re.findall("[A-Za-z0-9_]+", phrase)}
        self._words_in_results: dict[str, set[bytes]] = {}

    def excerpt(self, index: RunIndex, entry: Entry) -> str | None:
        """The phrase with the text around it, if the trial has it."""
        if entry.outcome.status != "error" and not self._has_every_word(index.run, entry):
            return None  # an error's message is in the slim record, so those are always read
        trial = index.trial(entry)
        try:
            detail = index.run.detail(trial)
        except DamagedRecord:
            return None
        for text in _texts(trial, detail):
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


def _texts(trial: Trial, detail: Detail) -> Iterator[str]:
    for finding in (*detail.findings, *detail.notes):
        yield f"{finding.kind} {finding.place} {finding.text}"
    for line in readable_lines(detail):
        yield line.text
    yield from (*detail.reasons.values(), trial.error, detail.traceback)
