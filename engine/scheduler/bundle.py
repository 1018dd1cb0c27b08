"""A campaign's files, packed for a machine that shares no disk with this one."""

import glob
import os
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from msgspec import Struct

from engine.campaign.campaign import Campaign
from engine.campaign.code import sources
from engine.campaign.selection import select, suite_folder
from engine.campaign.settings import Settings, SuiteSettings
from engine.errors import InputError

MAX_BUNDLE_BYTES = 2 << 30
_SUITE_PARTS = {"thinkingbox": ("dataset", "releases", "servers"), "folder": ("backends", "tasks")}


class Bundle(Struct):
    """Each file keeps its whole path, below a new root, and every path in the settings is made relative."""

    campaign: str
    settings: Settings
    files: dict[str, bytes]

    def unpack(self, root: Path) -> Path:
        """Gives the campaign file's place there."""
        (root / self.campaign).parent.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        return root / self.campaign


def pack(campaign: Campaign) -> Bundle:
    packer, settings = _Packer(campaign.path.parent), deepcopy(campaign.settings)
    for suite in settings.suites:
        packer.suite(suite, campaign)
    for entry in settings.models:
        entry.instructions, entry.agent = packer.file(entry.instructions), packer.function(entry.agent)
    for endpoint in settings.endpoints.values():
        endpoint.ca_file = packer.file(endpoint.ca_file)
    if settings.approver:
        settings.approver.function = packer.function(settings.approver.function)
    if sum(path.stat().st_size for path in packer.paths) > MAX_BUNDLE_BYTES:
        raise InputError(f"{campaign.path}: its files are over the {MAX_BUNDLE_BYTES >> 30} GiB that go to a cluster.")
    return Bundle(_rootless(campaign.path), settings, {_rootless(path): path.read_bytes() for path in packer.paths})


class _Packer:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.paths: set[Path] = set()

    def suite(self, suite: SuiteSettings, campaign: Campaign) -> None:
        folder = suite_folder(suite, self._folder)
        suite.kind, suite.path = "folder" if suite.kind == "bundled" else suite.kind, self._relative(folder)
        for part in _SUITE_PARTS[suite.kind]:
            self.paths.update(_files(folder / part))
        if suite.framework:
            framework = self._folder / Path(suite.framework).expanduser()
            self.paths.update(_files(framework / "thinkingbox"))
            suite.framework = self._relative(framework)
        if suite.failed_in:  # the earlier run stays here, so its choice of tasks goes instead
            chosen = select([suite], campaign.path, lint=False)
            suite.include, suite.failed_in = [glob.escape(name) for name in chosen], None

    def file(self, name: str | None) -> str | None:
        if name:
            self.paths.add(path := self._folder / Path(name).expanduser())
            return self._relative(path)
        return None

    def function(self, name: str | None) -> str | None:
        """A package's module is not sent: it must be installed there."""
        module, _, attribute = (name or "").rpartition(":")
        if not module.endswith(".py"):
            return name
        self.paths.update(sources(self._folder / module))
        return f"{self.file(module)}:{attribute}"

    def _relative(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._folder)).as_posix()


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _rootless(path: Path) -> str:
    return "/".join(Path(os.path.abspath(path)).parts[1:])
