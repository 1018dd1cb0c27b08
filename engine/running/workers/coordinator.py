"""Keeping the workers fed from one queue, and sharing each quota among them.

Five times a second, each endpoint's limits are split by demand, so no message is needed for each model call. Only the
coordinator holds the queue, and so the budget.

If a worker dies, another goes on with its trials. Verdicts don't depend on the number of workers.
"""

import math
from collections import defaultdict
from functools import partial
from pathlib import Path

import anyio
import msgspec

from engine.models.providers import Load
from engine.records import lines
from engine.records.log import new_log_name
from engine.records.replies import SavedReplies, read_replies
from engine.records.spend import Charge
from engine.records.trial import Slot, Trial
from engine.running.jobs import Job, JobResult, result_of
from engine.running.queue import TrialQueue
from engine.running.workers.messages import FromWorker, ToWorker, WorkerConfig, WorkerHost, WorkerLost
from engine.running.workers.worker import TICK_SECONDS
from engine.terminal import Say, stay_quiet

_FRUITLESS_DEATHS = 3
_ROUNDING_USD = 1e-7


class _WorkerState:
    """A worker, as the coordinator knows it."""

    def __init__(self, share: float, *, cautious: bool) -> None:
        self._cautious = cautious
        self.config = WorkerConfig(new_log_name(), share)
        self.sender, self.inbox = anyio.create_memory_object_stream[ToWorker](math.inf)
        self.ready = self.finished_any = False
        self.holding: set[Slot] = set()
        self.usd: dict[str, float] = defaultdict(float)
        self.loads: dict[str, Load] = {}
        self.cpu = 0.0
        self.allowance = math.inf

    @property
    def one_at_a_time(self) -> bool:
        """After a worker that died without finishing anything, so that a second death shows which trial is to blame."""
        return self._cautious and not self.finished_any

    @property
    def has_room(self) -> bool:
        return not (self.one_at_a_time and self.holding)


