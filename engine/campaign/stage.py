"""A campaign made ready to run trials in this process."""

from collections.abc import Callable, Mapping
from typing import Self

from msgspec.structs import replace

from engine.campaign.campaign import Campaign
from engine.campaign.entry import Entry
from engine.models.protocol import Model
from engine.models.providers import Providers
from engine.models.simulated import SimulatedModel
from engine.records.spend import Charge
from engine.records.transcript import Prompt
from engine.records.trial import Detail, Trial
from engine.records.values import storable
from engine.sandbox.protocol import Backend
from engine.suites.suite import Case
from engine.trial.episode import Agent
from engine.trial.run import Cast, Outside, Records, run_trial, settle
from engine.trial.tab import Tab


def prompt_for(instructions: str, backend: Backend) -> Prompt:
    return Prompt((*filter(None, [instructions]), *backend.instructions), tuple(backend.tools.values()))


class Stage:
    """Holds the connections and the quotas. `agents` are the entries that are reached over MCP."""

    def __init__(
        self,
        campaign: Campaign,
        journal: Callable[[Charge], None],
        *,
        agents: Mapping[str, Agent] | None = None,
        share: float = 1.0,
    ) -> None:
        self.campaign, self._journal, self._agents = campaign, journal, agents or {}
        self.providers = Providers(share)
        self._roles = {role: self.providers.model(route) for role, route in campaign.roles.items()}
        self._players = {name: self._player(entry) for name, entry in campaign.entries.items()}
        self._prompts: dict[tuple[str, int], Prompt] = {}
        self._casts: dict[tuple[str, int], Cast] = {}

    async def __aenter__(self) -> Self:
        await self.providers.__aenter__()
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.providers.__aexit__(*exception)

    async def trial(self, model: str, task: str, repeat: int, attempt: int = 1) -> Records:
        case = self.campaign.cases[task]
        return await run_trial(case, self.cast(model, case), Tab(model, task, repeat, attempt, self._journal))

    async def regrade(self, trial: Trial, detail: Detail) -> Records:
        """The next revision of a stored trial. The judge may be asked, and the agent never is."""
        trial = replace(trial, revision=trial.revision + 1)
        detail = replace(detail, revision=trial.revision, answers=dict(detail.answers))
        tab = Tab(trial.model, trial.task, trial.repeat, trial.attempt, self._journal)
        await settle(self.campaign.cases[trial.task], self._roles.get("judge"), tab, trial, detail)
        return trial, detail

    def cast(self, model: str, case: Case) -> Cast:
        key = model, id(case.backend)
        if key not in self._casts:
            entry, settings = self.campaign.entries[model], self.campaign.settings
            # Entries that share a prompt share its encodings.
            prompt = self._prompts.setdefault(
                (entry.instructions, key[1]), prompt_for(entry.instructions, case.backend)
            )
            self._casts[key] = Cast(
                agent=self._players[model],
                prompt=prompt,
                limits=replace(case.suite.limits, **storable(settings.limits)),
                seed=settings.seed,
                user=self._roles.get("user"),
                judge=self._roles.get("judge"),
                approver=self._roles.get("approver"),
                approve=self.campaign.approve,
                guards=entry.settings.guards,
                faults=settings.faults,
            )
        return self._casts[key]

    def _player(self, entry: Entry) -> Model | SimulatedModel | Outside:
        price = entry.settings.price
        if entry.route:
            return self.providers.model(entry.route)
        if entry.simulation:
            return SimulatedModel(entry.simulation, price)
        return Outside(entry.function or self._agents[entry.name], price.charge if price else None)
