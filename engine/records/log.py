"""Appending to a run. Each writer has files of its own, so no file is ever reopened or shared."""

import contextlib
import itertools
import os
import secrets
import threading
import time
import zlib
from collections import deque
from pathlib import Path
from typing import Self

import msgspec

from engine.files.writing import replace_file, sync_folder
from engine.records.many_effects import packed
from engine.records.replies import FOLDER, SavedReply
from engine.records.results import result_id
from engine.records.spend import Charge, Role, Spend, Total
from engine.records.transcript import Message, Prompt, Result
from engine.records.trial import Detail, Slot, Trial
from engine.records.values import as_builtin, digest

SYNC_SECONDS = 0.5
_SHARED_FROM_CHARS = 160
_REMEMBERED_RESULTS = 20_000
_REPLY_FILE_BYTES = 8 << 20
_encode = msgspec.json.Encoder(enc_hook=as_builtin).encode


class JournalSums(msgspec.Struct):
    """A closed journal's sums, which spare readers its lines for as long as its size is the same."""

    size: int
    totals: list[Total]


def add_to_totals(
    totals: dict[tuple[str, Role], Total], model: str, role: Role, spend: Spend, known_usd: float
) -> None:
    if (total := totals.get((model, role))) is None:
        total = totals[model, role] = Total(model, role, Spend.nothing())
    total.spend.add(spend)
    total.known_usd += known_usd


def prompt_id(prompt: Prompt) -> str:
    return digest(prompt.system, prompt.tools)


def store_prompt(run: Path, prompt: Prompt) -> None:
    replace_file(run / "prompts" / f"{prompt_id(prompt)}.json", _encode(prompt))


def new_log_name() -> str:
    return f"{time.strftime('%Y%m%dT%H%M%S', time.gmtime())}-{secrets.token_hex(3)}"


class Log:
    """One writer. A record reaches its file at once, and a thread syncs it within a second.

    Every method raises OSError when the disk is full or failing, or the run's folder has gone.
    """

    def __init__(self, run: Path, name: str | None = None) -> None:
        self.name = name or new_log_name()
        run = run.absolute()  # an agent or a tool may change directory
        # A trial's line implies that its other records exist, so it is the last to be written and synced.
        self._files = [_File(run / kind / f"{self.name}.jsonl") for kind in ("spend", "results", "details", "trials")]
        self._spend, self._results, self._details, self._trials = self._files
        self._replies = _ReplyFiles(run / FOLDER, self.name)
        self._totals: dict[tuple[str, Role], Total] = {}
        self._stored_results: set[str] = set()
        self._closing = threading.Event()
        self._syncer = threading.Thread(target=self._sync_until_closed, name="statecheck-sync", daemon=True)
        self._syncer.start()

    def charge(self, charge: Charge) -> None:
        self._spend.append(_encode(charge) + b"\n")
        add_to_totals(self._totals, charge.model, charge.role, charge.spend, charge.spend.usd or 0.0)

    def reply(self, reply: SavedReply) -> None:
        self._replies.append(reply)

    def trial(self, trial: Trial, detail: Detail) -> None:
        request = next((message for message in detail.messages if message.role == "user"), None)
        messages = [
            self._shared(message)
            if (message.role == "tool" or message is request) and len(message.text) >= _SHARED_FROM_CHARS
            else message
            for message in detail.messages
        ]
        line = _encode(msgspec.structs.replace(packed(detail), messages=messages)) + b"\n"
        trial.detail, trial.log = (self._details.size, len(line), zlib.crc32(line)), self.name
        self._details.append(line)
        self._trials.append(_encode(trial) + b"\n")
        if trial.conversed:
            self._replies.release((trial.model, trial.task, trial.repeat))

    def _shared(self, message: Message) -> Message:
        name = result_id(message.text)
        if name not in self._stored_results:
            if len(self._stored_results) >= _REMEMBERED_RESULTS:
                self._stored_results.clear()
            self._results.append(_encode(Result(name, message.text)) + b"\n")
            self._stored_results.add(name)
        return msgspec.structs.replace(message, text="", result=name)

    def _sync_until_closed(self) -> None:
        closing = False
        while not closing:
            closing = self._closing.wait(SYNC_SECONDS)
            spent = self._replies.take_spent()  # before the sync, so that the trials that replace them are on disk
            for file in (*self._replies.files, *self._files):
                file.sync()
            for file in spent:
                file.delete()

    def close(self) -> None:
        self._replies.end_file()
        self._closing.set()
        self._syncer.join()
        for file in (*self._replies.files, *self._files):
            file.close()
        if self._totals and os.path.exists(self._spend.path):
            with contextlib.suppress(OSError):  # only a shortcut: the journal has it all
                sums = JournalSums(self._spend.size, list(self._totals.values()))
                replace_file(self._spend.path.with_suffix(".totals"), _encode(sums))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class _ReplyFiles:
    """A series of files, each of which can be deleted once all the trials in it have finished."""

    def __init__(self, folder: Path, name: str) -> None:
        self._paths = (folder / f"{name}-{number}.jsonl" for number in itertools.count(1))
        self._unfinished: dict[_File, set[Slot]] = {}
        self._newest: _File | None = None
        self._spent: deque[_File] = deque()

    @property
    def files(self) -> list["_File"]:
        return list(self._unfinished)

    def append(self, reply: SavedReply) -> None:
        if self._newest is None:
            self._newest = _File(next(self._paths))
            self._unfinished[self._newest] = set()
        self._newest.append(_encode(reply) + b"\n")
        self._unfinished[self._newest].add(reply.slot)
        if self._newest.size >= _REPLY_FILE_BYTES:
            self.end_file()

    def end_file(self) -> None:
        self._newest = None
        self.release(None)

    def release(self, finished: Slot | None) -> None:
        for file, slots in list(self._unfinished.items()):
            slots.discard(finished)
            if not slots and file is not self._newest:
                del self._unfinished[file]
                self._spent.append(file)

    def take_spent(self) -> list["_File"]:
        return [self._spent.popleft() for _ in range(len(self._spent))]


class _File:
    """Holds whole lines only. It is made by its first line, so that no reader meets an empty file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.size = 0
        self._synced = 0
        self._descriptor: int | None = None
        self._sync_failure: OSError | None = None

    def append(self, line: bytes) -> None:
        if self._sync_failure:
            raise self._sync_failure
        if self._descriptor is None:
            self.path.parent.mkdir(exist_ok=True)
            self._descriptor = os.open(self.path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o666)
        try:
            written = os.write(self._descriptor, line)
            while written < len(line):
                written += os.write(self._descriptor, line[written:])
        except OSError:
            os.ftruncate(self._descriptor, self.size)
            raise
        self.size += len(line)

    def sync(self) -> None:
        size = self.size
        if self._descriptor is None or size == self._synced:
            return
        try:
            os.fsync(self._descriptor)
            self.path.stat()  # writes to a deleted file succeed, and are lost
            if not self._synced:
                sync_folder(self.path.parent)
                sync_folder(self.path.parent.parent)
            self._synced = size
        except OSError as failure:
            self._sync_failure = failure

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    def delete(self) -> None:
        self.close()
        with contextlib.suppress(OSError):  # the next resume tidies up
            self.path.unlink()
