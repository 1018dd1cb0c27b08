"""The keys of a campaign's [[models]]."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta, Struct

from engine.agents.simulated.profiles import Simulation
from engine.errors import InputError
from engine.models.resolved import ResolvedModel, resolve
from engine.models.settings import Endpoint, ModelSettings, Price
from engine.trial.guards import GuardName

Port = Annotated[int, Meta(ge=1, le=65535)]


class ModelChoice(Struct, kw_only=True, forbid_unknown_fields=True):
    """The keys that name a provider's model, wherever one may play."""

    endpoint: str | None = None
    model: str | None = None
    params: dict[str, Any] = {}
    price: Price | None = None

    def resolve(self, endpoints: Mapping[str, Endpoint], folder: Path, where: str) -> ResolvedModel:
        if not (self.endpoint and self.model):
            raise InputError(f"{where} needs both an endpoint and a model.")
        settings = ModelSettings(endpoint=self.endpoint, model=self.model, params=self.params, price=self.price)
        return resolve(settings, endpoints, folder, where)


class Callback(Struct, kw_only=True, forbid_unknown_fields=True):
    """Where the trials' MCP addresses are, for a command or webhook that can't reach this machine's loopback."""

    url: str  # as the agent reaches that port
    port: Port
    host: str = "127.0.0.1"


class Connector(Struct, kw_only=True, forbid_unknown_fields=True):
    """One stable MCP address, for a hosted agent that can be given only one."""

    port: Port
    token_env: str
    host: str = "127.0.0.1"
    wait_seconds: Annotated[float, Meta(gt=0, le=1e12)] = 600.0  # for the agent to begin a trial, or else it stops


class AgentSettings(ModelChoice, kw_only=True, forbid_unknown_fields=True):
    name: Annotated[str, Meta(min_length=1, max_length=200)]
    instructions: str | None = None
    guards: list[GuardName] = []
    concurrency: Annotated[int, Meta(ge=1)] | None = None  # of this agent alone
    version: str | None = None  # of an agent whose code can't be read, or reaches beyond its file
    files: list[str] = []  # globs of what it reads, to be pinned
    check_setup: bool = True  # stop a model whose trials mostly fail as a broken set-up's do
    simulated: str | Simulation | None = None
    agent: str | None = None  # "file.py:function" or "package.module:function"
    command: list[str] | None = None
    webhook: str | None = None
    webhook_token_env: str | None = None  # the variable that holds its bearer token
    callback: Callback | None = None
    connector: Connector | None = None
    kind: str | None = None  # "file.py:Class", for a kind that is not built in
    options: dict[str, Any] = {}  # for that kind to read

    def __post_init__(self) -> None:
        if self.webhook_token_env and self.webhook is None:
            raise ValueError("webhook_token_env applies only with a webhook. Remove it.")
        if self.callback and self.webhook is None and self.command is None:
            raise ValueError("callback applies only with a command or a webhook. Remove it.")
        if self.options and self.kind is None:
            raise ValueError("options applies only with a kind. Remove it.")

    @property
    def token_variable(self) -> str | None:
        return self.connector.token_env if self.connector else self.webhook_token_env
