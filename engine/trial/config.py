"""The rules that all of a run's trials share."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from engine.models.resolved import ResolvedModel
from engine.records.spend import Role
from engine.records.values import derive_seed, digest
from engine.trial.environment import Faults


@dataclass(frozen=True, kw_only=True)
class TrialConfig:
    seed: int = 0
    limits: Mapping[str, Any] = field(default_factory=dict)  # those that are set, in place of a suite's own
    faults: Faults = field(default_factory=Faults)
    models: Mapping[Role, ResolvedModel] = field(default_factory=dict)  # that play the user, the judge and the approver
    nudges: int = 0  # of a scripted user
    claims: bool = False  # the judge checks what the agent told the user
    approve: Callable[..., Any] | None = None  # in place of a model as the approver

    @cached_property
    def judge_id(self) -> str:
        return digest(self.models["judge"].pin()) if "judge" in self.models else "skipped"

    def world_seed(self, task: str, repeat: int) -> int:
        """The same for every agent, so that all meet the same world."""
        return derive_seed(self.seed, task, repeat)

    def agent_seed(self, agent: str, task: str, repeat: int) -> int:
        return derive_seed(self.seed, task, repeat, agent)
