"""The keys of a campaign's [[suites]]."""

from pathlib import Path
from typing import Any, Literal

from msgspec import Struct, field

from engine.errors import InputError


class SuiteSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    kind: str = "folder"  # a built-in kind, or "file.py:function"
    path: str | None = None
    include: list[str] = field(default_factory=lambda: ["*"])
    exclude: list[str] = []
    failed_in: str | None = None  # a run: keep only the tasks that some model failed there
    seed: int = 0  # what Python families draw their tasks from
    framework: str | None = None  # thinkingbox: a checkout of microsoft/thinkingbox, for its prompts
    search: Literal["keyword", "embedding"] = "keyword"  # thinkingbox
    split: str = "base"  # tau2
    options: dict[str, Any] = {}  # for a kind that is not built in

    def __post_init__(self) -> None:
        if self.kind != "thinkingbox" and (self.framework or self.search != "keyword"):
            raise ValueError('framework and search apply only to kind = "thinkingbox".')
        if self.kind != "tau2" and self.split != "base":
            raise ValueError('split applies only to kind = "tau2".')
        if self.options and ":" not in self.kind:
            raise ValueError("options applies only to a kind that is not built in. Remove it.")

    def folder(self, beside: Path, where: str) -> Path:
        """The folder that `path` names, for a kind that needs one."""
        if self.path is None:
            raise InputError(f'{where} needs either a path, or kind = "bundled" and no path.')
        folder = beside / Path(self.path).expanduser()
        if not folder.is_dir():
            raise InputError(f"{where}: there is no folder {folder}. Paths are relative to the campaign file.")
        return folder
