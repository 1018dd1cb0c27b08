"""What one model's trials are likely to cost, so that a budget can allow for them before they start."""

from math import sqrt

from engine.campaign import estimate
from engine.campaign.campaign import Campaign
from engine.campaign.entry import Entry

MARGIN = 1.25


class Forecast:
    """Each task's estimate, scaled by how the estimates have turned out, and never below the dearest trial so far."""

    def __init__(self, campaign: Campaign, entry: Entry) -> None:
        self.judging = 0.0  # the most that grading a stored conversation should cost
        self._estimates: dict[str, float] = {}
        for name, case in campaign.cases.items():
            calls = [(role, spend.usd or 0.0) for role, spend in estimate.calls(campaign, entry, case)]
            self._estimates[name] = sum(usd for _, usd in calls)
            self.judging = max(self.judging, sum(usd for role, usd in calls if role == "judge"))
        self._dearest = self._paid = self._estimated = self._estimated_in_flight = 0.0
        self._known = self._in_flight = 0

    @property
    def reserved(self) -> float:
        """For the trials in flight."""
        return self.caution * max(self._in_flight * self._dearest, self._estimated_in_flight * self._scale)

    @property
    def caution(self) -> float:
        """How many times its likely cost is set aside for a trial: several, while few are known."""
        return MARGIN + 4 / sqrt(self._known or 1)

    @property
    def _scale(self) -> float:
        return self._paid / self._estimated if self._estimated else 1.0

    def likely(self, task: str) -> float:
        return max(self._dearest, self._estimates[task] * self._scale)

    def start(self, task: str) -> None:
        self._in_flight += 1
        self._estimated_in_flight += self._estimates[task]

    def end(self, task: str) -> None:
        self._in_flight -= 1
        self._estimated_in_flight = self._estimated_in_flight - self._estimates[task] if self._in_flight else 0.0

    def learn(self, task: str, usd: float, *, whole: bool) -> None:
        """A trial that an error cut short shows only the least that one can cost."""
        self._dearest = max(self._dearest, usd)
        if whole:
            self._known += 1
            self._paid += usd
            self._estimated += self._estimates[task]
