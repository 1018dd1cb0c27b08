"""A campaign's files, packed for a machine that shares no disk with this one."""

import glob
import os
from collections.abc import Iterator
from copy import deepcopy
from pathlib import Path

from msgspec import Struct

from engine.config.campaign import Campaign
from engine.config.file_pins import pinned_paths
from engine.config.settings import Settings
from engine.errors import InputError
from engine.suites.selection import select
from engine.usercode import sources

MAX_BUNDLE_BYTES = 2 << 30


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
    for path in {path for case in campaign.cases.values() for path in case.suite.files}:
        packer.paths.update([path] if path.is_file() else _files(path))
    packer.paths.update(pinned_paths(campaign))
    for suite in settings.suites:
        if suite.failed_in:  # the earlier run stays here, so its choice of tasks goes instead
            chosen = select([suite], campaign.path, lint=False)
            suite.include, suite.failed_in = [glob.escape(name) for name in chosen], None
        suite.kind = packer.function(suite.kind) or suite.kind
        suite.path, suite.framework = packer.relative(suite.path), packer.relative(suite.framework)
    for agent in settings.models:
        agent.instructions = packer.file(agent.instructions)
        agent.agent, agent.kind = packer.function(agent.agent), packer.function(agent.kind)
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

    def relative(self, name: str | None) -> str | None:
        return name and os.path.relpath(self._folder / Path(name).expanduser(), self._folder)

    def file(self, name: str | None) -> str | None:
        if name:
            self.paths.add(self._folder / Path(name).expanduser())
        return self.relative(name)

    def function(self, name: str | None) -> str | None:
        """A package's module is not sent: it must be installed there."""
        module, _, attribute = (name or "").rpartition(":")
        if not module.endswith(".py"):
            return name
        self.paths.update(sources(self._folder / module))
        return f"{self.file(module)}:{attribute}"


def _files(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
        yield from (Path(parent, name) for name in names if not name.startswith("."))


def _rootless(path: Path) -> str:
    return "/".join(Path(os.path.abspath(path)).parts[1:])
