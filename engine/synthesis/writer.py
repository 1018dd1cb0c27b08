"""New tasks from a model. Each reply is journalled and stored, so that a resume pays for none twice.

For a variant, the writer also sees the kept original. It is never shown a variant, and variants have no variants. The
written tasks form one new family for each card and backend.
"""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import anyio
import anyio.to_thread

from engine.agents.protocol import Agent
from engine.config.estimate import CHARS_PER_TOKEN, OUTPUT_TOKENS
from engine.config.settings import Settings
from engine.errors import ProviderError
from engine.files.writing import replace_file
from engine.records.markup import without_reasoning
from engine.records.run import Run
from engine.records.spend import Spend
from engine.records.transcript import Message
from engine.records.values import digest
from engine.running.backlog import JobStream
from engine.running.budget import Budget
from engine.running.jobs import Job, JobResult
from engine.running.runner import Runner
from engine.running.workers.hosts import do_jobs
from engine.running.workers.worker import Sink, Work
from engine.suites.protocol import Case
from engine.synthesis.candidates import Candidate, Source, Stopped
from engine.synthesis.cards import Card
from engine.synthesis.prompts import system_prompt, task_prompt
from engine.synthesis.validation import MAX_TASK_CHARS
from engine.trial.config import TrialConfig
from engine.trial.meter import TrialMeter


def sources(cards: Sequence[Card], cases: Sequence[Case], salt: str) -> list[Source]:
    by_domain = {case.backend.name: case for case in cases}
    return [
        Source(card, by_domain[domain], f"{domain}/written_{_slug(str(card.trait))}", f"{salt}{n}")
        for n, card in enumerate(cards)
        for domain in card.domains
    ]


class Writer:
    repairs = 2

    def __init__(self, agent: Agent, settings: Settings, run: Path) -> None:
        self._agent, self._run = agent, run
        self._budget = Budget(settings.budget_usd)
        self._concurrency = agent.limits.concurrency or settings.concurrency
        self._system_prompt = cache(system_prompt)
        self._unwritten: dict[str, Candidate] = {}

    async def make(self, candidates: Sequence[Candidate]) -> None:
        for candidate in candidates:
            if (path := self._stored(candidate)).exists():
                candidate.text = path.read_bytes().decode(errors="replace")
            else:
                self._unwritten[candidate.id] = candidate
        self._budget.read_journal(Run(self._run))
        backlog = JobStream(map(self._job, list(self._unwritten.values())), self._concurrency)
        reason = await do_jobs(Work(self._write, TrialConfig()), backlog, self._run, self._budget, {})
        if reason:
            raise Stopped(f"The writer, {self._agent.name}, can't go on: {reason}")

    def _job(self, candidate: Candidate) -> Job:
        job = Job(self._agent.name, candidate.id, 0, candidate.attempts)
        if self._budget.limit:
            chars = sum(map(len, self._system_prompt(candidate.source.like).system)) + len(task_prompt(candidate))
            spend = Spend(None, None, 1, input=chars // CHARS_PER_TOKEN, output=OUTPUT_TOKENS)
            self._agent.cost(spend)
            job.estimate = spend.usd or 0.0
        return job

    async def _write(self, runner: Runner, job: Job, sink: Sink) -> JobResult:
        assert self._agent.model
        candidate = self._unwritten.pop(job.task)
        meter = TrialMeter(job.model, job.task, job.repeat, job.attempt, runner.journal)
        model = runner.providers.model(self._agent.model)
        chat = model.start(self._system_prompt(candidate.source.like), meter.role("writer"))
        try:
            reply = await chat.reply([Message("user", task_prompt(candidate))])
        except ProviderError as error:
            return JobResult(job.slot, "stopped", reason=str(error))
        text = without_reasoning(reply.text)
        # Models fence their JSON, or put a sentence around it.
        candidate.text = (text[text.find("{") : text.rfind("}") + 1] or text)[: MAX_TASK_CHARS + 1]
        with anyio.CancelScope(shield=True):  # it is paid for
            await anyio.to_thread.run_sync(replace_file, self._stored(candidate), candidate.text.encode())
        usd = meter.spent.get("writer", Spend.nothing()).usd
        return JobResult(job.slot, "pass", usd or 0.0, unmetered=usd is None)

    def _stored(self, candidate: Candidate) -> Path:
        return self._run / "written" / f"{digest(candidate.id, candidate.attempts)}.txt"


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower())[:80]
