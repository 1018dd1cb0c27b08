"""The campaign file's keys."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct, field

from engine.agents.settings import AgentSettings, ModelChoice
from engine.files.documents import convert, read_toml
from engine.models.settings import Endpoint
from engine.records.manifest import MAX_REPEATS
from engine.suites.settings import SuiteSettings
from engine.trial.environment import Faults

Count = Annotated[int, Meta(ge=1)]
Positive = Annotated[float, Meta(gt=0, le=1e12)]


class UserSettings(ModelChoice, kw_only=True, forbid_unknown_fields=True):
    scripted: bool = False
    nudges: Annotated[int, Meta(ge=0, le=100)] = 0

    def __post_init__(self) -> None:
        if self.nudges and not self.scripted:
            raise ValueError("nudges applies only with scripted = true. Remove it.")


class JudgeSettings(ModelChoice, kw_only=True, forbid_unknown_fields=True):
    skip: bool = False
    claims: bool = False

    def __post_init__(self) -> None:
        if self.claims and self.skip:
            raise ValueError("claims needs a model as the judge. Give an endpoint and a model in place of skip.")


class ApproverSettings(ModelChoice, kw_only=True, forbid_unknown_fields=True):
    function: str | None = None


class LimitSettings(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """Each one that is left out is the suite's own."""

    turns: Annotated[int, Meta(ge=0)] | None = None
    steps: Count | None = None
    seconds: Positive | None = None
    usd: Positive | None = None


class Settings(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    repeats: Annotated[int, Meta(ge=1, le=MAX_REPEATS)] = 20
    seed: int = 0
    output: str | None = None
    concurrency: Annotated[int, Meta(ge=1, le=1_000_000)] = 256
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None
    ray: str | None = None  # the address of a cluster to run the workers on
    budget_usd: Positive | None = None
    stop_at_first_failure: bool = False
    adaptive: bool = False
    files: list[str] = []  # globs of what any code reads, to be pinned
    suites: Annotated[list[SuiteSettings], Meta(min_length=1)]
    endpoints: dict[str, Endpoint] = {}
    models: list[AgentSettings] = []
    user: UserSettings | None = None
    judge: JudgeSettings | None = None
    approver: ApproverSettings | None = None
    limits: LimitSettings = field(default_factory=LimitSettings)
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        if self.adaptive and self.stop_at_first_failure:
            raise ValueError("adaptive and stop_at_first_failure are two ways to skip repeats. Keep one.")


def read_settings(path: Path) -> Settings:
    return convert(read_toml(path), Settings, str(path))
