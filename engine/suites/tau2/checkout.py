"""The files of a tau2-bench checkout."""

import hashlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from engine.errors import InputError
from engine.suites.tau2.upstream import RESTORE, import_upstream

T = TypeVar("T")

BANKING = "banking_knowledge"
DOMAINS = ("airline", "retail", "telecom", BANKING)

_DATA = {
    "airline": ("db.json", "policy.md"),
    "retail": ("db.json", "policy.md"),
    "telecom": ("db.toml", "user_db.toml", "main_policy.md", "tech_support_manual.md"),
    BANKING: ("db.json", "documents/*.json", "prompts/**/*.md"),
}


class _Identified(msgspec.Struct):
    id: str


class Checkout:
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()
        self.code = self.path / "src" / "tau2"
        self.data = self.path / "data" / "tau2"
        if not (self.code / "domains").is_dir():
            raise InputError(f"{path} is not a checkout of tau2-bench: it has no src/tau2/domains. {RESTORE}")
        folders = ["environment", *(f"domains/{domain}" for domain in DOMAINS)]
        self.code_digest = _digest(file for folder in folders for file in _files(self.code / folder, "*.py"))
        self.data_digests = {domain: self._data_digest(domain) for domain in DOMAINS}
        self.modules = import_upstream(self.path, self.code_digest)

    def folder(self, domain: str) -> Path:
        return self.data / "domains" / domain

    def tasks_digest(self) -> str:
        return _digest(file for domain in DOMAINS for file in self._task_files(domain))

    def splits(self, domain: str) -> dict[str, set[str]]:
        """The ids in each. Banking has no splits, so all of its tasks are in the base."""
        if domain == BANKING:
            return {"base": {_decoded(file, _Identified).id for file in self._task_files(domain)}}
        return _decoded(self.folder(domain) / "split_tasks.json", dict[str, set[str]])

    def tasks(self, domain: str, ids: set[str]) -> Iterator[tuple[Path, dict[str, Any]]]:
        """Each as its JSON, with its file. Telecom has thousands, so only those that are wanted are decoded."""
        for file in self._task_files(domain):
            for task in [_decoded(file, msgspec.Raw)] if domain == BANKING else _decoded(file, list[msgspec.Raw]):
                if msgspec.json.decode(task, type=_Identified).id in ids:
                    yield file, msgspec.json.decode(task)

    def _data_digest(self, domain: str) -> str:
        return _digest(file for pattern in _DATA[domain] for file in _files(self.folder(domain), pattern))

    def _task_files(self, domain: str) -> list[Path]:
        return _files(self.folder(domain), "tasks/task_*.json" if domain == BANKING else "tasks.json")


def read(file: Path) -> bytes:
    try:
        return file.read_bytes()
    except OSError as error:
        raise InputError(f"{file} can't be read ({error.strerror}). {RESTORE}") from None


def _decoded(file: Path, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(read(file), type=shape)
    except msgspec.DecodeError as error:
        raise InputError(f"{file} is not as tau2-bench has it ({error}). {RESTORE}") from None


def _files(folder: Path, pattern: str) -> list[Path]:
    if not (files := sorted(folder.glob(pattern))):
        raise InputError(f"{folder} has no {pattern}. {RESTORE}")
    return files


def _digest(files: Iterable[Path]) -> str:
    hashed = hashlib.sha256()
    for file in files:
        hashed.update(read(file))
    return hashed.hexdigest()[:16]
