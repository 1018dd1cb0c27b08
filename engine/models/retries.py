"""The one layer that retries: it takes a call through queues, back-off and outages to an answer or an exception.

- A 429 waits and goes again, for up to the endpoint's `patience`.
- A 5xx, a reset, a time-out, a cut stream, or an error or nonsense inside a 200 is retried with back-off. After
  `retries`, the trial is an error.
- Four such failures in a row are an outage. Conversations keep their retries while they wait, and after `patience` the
  model stops. One request that alone keeps getting a 500 is no outage.
- A model that gives only 500s from its first call stops after 10 to 20 seconds, unless it says that it is overloaded or
  loading. An address that has never answered stops its model after about three seconds.
- A bad key, an unknown model, spent credit or Gemini's daily quota stops the model. Once the model has answered, a 403
  or 404 that names none of these is retried like a 5xx.
- Any other 4xx makes the trial an error. Before the model's first success, it stops the model if it names one of the
  `params`, or comes 25 times.
- An overflow on a conversation's first call is an error. Every call to the user, judge or approver is a first call.
"""

import random
import re
import time
from typing import NoReturn, Protocol

from engine.errors import ModelStopped, ProviderError, Withdrawn
from engine.models.breaker import OUTAGE_STREAK, CircuitBreaker, backoff
from engine.models.client import EndpointClient
from engine.models.counting import Amounts, Unit
from engine.models.dialects.dialect import Answer
from engine.models.discovery import Permit
from engine.models.failures import Failure, Kind, Rejected, one_line
from engine.models.protocol import Meter, Reply, Stop
from engine.models.resolved import ResolvedModel

FIRST_CONTACT_SECONDS = 3.0  # the patience for an address at which nothing has ever answered
FIRST_SUCCESS_SECONDS = 10.0  # and for a model that has given only errors, none of which says that it is busy
MOST_REJECTIONS = 25  # for a model that has accepted nothing
USUAL_RETRY_AFTER = 120.0  # a wait of up to this is taken however small the patience

_GRADED_FAILURES: dict[Kind, Stop] = {
    "context_overflow": "context_overflow",
    "content_filter": "content_filter",
    "malformed_call": "complete",  # an empty reply
}


class ModelRequest:
    __slots__ = ("body", "first", "in_flight", "is_control", "meter", "size")

    def __init__(self, meter: Meter, body: tuple[bytes, ...], first: bool, is_control: bool = False) -> None:
        self.meter = meter
        self.body = body
        self.first = first  # in its conversation
        self.is_control = is_control  # it was answered before, so its cost is no part of this trial's
        self.in_flight = False
        self.size = sum(map(len, body))


class Target(Protocol):
    """The model that a request is for."""

    resolved: ResolvedModel
    client: EndpointClient
    breaker: CircuitBreaker

    @property
    def secrets(self) -> list[str]: ...

    def estimate(self, request: ModelRequest) -> Amounts: ...

    async def attempt(self, request: ModelRequest, permit: Permit) -> Answer | Failure: ...


