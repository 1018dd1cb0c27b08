"""Keeping the workers fed, under one concurrency, one quota and one budget."""

import math
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path

import anyio
import msgspec

from engine.models.providers import Load
from engine.records import lines
from engine.records.log import new_log_name
from engine.records.run import Slot
from engine.records.spend import Charge
from engine.records.trial import Trial
from engine.scheduler.admission import Admission
from engine.scheduler.messages import Done, Host, Job, Orders, Report, Seat, WorkerLost
from engine.scheduler.worker import TICK_SECONDS, done

_FRUITLESS_DEATHS = 3


class _Member:
    """A worker, as the coordinator knows it."""

    def __init__(self, share: float) -> None:
        self.seat = Seat(new_log_name(), share)
        self.orders, self.inbox = anyio.create_memory_object_stream[Orders](math.inf)
        self.ready = self.fruitful = False
        self.holding: set[Slot] = set()
        self.usd: dict[str, float] = defaultdict(float)
        self.loads: dict[str, Load] = {}


class Coordinator:
    def __init__(self, run: Path, admission: Admission, host: Host, workers: int, say: Callable[[str], None]) -> None:
        self.admission = admission
        self.halted = ""  # why the run stopped short, unless it was interrupted
        self.interrupted = False
        self._run, self._host, self._workers, self._say = run, host, workers, say
        self._members: list[_Member] = []
        self._over = anyio.Event()

    @property
    def retries(self) -> int:
        return sum(load.retries for member in self._members for load in member.loads.values())

    @property
    def queued(self) -> int:
        return sum(load.queued for member in self._members for load in member.loads.values())

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(self._workers):
                group.start_soon(self._keep_seat)
            while not self._over.is_set():
                with anyio.move_on_after(TICK_SECONDS):
                    await self._over.wait()
                self._share_quotas()
            for member in self._members:
                member.orders.close()

    def interrupt(self) -> None:
        """The first time, let the trials under way finish. The second time, stop now."""
        if self.interrupted:
            self._over.set()
            return
        self.interrupted = True
        self._say(
            f"Finishing the trials under way ({self.admission.in_flight:,} at most). Interrupt again to stop now."
        )
        for member in self._members:
            self._order(member, Orders(wind_down=True))
        self._dispatch()

    async def _keep_seat(self) -> None:
        deaths = 0
        while not self._over.is_set():
            member = _Member(1 / self._workers)
            self._members.append(member)
            try:
                with member.inbox:
                    await self._host(member.seat, member.inbox, partial(self._hear, member))
                if not self._over.is_set():
                    raise WorkerLost("ended of its own accord")
            except WorkerLost as loss:
                self._members.remove(member)
                member.orders.close()
                self._recover(member)
                deaths = 0 if member.fruitful else deaths + 1
                if deaths == _FRUITLESS_DEATHS:
                    self._halt(f"{deaths} workers in a row died before finishing a trial. The last one {loss}.")
                elif not self._over.is_set():
                    self._say(f"A worker {loss}. Its trials will be run again by another.")
                    self._dispatch()

    def _hear(self, member: _Member, report: Report) -> None:
        member.ready = True
        member.loads = member.loads if report.loads is None else report.loads
        for model, usd in report.usd.items():
            member.usd[model] += usd
            self.admission.spend(model, usd)
        for finished in report.done:
            self._finish(member, finished)
        if report.halt:
            self._halt(report.halt)
        self._dispatch()

    def _finish(self, member: _Member, finished: Done) -> None:
        member.holding.remove((finished.model, finished.task, finished.repeat))
        member.fruitful |= finished.status != "withdrawn"
        lane = self.admission.lanes[finished.model]
        was_stopped = lane.stopped
        self.admission.finish(finished)
        if lane.stopped and not was_stopped:
            self._say(f"{lane.model} is stopped: {lane.stopped}")
        elif finished.status == "error" and lane.errors == 1:
            self._say(f"{lane.model} met an error on {finished.task} #{finished.repeat}: {finished.reason}")

    def _dispatch(self) -> None:
        admission, ready = self.admission, [member for member in self._members if member.ready]
        if self._over.is_set():
            return
        if ready and not self.interrupted:
            batches: dict[_Member, list[Job]] = {}
            # Workers that are still starting keep their part, so that no one process must hold every connection.
            for job in admission.admit(math.ceil(admission.concurrency * len(ready) / self._workers)):
                member = min(ready, key=lambda member: len(member.holding))
                member.holding.add((job.model, job.task, job.repeat))
                batches.setdefault(member, []).append(job)
            for member, jobs in batches.items():
                self._order(member, Orders(jobs))
        if admission.in_flight and not admission.overspent:
            return
        left = admission.in_flight or any(lane.waiting and not lane.stopped for lane in admission.lanes.values())
        if not left or self.interrupted:
            self._over.set()
        elif ready:
            spent = f"${admission.spent:,.2f} of budget_usd = {admission.budget:g} is spent"
            self._halt(f"{spent}, which leaves too little for another trial. Raise the budget, then resume.")

    def _share_quotas(self) -> None:
        """Split each endpoint's limits by how much each worker wants of it, and pass on any pause."""
        members = [member for member in self._members if member.loads]
        if self._workers == 1 or not members:
            return
        shares: list[dict[str, tuple[float, float]]] = [{} for _ in members]
        for endpoint in members[0].loads:
            loads = [member.loads[endpoint] for member in members]
            demand, pause = sum(load.demand + 1 for load in loads), max(load.paused_for for load in loads)
            for share, load in zip(shares, loads, strict=True):
                share[endpoint] = 1 / self._workers if load.even else (load.demand + 1) / demand, pause
        for member, share in zip(members, shares, strict=True):
            self._order(member, Orders(shares=share))

    def _recover(self, member: _Member) -> None:
        """A dead worker may have recorded more than it reported, and that must not be paid for twice."""
        trials, journal = (self._run / kind / f"{member.seat.log}.jsonl" for kind in ("trials", "spend"))
        for batch in lines.batches(trials, msgspec.json.Decoder(Trial), set()) if trials.exists() else ():
            for trial in batch:
                if (trial.model, trial.task, trial.repeat) in member.holding:
                    self._finish(member, done(trial))
        for slot in list(member.holding):
            self._finish(member, Done(*slot, "withdrawn"))
        for charges in lines.batches(journal, msgspec.json.Decoder(Charge), set()) if journal.exists() else ():
            for charge in charges:
                self.admission.spend(charge.model, charge.spend.usd or 0.0)
        for model, usd in member.usd.items():
            self.admission.spend(model, -usd)

    def _order(self, member: _Member, orders: Orders) -> None:
        if not self._over.is_set():
            member.orders.send_nowait(orders)

    def _halt(self, reason: str) -> None:
        self.halted = self.halted or reason
        self._over.set()
