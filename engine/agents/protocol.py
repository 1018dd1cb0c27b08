"""What the engine knows of an agent, whatever its kind."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.agents.settings import AgentSettings
from engine.files.text import read_text
from engine.models.providers import Providers
from engine.models.resolved import ResolvedModel
from engine.models.settings import Endpoint
from engine.records.manifest import ModelPin
from engine.records.spend import Spend
from engine.records.values import digest, storable
from engine.redact import likely_secrets
from engine.suites.protocol import Case
from engine.trial.conversation import Conversation


@dataclass(frozen=True)
class AgentContext:
    """What an agent may need from the rest of its campaign."""

    where: str  # its place in the campaign file, for messages
    folder: Path = Path()  # that its paths are relative to
    endpoints: Mapping[str, Endpoint] = field(default_factory=dict)
    token_variables: Collection[str] = ()  # which hold the tokens of the campaign's webhooks and connectors


@dataclass(frozen=True, kw_only=True)
class AgentLimits:
    concurrency: int | None = None  # trials at once
    open_files: int = 0  # for each trial, besides its connections to models
    one_worker: str = ""  # why it can't be spread over processes
    local: bool = False  # it can't be sent to a cluster


class Agent(ABC):
    """A kind of agent implements `act` and `behavior`. The rest has defaults."""

    model: ResolvedModel | None = None  # the provider's model that the engine calls for it
    code_files: Sequence[Path] = ()  # its Python files, which are pinned along with what they import
    simulated = False
    repeatable = False  # given the same replies, it makes the same requests
    seconds_per_call: float | None = None  # where that is known beforehand
    metered = True  # the engine sees all that it spends, so a trial with no charge was free

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        self.settings, self.context, self.name, self.price = settings, context, settings.name, settings.price
        self.limits = AgentLimits(concurrency=settings.concurrency)
        self.instructions = read_text(context.folder / settings.instructions).strip() if settings.instructions else ""

    @abstractmethod
    async def act(self, conversation: Conversation) -> None:
        """Take the agent's side until the conversation ends. An exception makes the trial an error."""

    @abstractmethod
    def behavior(self) -> dict[str, Any]:
        """All that shapes what it does, apart from its instructions. A run refuses to resume if this changes."""

    def check(self, cases: Collection[Case]) -> None:
        """Raise InputError if it can't work. This comes before anything is spent, and starts nothing."""
        if self.model:
            self.model.require_key()

    @asynccontextmanager
    async def started(self, providers: Providers, cases: Collection[Case]) -> AsyncIterator[None]:
        """Hold what its trials share in one process, such as a server."""
        yield

    def cost(self, spend: Spend) -> None:
        """Price one of its calls in place, if there is a price."""
        if self.model:
            self.model.cost(spend)
        elif self.price:
            self.price.charge(spend)

    def price_pin(self) -> dict[str, Any] | None:
        if self.model:
            return self.model.price_pin()
        return {"source": "campaign", **storable(self.price)} if self.price else None

    def secrets(self, *others: str) -> list[str]:
        return likely_secrets([*self.context.token_variables, *self.key_variables()], others)

    def key_variables(self) -> list[str]:
        """Those that hold the keys of the campaign's endpoints."""
        endpoints = [*self.context.endpoints.values(), *([self.model.endpoint] if self.model else [])]
        return [name for each in endpoints for name in (each.api_key_env, *each.headers_env.values()) if name]

    def pin(self) -> ModelPin:
        settings = self.behavior()
        if self.instructions:
            settings["instructions"] = digest(self.instructions)
        guards: list[str] = sorted(set(self.settings.guards))
        return ModelPin(settings=settings, simulated=self.simulated, guards=guards, price=self.price_pin())

    @property
    def version(self) -> dict[str, str]:
        """Its declared version, as a part of `behavior`."""
        return {"version": self.settings.version} if self.settings.version else {}
