"""A campaign file, and the trials that a command selects from it."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from engine.agents.kinds import load_agent
from engine.agents.protocol import Agent, AgentContext
from engine.agents.settings import ModelChoice
from engine.config.settings import Settings, read_settings
from engine.errors import InputError, suggest
from engine.models.resolved import ResolvedModel
from engine.records.manifest import TaskPin
from engine.records.run import Run
from engine.records.spend import Role
from engine.records.values import storable
from engine.suites.protocol import Case
from engine.suites.selection import select
from engine.trial.config import TrialConfig
from engine.usercode import load_function


@dataclass(frozen=True)
class Campaign:
    """Each part is loaded and checked when it is first used. That reads no key and calls no model."""

    path: Path
    settings: Settings

    @property
    def output(self) -> Path:
        return self.path.parent / Path(self.settings.output or f"runs/{self.path.stem}").expanduser()

    @cached_property
    def agents(self) -> Mapping[str, Agent]:
        settings = self.settings
        tokens = [each.token_variable for each in settings.models if each.token_variable]
        agents: dict[str, Agent] = {}
        for n, each in enumerate(settings.models):
            where = f"{self.path}: models[{n}]"
            if each.name in agents:
                raise InputError(f'{where} repeats the name "{each.name}". Give each entry its own.')
            if "approval" in each.guards and settings.approver is None:
                raise InputError(f"{where} has the approval guard. Add [approver], with a model or a function.")
            agents[each.name] = load_agent(each, AgentContext(where, self.path.parent, settings.endpoints, tokens))
        return agents

    @cached_property
    def config(self) -> TrialConfig:
        settings, models = self.settings, dict(self._role_models())
        function = settings.approver and settings.approver.function
        approve = load_function(function, self.path.parent, f"{self.path}: approver.function") if function else None
        return TrialConfig(
            seed=settings.seed,
            limits=storable(settings.limits),
            faults=settings.faults,
            models=models,
            nudges=settings.user.nudges if settings.user else 0,
            claims=settings.judge.claims if settings.judge else False,
            approve=approve,
        )

    @cached_property
    def cases(self) -> Mapping[str, Case]:
        return select(self.settings.suites, self.path)

    def unlinted_case(self, task: str) -> Case:
        cases = select(self.settings.suites, self.path, lint=False)
        if task not in cases:
            raise InputError(f'{self.path} has no task "{task}". {suggest(task, cases)}')
        return cases[task]

    def select(
        self, agents: Iterable[Agent] | None = None, cases: Iterable[Case] | None = None, repeats: int | None = None
    ) -> "Selection":
        """Trials to run. Whatever is not given is the campaign's own."""
        if agents is None and not self.settings.models:
            raise InputError(
                f'{self.path} names no model. Add [[models]] with a name and an endpoint, or simulated = "steady".'
            )
        # Before any agent is imported, since it may import an app, whose file must by then stand for a clone.
        chosen = self.cases if cases is None else {case.id: case for case in cases}
        selection = Selection(
            campaign=self,
            agents=self.agents if agents is None else {agent.name: agent for agent in agents},
            config=self.config,
            cases=chosen,
            repeats=repeats or self.settings.repeats,
            stop_at_first_failure=self.settings.stop_at_first_failure,
            adaptive=self.settings.adaptive,
            in_process=cases is not None,
        )
        if not all(agent.simulated for agent in selection.agents.values()):
            self._require_roles(selection.cases.values())
        return selection

    def _require_roles(self, cases: Iterable[Case]) -> None:
        """Real agents need it said who plays the user and who judges, so that neither is chosen by default."""
        if self.settings.user is None:
            raise InputError(f"{self.path} must say what plays the user. Add [user] with a model, or scripted = true.")
        if self.settings.judge is None and (count := sum(bool(case.rubrics) for case in cases)):
            raise InputError(
                f"{self.path} selects {count} tasks with rubrics, and must say what judges them. "
                "Add [judge] with an endpoint and a model, or skip = true."
            )

    def _role_models(self) -> Iterator[tuple[Role, ResolvedModel]]:
        settings = self.settings
        roles: list[tuple[Role, ModelChoice | None, str]] = [
            ("user", settings.user, "scripted"),
            ("judge", settings.judge, "skip"),
            ("approver", settings.approver, "function"),
        ]
        for role, choice, otherwise in roles:
            if choice and not getattr(choice, otherwise):
                yield role, choice.resolve(settings.endpoints, self.path.parent, f"{self.path}: [{role}]")
            elif choice and (choice.endpoint or choice.model):
                raise InputError(f"{self.path}: [{role}] has both {otherwise} and a model. Keep one.")


class Part(Struct, frozen=True):
    """Some of a selection's trials: these models on these tasks, for their first repeats."""

    models: list[str]
    tasks: list[str]
    repeats: int


@dataclass(frozen=True, kw_only=True)
class Selection:
    """The trials of a run: these agents on these cases, `repeats` times, within the campaign's limits and budget."""

    campaign: Campaign
    agents: Mapping[str, Agent]
    config: TrialConfig
    cases: Mapping[str, Case]
    repeats: int = 1
    stop_at_first_failure: bool = False
    adaptive: bool = False
    in_process: bool = True  # a worker elsewhere loads the campaign file, which would not give it these cases
    part_of: "Selection | None" = None  # which the run stays pinned to

    @property
    def part(self) -> Part | None:
        return Part(list(self.agents), list(self.cases), self.repeats) if self.part_of else None

    def only(self, part: Part) -> "Selection":
        """The part's trials. A name that this selection lacks is passed over."""
        agents = {name: self.agents[name] for name in part.models if name in self.agents}
        cases = {name: self.cases[name] for name in part.tasks if name in self.cases}
        return replace(self, agents=agents, cases=cases, repeats=part.repeats, part_of=self)

    @cached_property
    def task_pins(self) -> dict[str, TaskPin]:
        return {name: case.pin() for name, case in self.cases.items()}

    def models(self) -> list[ResolvedModel]:
        """Every provider's model that its trials may call."""
        return [*(agent.model for agent in self.agents.values() if agent.model), *self.config.models.values()]


def load_campaign(path: Path) -> Campaign:
    return Campaign(path, read_settings(path))


def campaign_of(run: Run, path: Path | None = None) -> Campaign:
    """The campaign that made a run, as it stands now."""
    if run.manifest.source != "statecheck":
        raise InputError(f"{run.path} was imported from {run.manifest.source}, so it has no campaign to go back to.")
    path = path or Path(os.path.relpath(run.path.resolve() / run.manifest.campaign))
    if not path.is_file():
        raise InputError(f"The campaign of {run.path} is not at {path}. Say where it is with --campaign.")
    return load_campaign(path)
