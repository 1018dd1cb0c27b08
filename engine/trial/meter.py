"""What one attempt at a trial spends, by role."""

from collections.abc import Callable
from typing import Any

from engine.records.spend import Charge, Role, Spend

Journal = Callable[[Charge], None]


class TrialMeter:
    __slots__ = ("attempt", "journal", "model", "repeat", "served", "spent", "task")

    def __init__(self, model: str, task: str, repeat: int, attempt: int, journal: Journal) -> None:
        self.model, self.task, self.repeat, self.attempt, self.journal = model, task, repeat, attempt, journal
        self.spent: dict[Role, Spend] = {}
        self.served: tuple[str, ...] = ()

    def role(self, role: Role) -> "RoleMeter":
        return RoleMeter(self, role)


class RoleMeter:
    __slots__ = ("_role", "_trial")

    def __init__(self, trial: TrialMeter, role: Role) -> None:
        self._trial, self._role = trial, role

    @property
    def under_way(self) -> bool:
        return self._role != "agent" or bool(self._trial.spent)

    def charge(
        self, spend: Spend, raw: Any = None, served: str = "", abandoned: bool = False, seconds: float = 0.0
    ) -> None:
        trial, role = self._trial, self._role
        if role not in trial.spent:
            trial.spent[role] = Spend.nothing()
        if not abandoned:
            trial.spent[role].add(spend)
            if role != "agent":
                trial.spent[role].ms += round(seconds * 1000)
        if served and role == "agent" and served not in trial.served:
            trial.served += (served,)
        trial.journal(Charge(trial.model, trial.task, trial.repeat, trial.attempt, role, spend, raw))