class Coordinator:
    def __init__(self, run: Path, queue: TrialQueue, host: WorkerHost, count: int = 1, say: Say = stay_quiet) -> None:
        self.queue = queue
        self.halted = ""  # why the run stopped short, unless it was interrupted
        self.interrupted = False
        self._run, self._host, self._count, self._say = run, host, count, say
        self._workers: list[_WorkerState] = []
        self._over = anyio.Event()
        self._out_of_money = False
        self.saved: SavedReplies = {}  # of the trials that have yet to go on

    @property
    def loads(self) -> list[tuple[str, Load]]:
        """Each worker's load on each endpoint."""
        return [each for worker in self._workers for each in worker.loads.items()]

    @property
    def cpu(self) -> float:
        """The share of a core that a worker uses, on average."""
        return sum(worker.cpu for worker in self._workers) / self._count

    async def run(self) -> None:
        async with anyio.create_task_group() as group:
            for _ in range(self._count):
                group.start_soon(self._keep_a_worker)
            while not self._over.is_set():
                with anyio.move_on_after(TICK_SECONDS):
                    await self._over.wait()
                self._share_quotas()
            for worker in self._workers:
                worker.sender.close()

    def interrupt(self) -> None:
        """The first time, let the trials under way finish. The second time, stop now."""
        if self.interrupted:
            self._over.set()
            return
        self.interrupted = True
        self._say(
            f"Finishing the trials under way ({len(self.queue.in_flight):,} at most). Interrupt again to stop now."
        )
        for worker in self._workers:
            self._send(worker, ToWorker(wind_down=True))
        self._dispatch()

    def _receive(self, worker: _WorkerState, message: FromWorker) -> None:
        worker.ready = True
        if message.loads is not None:
            worker.loads, worker.cpu = message.loads, message.cpu
        for model, usd in message.usd.items():
            worker.usd[model] += usd
            self.queue.budget.spend(model, usd)
        for result in message.results:
            self._finish(worker, result)
        self._out_of_money |= message.out_of_money
        if message.halt:
            self._halt(message.halt)
        self._dispatch()

    def _finish(self, worker: _WorkerState, result: JobResult) -> None:
        worker.holding.remove(result.slot)
        worker.finished_any |= result.status != "withdrawn"
        self.queue.finish(result)

    def _dispatch(self) -> None:
        queue, ready = self.queue, [worker for worker in self._workers if worker.ready]
        if self._over.is_set():
            return
        for worker in ready:
            self._update_allowance(worker)
        if ready and not (self.interrupted or self._out_of_money):
            batches: dict[_WorkerState, list[Job]] = defaultdict(list)
            # Workers that are still starting keep their part, so that no one process must hold every connection.
            limited = sum(worker.one_at_a_time for worker in ready)
            admitted = queue.admit(math.ceil(queue.concurrency * (len(ready) - limited) / self._count) + limited)
            while (with_room := [worker for worker in ready if worker.has_room]) and (job := next(admitted, None)):
                worker = min(with_room, key=lambda worker: len(worker.holding))
                worker.holding.add(job.slot)
                job.replies = self.saved.pop(job.slot, job.replies)
                batches[worker].append(job)
            for worker, jobs in batches.items():
                self._send(worker, ToWorker(jobs))
        if queue.in_flight:
            return
        if self.interrupted or not queue.has_work:
            self._over.set()
        elif ready:  # with nothing in flight, only the budget can hold a job back
            self._halt(queue.budget.refusal)

    def _update_allowance(self, worker: _WorkerState) -> None:
        """A worker keeps to the budget by itself, call by call. It only needs to hear what the others spend."""
        budget = self.queue.budget
        if budget.limit is None or (budget.spent >= budget.limit and not budget.overspent):
            return  # only jobs that cost nothing are left to it
        allowance = budget.limit - budget.spent + sum(worker.usd.values())
        if allowance < worker.allowance - _ROUNDING_USD:
            worker.allowance = allowance
            self._send(worker, ToWorker(allowance=allowance))

    def _share_quotas(self) -> None:
        """Split each endpoint's limits by how much each worker wants of it, and pass on any pause."""
        workers = [worker for worker in self._workers if worker.loads]
        if self._count == 1 or not workers:
            return
        shares: list[dict[str, tuple[float, float]]] = [{} for _ in workers]
        for endpoint in workers[0].loads:
            loads = [worker.loads[endpoint] for worker in workers]
            demand, pause = sum(load.demand + 1 for load in loads), max(load.paused_for for load in loads)
            for share, load in zip(shares, loads, strict=True):
                share[endpoint] = 1 / self._count if load.even else (load.demand + 1) / demand, pause
        for worker, share in zip(workers, shares, strict=True):
            self._send(worker, ToWorker(shares=share))

    async def _keep_a_worker(self) -> None:
        deaths = 0
        while not self._over.is_set():
            worker = _WorkerState(1 / self._count, cautious=deaths > 0)
            self._workers.append(worker)
            try:
                with worker.inbox:
                    await self._host(worker.config, worker.inbox, partial(self._receive, worker))
                if not self._over.is_set():
                    raise WorkerLost("ended of its own accord")
            except WorkerLost as loss:
                self._workers.remove(worker)
                worker.sender.close()
                self._recover(worker, loss)
                deaths = 0 if worker.finished_any else deaths + 1
                if deaths == _FRUITLESS_DEATHS:
                    self._halt(f"{deaths} workers in a row died before finishing a trial. The last one {loss}.")
                elif not self._over.is_set():
                    self._say(f"A worker {loss}. Another will go on with its trials.")
                    self._dispatch()

    def _recover(self, worker: _WorkerState, loss: WorkerLost) -> None:
        """A dead worker may have recorded more than it reported, and that must not be paid for twice."""
        trials, journal = (self._run / kind / f"{worker.config.log}.jsonl" for kind in ("trials", "spend"))
        for batch in lines.batches(trials, msgspec.json.Decoder(Trial), set()) if trials.exists() else ():
            for result in map(result_of, batch):
                if result.slot in worker.holding:
                    self._finish(worker, result)
        self.saved |= read_replies(self._run, worker.holding)
        for slot in list(worker.holding):
            if worker.one_at_a_time and not self._over.is_set():
                model, task, repeat = slot
                reason = f"its worker {loss}, with no other trial under way"
                self._say(f"{task}   {model} #{repeat} is left for the next resume, because {reason}.")
                self._finish(worker, JobResult(slot, "error", reason=reason))
            else:
                self._finish(worker, JobResult(slot, "withdrawn"))
        for charges in lines.batches(journal, msgspec.json.Decoder(Charge), set()) if journal.exists() else ():
            for charge in charges:
                self.queue.budget.spend(charge.model, charge.spend.usd or 0.0)
        for model, usd in worker.usd.items():
            self.queue.budget.spend(model, -usd)

    def _send(self, worker: _WorkerState, message: ToWorker) -> None:
        if not self._over.is_set():
            worker.sender.send_nowait(message)

    def _halt(self, reason: str) -> None:
        self.halted = self.halted or reason
        self._over.set()