class RetryLoop:
    _false_alarms_seen: int | None = None  # when it first failed
    _failures = 0  # those that count against the endpoint's `retries`
    _refusals = 0
    _first_refused_at = 0.0
    _successes_seen = 0

    def __init__(self, model: Target, request: ModelRequest) -> None:
        self._model = model
        self._request = request
        self._number = next(model.client.call_numbers)

    async def run(self) -> Answer:
        model, request = self._model, self._request
        client, breaker = model.client, model.breaker
        self._successes_seen = breaker.successes
        client.demand += 1
        try:
            while True:
                self._raise_if_ended()
                permit = None if breaker.down else client.limiter.try_enter(self._estimate())
                permit = permit or await self._wait()
                if breaker.down and breaker.claim_control():
                    await self._send_control(permit)
                    continue
                outcome = await model.attempt(request, permit)
                if request.first and _is_overflow(outcome):
                    self._first_call_overflowed(outcome)
                if isinstance(outcome, Answer):
                    breaker.last_answered = request.body
                    breaker.succeeded()
                    return outcome
                if stop := _GRADED_FAILURES.get(outcome.kind):
                    breaker.succeeded()
                    reply = Reply("", stop=stop)
                    return Answer(reply=reply, error=outcome.text, status=outcome.status, body=outcome.body)
                delay = self._recover(outcome, permit)
                breaker.end_turn(self._number)
                client.retries += 1
                if delay:
                    self._raise_if_ended()
                    await breaker.sleep(request.meter, delay)
        finally:
            client.demand -= 1
            breaker.end_turn(self._number)

    def _estimate(self) -> Amounts:
        return self._model.estimate(self._request)

    def _raise_if_ended(self) -> None:
        if self._model.breaker.stopped:
            raise ModelStopped(self._model.breaker.stopped)
        if (withdraws := self._model.client.withdraws) and withdraws(self._request.meter):
            raise Withdrawn("The call was not sent, because budget_usd is spent or the run is stopping.")

    async def _wait(self) -> Permit:
        """Wait for the model to be up, or for a turn to probe it, and then for quota."""
        breaker, limiter = self._model.breaker, self._model.client.limiter
        while True:
            if breaker.down and breaker.prober != self._number:
                await breaker.await_turn(self._request.meter, self._number)
            elif permit := await limiter.enter(self._request.meter, self._model.resolved.model, self._estimate):
                return permit
            self._raise_if_ended()

    async def _send_control(self, permit: Permit) -> None:
        """Learn whether the model is down, by a request that is known to be good."""
        breaker = self._model.breaker
        control = ModelRequest(self._request.meter, breaker.last_answered, first=False, is_control=True)
        if isinstance(await self._model.attempt(control, permit), Answer):
            breaker.false_alarms += 1
            breaker.succeeded()

    def _recover(self, failure: Failure, permit: Permit) -> float:
        """Give the seconds to sleep before the next attempt, or raise if there is to be none."""
        if failure.presumed and self._model.breaker.successes:
            failure.kind = "transient"
        if failure.kind == "fatal":
            self._stop(failure, "can't be used", failure.advice)
        if failure.kind == "rejected":
            self._reject(failure)
        if wait := failure.retry_after:
            if wait > max(self._model.resolved.endpoint.patience, USUAL_RETRY_AFTER):
                self._stop(failure, f"was told to wait {wait:.0f} s", "Wait or raise the endpoint's patience")
            self._model.client.limiter.pause(wait + random.uniform(0, min(wait / 50, 0.25)))
        return self._throttled(failure, permit) if failure.kind == "throttled" else self._failed(failure)

    def _reject(self, failure: Failure) -> NoReturn:
        """Before any success, an error that names a setting, or that keeps coming, will meet every trial."""
        breaker = self._model.breaker
        breaker.rejections += 1
        names_a_param = not self._model.resolved.params.keys().isdisjoint(re.findall(r"\w+", failure.text))
        if not breaker.successes and (names_a_param or breaker.rejections >= MOST_REJECTIONS):
            self._stop(failure, "can't be used", "Check the model's params")
        raise Rejected(self._describe(failure, "refused a request"), failure)

    def _first_call_overflowed(self, outcome: Answer | Failure) -> NoReturn:
        """No agent has acted yet, so the set-up is to blame. One huge task, however often tried, stops nothing."""
        breaker = self._model.breaker
        failure = outcome if isinstance(outcome, Failure) else Failure("context_overflow", "the context filled up")
        what = "has no room for the first call of a conversation"
        advice = "Lower the output cap in params, which some servers count with the prompt, or enlarge the context"
        if not breaker.successes:
            breaker.overflowed.add(hash(self._request.body))
            if len(breaker.overflowed) >= MOST_REJECTIONS:
                self._stop(failure, what, advice)
        raise ProviderError(f"{self._describe(failure, what)} {advice}.")

    def _throttled(self, failure: Failure, permit: Permit) -> float:
        """Refusals are the price of a full quota, so they are bounded by patience rather than counted."""
        model, endpoint = self._model, self._model.resolved.endpoint
        model.client.limiter.refused(permit, _exceeded_unit(failure))
        self._refusals += 1
        now = time.monotonic()
        self._first_refused_at = self._first_refused_at or now
        if now - self._first_refused_at > endpoint.patience:
            if model.breaker.successes == self._successes_seen:
                self._stop(failure, f"was over its quota for {endpoint.patience:g} s", "Check the quota")
            if self._refusals > endpoint.retries:
                raise ProviderError(self._describe(failure, f"refused a request {self._refusals} times"))
        return backoff(min(self._refusals, 4) if failure.retry_after else self._refusals)

    def _failed(self, failure: Failure) -> float:
        model, breaker = self._model, self._model.breaker
        was_down, probed = breaker.down, breaker.prober == self._number
        if self._false_alarms_seen is None:
            self._false_alarms_seen = breaker.false_alarms
        elif breaker.false_alarms > self._false_alarms_seen and not was_down:
            return self._use_retry(failure)  # it failed both before and after a good request was answered
        if not model.client.server.has_answered:
            failure.kind = "unavailable"
        breaker.failed(self._number, failure)
        if failure.kind == "transient" and not breaker.successes:
            self._stop_if_broken(failure)
        others_succeed = breaker.successes > self._successes_seen
        self._successes_seen = breaker.successes
        if others_succeed or (failure.kind == "transient" and not breaker.down):
            self._use_retry(failure)
        if not breaker.down:
            return backoff(max(self._failures, 1))
        if not was_down:
            model.client.dequeue(model.resolved.model)
        if probed:
            self._stop_if_dead(failure)
        return 0.0

    def _use_retry(self, failure: Failure) -> float:
        self._failures += 1
        if self._failures > self._model.resolved.endpoint.retries:
            raise ProviderError(self._describe(failure, f"failed a request {self._failures} times"))
        return backoff(self._failures)

    def _stop_if_broken(self, failure: Failure) -> None:
        breaker = self._model.breaker
        if breaker.streak >= OUTAGE_STREAK and breaker.failing_for > FIRST_SUCCESS_SECONDS and not breaker.in_flight:
            self._stop(failure, "has failed every call", "Check the server and the model's params")

    def _stop_if_dead(self, failure: Failure) -> None:
        resolved, client, seconds = self._model.resolved, self._model.client, self._model.breaker.failing_for
        # A call that is still under way may yet bring the first answer.
        if not client.server.has_answered and seconds > FIRST_CONTACT_SECONDS and not client.pool.busy:
            self._stop(failure, f"has never answered at {resolved.address}", "Check base_url and the network")
        if seconds > resolved.endpoint.patience:
            self._stop(failure, f"has been failing for {seconds:.0f} s", "Wait until it is back")

    def _stop(self, failure: Failure, what: str, advice: str) -> NoReturn:
        self._model.client.stop(self._model.resolved.model, f"{self._describe(failure, what)} {advice}.")
        raise ModelStopped(self._model.breaker.stopped)

    def _describe(self, failure: Failure, what: str) -> str:
        resolved = self._model.resolved
        said = one_line(failure.text, self._model.secrets).rstrip(".")
        return f'"{resolved.model}" at endpoint "{resolved.endpoint_name}" {what} ({said}).'


def _is_overflow(outcome: Answer | Failure) -> bool:
    if isinstance(outcome, Failure):
        return outcome.kind == "context_overflow"
    return outcome.reply is not None and outcome.reply.stop == "context_overflow"


def _exceeded_unit(refusal: Failure) -> Unit:
    """Anthropic's advice names the maximum tokens whatever the limit was, so its words for the limit come first."""
    text = refusal.text.lower()
    if "requests per minute" in text:
        return Unit.REQUESTS
    if "output tokens per minute" in text:
        return Unit.OUTPUT_TOKENS
    return Unit.TOKENS if "token" in text else Unit.REQUESTS
