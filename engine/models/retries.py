"""The one layer that retries: it takes a call through queues, back-off and outages to an answer or an exception."""

import random
import re
import time
from typing import TYPE_CHECKING, NoReturn

from engine.errors import ModelStopped, ProviderError, Withdrawn
from engine.models.dialects.dialect import Answer
from engine.models.failures import Failure, one_line
from engine.models.health import OUTAGE_STREAK, backoff
from engine.models.pace import Ticket
from engine.models.protocol import Caller, Reply

if TYPE_CHECKING:
    from engine.models.remote import RemoteModel

FIRST_CONTACT_SECONDS = 3.0  # the patience for an address at which nothing has ever answered
FIRST_SUCCESS_SECONDS = 10.0  # and for a model that has given only errors, none of which says that it is busy
HOPELESS_REJECTIONS = 25
USUAL_RETRY_AFTER = 120.0  # a wait of up to this is taken however small the patience


class Call:
    replay = False  # of a request that was answered before, so its cost is no part of this trial's
    _false_alarms_seen: int | None = None  # when it first failed
    _failures = 0  # those that count against the endpoint's `retries`
    _refusals = 0
    _first_refused_at = 0.0
    _successes_seen = 0

    def __init__(self, model: "RemoteModel", caller: Caller, body: tuple[bytes, ...], first: bool) -> None:
        self.caller = caller
        self.body = body
        self.first = first  # in its conversation
        self.size = sum(map(len, body))
        self._model = model
        self._number = next(model.gateway.call_numbers)

    async def make(self) -> Answer:
        model = self._model
        gateway, health = model.gateway, model.health
        self._successes_seen = health.successes
        gateway.demand += 1
        try:
            while True:
                self._check()
                ticket = None if health.down else gateway.limiter.try_enter(self._estimate())
                ticket = ticket or await self._wait()
                if health.down and health.doubt_outage():
                    await self._replay(ticket)
                    continue
                outcome = await model.attempt(self, ticket)
                if isinstance(outcome, Answer):
                    health.last_answered = self.body
                    health.succeeded()
                    return outcome
                if outcome.kind == "context_overflow" or outcome.kind == "content_filter":
                    health.succeeded()
                    return Answer(reply=Reply("", stop=outcome.kind))
                delay = self._recover(outcome, ticket)
                health.end_turn(self._number)
                gateway.retries += 1
                if delay:
                    self._check()
                    await health.rest(self.caller, delay)
        finally:
            gateway.demand -= 1
            health.end_turn(self._number)

    def _estimate(self) -> float:
        return self._model.estimate(self)

    def _check(self) -> None:
        if self._model.health.stopped:
            raise ModelStopped(self._model.health.stopped)
        if self._model.gateway.winding_down and not self.caller.under_way:
            raise Withdrawn

    async def _wait(self) -> Ticket:
        """Wait for the model to be up, or for a turn to probe it, and then for quota."""
        health, limiter = self._model.health, self._model.gateway.limiter
        while True:
            if health.down and health.prober != self._number:
                await health.await_turn(self.caller, self._number)
            elif ticket := await limiter.enter(self.caller, self._model.route.model, self._estimate):
                return ticket
            self._check()

    async def _replay(self, ticket: Ticket) -> None:
        """Learn whether the model is down, by a request that is known to be good."""
        health = self._model.health
        call = Call(self._model, self.caller, health.last_answered, first=False)
        call.replay = True
        if isinstance(await self._model.attempt(call, ticket), Answer):
            health.false_alarms += 1
            health.succeeded()

    def _recover(self, failure: Failure, ticket: Ticket) -> float:
        """Give the seconds to rest before the next attempt, or raise if there is to be none."""
        if failure.presumed and self._model.health.successes:
            failure.kind = "transient"
        if failure.kind == "fatal":
            self._stop(failure, "can't be used", failure.advice)
        if failure.kind == "rejected":
            self._reject(failure)
        if wait := failure.retry_after:
            if wait > max(self._model.route.endpoint.patience, USUAL_RETRY_AFTER):
                self._stop(failure, f"was told to wait {wait:.0f} s", "Wait or raise the endpoint's patience")
            self._model.gateway.limiter.pause(wait + random.uniform(0, min(wait / 50, 0.25)))
        return self._throttled(failure, ticket) if failure.kind == "throttled" else self._failed(failure)

    def _reject(self, failure: Failure) -> NoReturn:
        """Before any success, an error that names a setting, or that keeps coming, will meet every trial."""
        health = self._model.health
        health.rejections += 1
        names_a_param = not self._model.route.params.keys().isdisjoint(re.findall(r"\w+", failure.text))
        if not health.successes and (names_a_param or health.rejections >= HOPELESS_REJECTIONS):
            self._stop(failure, "can't be used", "Check the model's params")
        raise ProviderError(self._describe(failure, "refused a request"))

    def _throttled(self, failure: Failure, ticket: Ticket) -> float:
        """Refusals are the price of a full quota, so they are bounded by patience rather than counted."""
        model, endpoint = self._model, self._model.route.endpoint
        model.gateway.limiter.refused(ticket, for_tokens="token" in failure.text.lower())
        self._refusals += 1
        now = time.monotonic()
        self._first_refused_at = self._first_refused_at or now
        if now - self._first_refused_at > endpoint.patience:
            if model.health.successes == self._successes_seen:
                self._stop(failure, f"was over its quota for {endpoint.patience:g} s", "Check the quota")
            if self._refusals > endpoint.retries:
                raise ProviderError(self._describe(failure, f"refused a request {self._refusals} times"))
        return backoff(min(self._refusals, 4) if failure.retry_after else self._refusals)

    def _failed(self, failure: Failure) -> float:
        model, health = self._model, self._model.health
        was_down, probed = health.down, health.prober == self._number
        if self._false_alarms_seen is None:
            self._false_alarms_seen = health.false_alarms
        elif health.false_alarms > self._false_alarms_seen and not was_down:
            return self._use_retry(failure)  # it failed both before and after a good request was answered
        if not model.gateway.heard:
            failure.kind = "unavailable"
        health.failed(self._number, failure)
        if failure.kind == "transient" and not health.successes:
            self._stop_if_broken(failure)
        others_succeed = health.successes > self._successes_seen
        self._successes_seen = health.successes
        if others_succeed or (failure.kind == "transient" and not health.down):
            self._use_retry(failure)
        if not health.down:
            return backoff(max(self._failures, 1))
        if not was_down:
            model.gateway.recall(model.route.model)
        if probed:
            self._stop_if_dead(failure)
        return 0.0

    def _use_retry(self, failure: Failure) -> float:
        self._failures += 1
        if self._failures > self._model.route.endpoint.retries:
            raise ProviderError(self._describe(failure, f"failed a request {self._failures} times"))
        return backoff(self._failures)

    def _stop_if_broken(self, failure: Failure) -> None:
        health = self._model.health
        if health.streak >= OUTAGE_STREAK and health.failing_for > FIRST_SUCCESS_SECONDS and not health.in_flight:
            self._stop(failure, "has failed every call", "Check the server and the model's params")

    def _stop_if_dead(self, failure: Failure) -> None:
        route, gateway, seconds = self._model.route, self._model.gateway, self._model.health.failing_for
        # A call that is still under way may yet bring the first answer.
        if not gateway.heard and seconds > FIRST_CONTACT_SECONDS and not gateway.pool.busy:
            self._stop(failure, f"has never answered at {route.address}", "Check base_url and the network")
        if seconds > route.endpoint.patience:
            self._stop(failure, f"has been failing for {seconds:.0f} s", "Wait until it is back")

    def _stop(self, failure: Failure, what: str, advice: str) -> NoReturn:
        self._model.gateway.stop(self._model.route.model, f"{self._describe(failure, what)} {advice}, then resume.")
        raise ModelStopped(self._model.health.stopped)

    def _describe(self, failure: Failure, what: str) -> str:
        route = self._model.route
        said = one_line(failure.text, self._model.secrets).rstrip(".")
        return f'"{route.model}" at endpoint "{route.endpoint_name}" {what} ({said}).'
