"""What one attempt at a trial spends, by role, and the replies that it gets for that."""

from collections.abc import Callable, Sequence
from typing import Any

from msgspec.structs import replace

from engine.records.replies import SavedReply, Turn
from engine.records.spend import Charge, Role, Spend
from engine.records.transcript import Message
from engine.records.trial import FORMAT
from engine.trial.replies import TrialReplies

Journal = Callable[[Charge], None]


class TrialMeter:
    __slots__ = ("attempt", "journal", "model", "repeat", "replies", "served", "spent", "task")

    def __init__(self, model: str, task: str, repeat: int, attempt: int, journal: Journal) -> None:
        self.model, self.task, self.repeat, self.attempt, self.journal = model, task, repeat, attempt, journal
        self.spent: dict[Role, Spend] = {}
        self.served: tuple[str, ...] = ()
        self.replies: TrialReplies | None = None  # where they are saved

    def role(self, role: Role) -> "RoleMeter":
        return RoleMeter(self, role)


class RoleMeter:
    __slots__ = ("_role", "_trial", "_unsaved")

    def __init__(self, trial: TrialMeter, role: Role) -> None:
        self._trial, self._role = trial, role
        self._unsaved: Spend | None = None  # what the next reply will have cost

    @property
    def under_way(self) -> bool:
        return self._role != "agent" or bool(self._trial.spent)

    @property
    def replies(self) -> "RoleMeter | None":
        return self if self._trial.replies else None

    def replay(self, request: list[int], news: Sequence[Message]) -> Turn | None:
        """A saved reply's cost is the trial's, and is in the journal already."""
        trial = self._trial
        assert trial.replies
        if (saved := trial.replies.replay(self._role, request, news)) is None:
            return None
        trial.spent.setdefault(self._role, Spend.nothing()).add(saved.spend)
        trial.served = tuple(dict.fromkeys(trial.served + saved.served))
        return saved.turn

    def save(self, turn: Turn) -> None:
        trial, role, replies = self._trial, self._role, self._trial.replies
        assert replies
        spend, self._unsaved = self._unsaved or Spend.nothing(), None
        key = trial.model, trial.task, trial.repeat, trial.attempt, replies.began, replies.count
        replies.save(SavedReply(FORMAT, *key, replies.agent, role, spend, trial.served, turn, replies.revision))
        replies.count += 1

    def charge(
        self, spend: Spend, raw: Any = None, served: str = "", abandoned: bool = False, seconds: float = 0.0
    ) -> None:
        trial, role = self._trial, self._role
        if role not in trial.spent:
            trial.spent[role] = Spend.nothing()
        if not abandoned:
            counted = spend if role == "agent" else replace(spend, ms=round(seconds * 1000))
            trial.spent[role].add(counted)
            if self._unsaved:
                counted = replace(counted)
                counted.add(self._unsaved)
            self._unsaved = counted
        if served and role == "agent" and served not in trial.served:
            trial.served += (served,)
        trial.journal(Charge(trial.model, trial.task, trial.repeat, trial.attempt, role, spend, raw))
