"""What one attempt at a trial spends, by role."""

from collections.abc import Callable
from typing import Any

from engine.records.spend import Charge, Role, Spend


class Tab:
    __slots__ = ("attempt", "journal", "model", "repeat", "served", "spent", "task")

    def __init__(self, model: str, task: str, repeat: int, attempt: int, journal: Callable[[Charge], None]) -> None:
        self.model, self.task, self.repeat, self.attempt, self.journal = model, task, repeat, attempt, journal
        self.spent: dict[Role, Spend] = {}
        self.served: tuple[str, ...] = ()

    def caller(self, role: Role) -> "RoleOnTab":
        return RoleOnTab(self, role)


class RoleOnTab:
    __slots__ = ("_role", "_tab")

    def __init__(self, tab: Tab, role: Role) -> None:
        self._tab, self._role = tab, role

    @property
    def under_way(self) -> bool:
        return self._role != "agent" or bool(self._tab.spent)

    def charge(self, spend: Spend, raw: Any = None, served: str = "", abandoned: bool = False) -> None:
        tab, role = self._tab, self._role
        if role not in tab.spent:
            tab.spent[role] = Spend.nothing()
        if not abandoned:
            tab.spent[role].add(spend)
        if served and role == "agent" and served not in tab.served:
            tab.served += (served,)
        tab.journal(Charge(tab.model, tab.task, tab.repeat, tab.attempt, role, spend, raw))
