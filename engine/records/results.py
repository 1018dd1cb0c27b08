"""Long tool results. Many trials get the same ones, so a run stores each once, and messages hold its id."""

import hashlib
from pathlib import Path

import msgspec

from engine.records.lines import GrowingFiles
from engine.records.transcript import Result

_ID_CHARS = 16


def result_id(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=_ID_CHARS // 2).hexdigest()


def possible_ids(stored_detail: bytes) -> list[str]:
    """Every result id in a full record, found without decoding it. A column named "result" may add false ones."""
    return [rest[:_ID_CHARS].decode(errors="replace") for rest in stored_detail.split(b',"result":"')[1:]]


class SharedResults:
    """A run's results, for reading. One that is damaged counts as missing."""

    def __init__(self, run: Path) -> None:
        self._files = GrowingFiles(run / "results", msgspec.json.Decoder(Result))
        self._places: dict[str, tuple[Path, int]] = {}

    def catch_up(self) -> None:
        for result, path, offset in self._files.new_records():
            if result_id(result.text) == result.id:
                self._places[result.id] = path, offset

    def __contains__(self, name: str) -> bool:
        """As of the last time that it caught up."""
        return name in self._places

    def text(self, name: str) -> str | None:
        if name not in self._places:
            self.catch_up()
        place = self._places.get(name)
        return self._files.record_at(*place).text if place else None
