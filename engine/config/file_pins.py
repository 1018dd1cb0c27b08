"""Hashes of the project's own code, and of the files that a campaign lists."""

import glob
import hashlib
import os
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from engine.agents.protocol import Agent
from engine.config.campaign import Campaign
from engine.config.imports import project_modules
from engine.errors import InputError
from engine.records.manifest import FilePins
from engine.records.values import digest
from engine.suites.protocol import Case
from engine.usercode import file_named


class FilePinner:
    """Names are relative, so that the pins are the same wherever the project is."""

    def __init__(self, campaign: Campaign, run: Path) -> None:
        self.paths: set[Path] = set()  # of all that it has pinned
        self._campaign = campaign
        self._folder = campaign.path.parent
        self._run = run.resolve()
        self._code: dict[frozenset[Path], FilePins] = {}

    def of_campaign(self) -> FilePins:
        return self._listed(self._campaign.settings.files, str(self._campaign.path))

    def of_agent(self, agent: Agent) -> FilePins:
        """A declared version stands for the agent's own code."""
        code = [] if agent.version else list(agent.code_files)
        approver = self._campaign.settings.approver
        if "approval" in agent.settings.guards and approver and approver.function:
            code.append(file_named(approver.function, self._folder))
        return self._imported(code) | self._listed(agent.settings.files, agent.context.where)

    def of_backend(self, case: Case) -> FilePins:
        return self._imported(case.suite.backend_code.get(case.backend.name, ()))

    def of_checks(self, case: Case) -> FilePins:
        return self._imported(file_named(name, Path(case.source).parent) for name in case.python_checks)

    def _imported(self, files: Iterable[Path]) -> FilePins:
        starts = frozenset(files)
        if starts not in self._code:
            hashes = defaultdict(set)  # two folders may each have a file of one name
            for root, file in project_modules(starts):
                hashes[Path(os.path.relpath(file, root)).as_posix()].add(self._hash(file))
            self._code[starts] = {name: digest(sorted(hashes[name])) for name in sorted(hashes)}
        return self._code[starts]

    def _listed(self, patterns: Iterable[str], where: str) -> FilePins:
        """A pattern has a pin of its own, which changes when a file is added or removed."""
        pins = {}
        for pattern in patterns:
            matches = self._matches(pattern)
            if not matches:
                raise InputError(
                    f'{where}: files lists "{pattern}", which matches no file. Paths are relative to the campaign file.'
                )
            pins[pattern] = digest(matches)
            pins |= {name: digest([self._hash(self._folder / name)]) for name in matches}
        return pins

    def _matches(self, pattern: str) -> list[str]:
        """A folder stands for all that is in it."""
        found = [
            Path(name)
            for each in (pattern, f"{pattern}/**")
            for name in glob.glob(each, root_dir=self._folder, recursive=True)
        ]
        return sorted({path.as_posix() for path in found if self._is_source(self._folder / path)})

    def _is_source(self, path: Path) -> bool:
        return path.is_file() and "__pycache__" not in path.parts and not path.resolve().is_relative_to(self._run)

    def _hash(self, path: Path) -> str:
        """Line ends and a byte-order mark don't count, since git and editors change them."""
        self.paths.add(path)
        try:
            return hashlib.sha256(path.read_bytes().removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()
        except OSError as error:
            raise InputError(f"{path} can't be read, so it can't be pinned: {error.strerror}.") from None


def pinned_paths(campaign: Campaign) -> set[Path]:
    pinner = FilePinner(campaign, campaign.output)
    pinner.of_campaign()
    for agent in campaign.agents.values():
        pinner.of_agent(agent)
    for case in campaign.cases.values():
        pinner.of_backend(case)
        pinner.of_checks(case)
    return pinner.paths
