"""New tasks from a model. Each reply is journalled and stored, so that a resume pays for none twice."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import islice
from pathlib import Path

import anyio
import anyio.to_thread

from engine.campaign.settings import Settings
from engine.errors import Interruption, ProviderError
from engine.models.protocol import Model
from engine.records.log import Log, replace_file
from engine.records.markup import without_reasoning
from engine.records.run import Run
from engine.records.spend import Charge
from engine.records.transcript import Message
from engine.records.values import digest
from engine.suites.suite import Case
from engine.synthesis.briefing import briefing, commission
from engine.synthesis.candidates import Candidate, Source, Stopped
from engine.synthesis.cards import Card
from engine.synthesis.gates import MAX_TASK_CHARS
from engine.trial.tab import Tab

_RESERVE = 2  # for each call in flight, this many times the dearest so far


def sources(cards: Sequence[Card], cases: Sequence[Case], salt: str) -> list[Source]:
    by_domain = {case.backend.name: case for case in cases}
    return [
        Source(card, by_domain[domain], f"{domain}/written_{_slug(str(card.trait))}", f"{salt}{n}")
        for n, card in enumerate(cards)
        for domain in card.domains
    ]


class Writer:
    repairs = 2

    def __init__(self, name: str, model: Model, settings: Settings, run: Path, log: Log) -> None:
        self._name, self._model, self._run, self._log = name, model, run, log
        self._budget = settings.budget_usd
        self._concurrency = next(e.concurrency for e in settings.models if e.name == name) or settings.concurrency
        self._briefing = cache(briefing)
        self._spent = self._dearest = 0.0
        self._working = 0
        self._stop = ""

    async def make(self, candidates: Sequence[Candidate]) -> None:
        unwritten = []
        for candidate in candidates:
            if (path := self._stored(candidate)).exists():
                candidate.text = path.read_bytes().decode(errors="replace")
            else:
                unwritten.append(candidate)
        self._spent = sum(total.known_usd for total in Run(self._run).spend().values())
        queue = iter(unwritten)
        if self._budget and not self._dearest:  # one call alone shows what a call costs
            await self._work(islice(queue, 1))
        async with anyio.create_task_group() as group:
            for _ in range(min(len(unwritten), self._affordable_at_once())):
                group.start_soon(self._work, queue)
        if self._stop:
            raise Stopped(self._stop)

    def _affordable_at_once(self) -> int:
        if not (self._budget and self._dearest):
            return self._concurrency
        return max(1, min(self._concurrency, int((self._budget - self._spent) / (self._dearest * _RESERVE))))

    async def _work(self, queue: Iterator[Candidate]) -> None:
        """Trouble is noted, not raised, since that would cancel other calls that are being paid for."""
        self._working += 1
        while not self._stop and self._working <= self._affordable_at_once() and (candidate := next(queue, None)):
            if self._budget and self._spent + self._dearest >= self._budget:
                self._stop = f"${self._spent:,.2f} of budget_usd = {self._budget:g} is spent. Raise the budget."
                break
            try:
                await self._write(candidate)
            except (ProviderError, Interruption) as error:
                self._stop = f"The writer, {self._name}, can't go on: {error}"
            except OSError as error:
                self._stop = f"{self._run} can't be written to: {error.strerror}. Put that right."
        self._working -= 1

    async def _write(self, candidate: Candidate) -> None:
        caller = Tab(self._name, candidate.id, 0, candidate.attempts, self._charge).caller("writer")
        chat = self._model.start(self._briefing(candidate.source.like), caller)
        reply = await chat.reply([Message("user", commission(candidate))])
        text = without_reasoning(reply.text)
        # Models fence their JSON, or put a sentence around it.
        candidate.text = (text[text.find("{") : text.rfind("}") + 1] or text)[: MAX_TASK_CHARS + 1]
        await anyio.to_thread.run_sync(replace_file, self._stored(candidate), candidate.text.encode())

    def _charge(self, charge: Charge) -> None:
        self._log.charge(charge)
        self._spent += charge.spend.usd or 0.0
        self._dearest = max(self._dearest, charge.spend.usd or 0.0)
        if self._budget and charge.spend.usd is None:
            self._stop = f"The writer, {self._name}, reports no usage, so budget_usd can't be kept. Remove the budget."

    def _stored(self, candidate: Candidate) -> Path:
        return self._run / "written" / f"{digest(candidate.id, candidate.attempts)}.txt"


def _slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower())[:80]
