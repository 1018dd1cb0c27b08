"""The campaign file's keys."""

from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

from engine.files.documents import convert, read_toml
from engine.models.settings import Endpoint, Price
from engine.models.simulated_profiles import Simulation
from engine.records.manifest import MAX_REPEATS
from engine.trial.faults import Faults
from engine.trial.guards import GuardName

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]


class SuiteSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    kind: Literal["folder", "bundled", "thinkingbox"] = "folder"
    path: str | None = None
    include: list[str] = field(default_factory=lambda: ["*"])
    exclude: list[str] = []
    failed_in: str | None = None  # a run: keep only the tasks that some model failed there
    seed: int = 0  # what Python families draw their tasks from
    framework: str | None = None  # thinkingbox: a checkout of microsoft/thinkingbox, for its prompts
    search: Literal["keyword", "embedding"] = "keyword"  # thinkingbox


class Played(Struct, kw_only=True, forbid_unknown_fields=True):
    """A role that a provider's model can play."""

    endpoint: str | None = None
    model: str | None = None
    params: dict[str, Any] = {}
    price: Price | None = None


class EntrySettings(Played, kw_only=True, forbid_unknown_fields=True):
    """One of [[models]]. It names one of: an endpoint and model, simulated, agent, command, webhook or connector."""

    name: Annotated[str, Meta(min_length=1, max_length=200)]
    instructions: str | None = None
    guards: list[GuardName] = []
    concurrency: Count | None = None  # of this entry alone
    simulated: str | Simulation | None = None
    agent: str | None = None  # "file.py:function" or "package.module:function"
    command: list[str] | None = None
    webhook: str | None = None
    webhook_token_env: str | None = None  # the variable that holds its bearer token
    callback: "Callback | None" = None
    connector: "Connector | None" = None
    version: str | None = None  # of an agent whose code can't be read, or reaches beyond its file

    def __post_init__(self) -> None:
        if self.webhook_token_env and self.webhook is None:
            raise ValueError("webhook_token_env applies only with a webhook. Remove it.")
        if self.callback and self.webhook is None and self.command is None:
            raise ValueError("callback applies only with a command or a webhook. Remove it.")


class Callback(Struct, kw_only=True, forbid_unknown_fields=True):
    """Where the trials' MCP addresses are, for a command or webhook that can't reach this machine's loopback."""

    url: str  # as the agent reaches that port
    port: Annotated[int, Meta(ge=1, le=65535)]
    host: str = "127.0.0.1"


class Connector(Struct, kw_only=True, forbid_unknown_fields=True):
    """One stable MCP address, for a hosted agent that can be given only one."""

    port: Annotated[int, Meta(ge=1, le=65535)]
    token_env: str
    host: str = "127.0.0.1"
    wait_seconds: Positive = 600.0  # for the agent to begin a trial, after which the entry stops


class UserSettings(Played, kw_only=True, forbid_unknown_fields=True):
    scripted: bool = False


class JudgeSettings(Played, kw_only=True, forbid_unknown_fields=True):
    skip: bool = False


class ApproverSettings(Played, kw_only=True, forbid_unknown_fields=True):
    function: str | None = None


class LimitSettings(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each one that is left out is the suite's own."""

    turns: Annotated[int, Meta(ge=0)] | None = None
    steps: Count | None = None
    seconds: Positive | None = None


class Settings(Struct, kw_only=True, forbid_unknown_fields=True):
    repeats: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] = 20
    seed: int = 0
    output: str | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1_000_000)] = 256
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None
    ray: str | None = None  # the address of a cluster to run the workers on
    budget_usd: Positive | None = None
    stop_at_first_failure: bool = False
    suites: Annotated[list[SuiteSettings], Meta(min_length=1)]
    endpoints: dict[str, Endpoint] = {}
    models: list[EntrySettings] = []
    user: UserSettings | None = None
    judge: JudgeSettings | None = None
    approver: ApproverSettings | None = None
    limits: LimitSettings = field(default_factory=LimitSettings)
    faults: Faults = field(default_factory=Faults)


def read_settings(path: Path) -> Settings:
    return convert(read_toml(path), Settings, str(path))
