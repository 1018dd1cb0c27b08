"""A model behind an endpoint: its conversations, and one attempt at a call.

Every attempt that reports usage is booked, usable or not. A call that broke off, timed out, or lost its connection
after five seconds may have been billed, so it is booked as abandoned, apart from its trial's cost. A call that is in
flight when a run is killed is not booked.
"""

import time
from collections.abc import Awaitable

import anyio
import httpx

from engine.models import failures, hints
from engine.models.chat import RemoteChat
from engine.models.client import EndpointClient
from engine.models.counting import Amounts, TokenCounter
from engine.models.dialects.dialect import Answer
from engine.models.dialects.vertex_messages import VertexMessages
from engine.models.dialects.wire import is_json
from engine.models.discovery import Permit
from engine.models.failures import Failure
from engine.models.keys import KeyCommandError
from engine.models.protocol import Meter
from engine.models.resolved import ResolvedModel
from engine.models.retries import ModelRequest, RetryLoop
from engine.models.transport.connection import CutShort, RawResponse
from engine.records.spend import Spend
from engine.records.transcript import Prompt, ReplyUsage
from engine.stalls import STALLS

LONG_REPLY_BYTES = 1 << 20  # thousands of events, whose reading would hold up the loop
BILLED_AFTER_SECONDS = 5.0  # a connection that is lost sooner was more likely stale than worked on


class RemoteModel:
    def __init__(self, resolved: ResolvedModel, client: EndpointClient) -> None:
        self.resolved = resolved
        self.client = client
        self.breaker = client.breakers[resolved.model]
        self.dialect = resolved.dialect
        fields = {"model": resolved.model, **resolved.params}
        self.opening = resolved.dialect.opening(fields, bool(resolved.endpoint.stream))
        self.settings = resolved.dialect.opening(fields, stream=False)
        self._secrets = resolved.secrets()
        self._vertex = self.dialect if isinstance(self.dialect, VertexMessages) else None
        self._head = self._head_with("")
        self._pricing = anyio.Lock(fast_acquire=True)
        self._counter = TokenCounter(resolved)

    @property
    def secrets(self) -> list[str]:
        key_command = self.client.key_command
        return [*self._secrets, *(key_command.issued if key_command else ())]

    def start(self, prompt: Prompt, meter: Meter) -> RemoteChat:
        return RemoteChat(self, prompt, meter)

    def send(self, body: tuple[bytes, ...], meter: Meter, first: bool) -> Awaitable[Answer]:
        if self._vertex:
            body = self._vertex.move_cache_mark(body)
        return self.complete(ModelRequest(meter, body, first))

    async def complete(self, request: ModelRequest) -> Answer:
        if self.resolved.price_pending:
            await self._load_price()
        return await RetryLoop(self, request).run()

    def estimate(self, request: ModelRequest) -> Amounts:
        return self._counter.estimate(request.size, request.first)

    async def attempt(self, request: ModelRequest, permit: Permit) -> Answer | Failure:
        """Send the request once, book what it cost, and hand the permit back."""
        client = self.client
        used = permit.reserved  # stands unless the usage is known, as providers count failed requests too
        self.breaker.in_flight += 1
        request.in_flight = True
        try:
            outcome = await self._exchange(request)
            if isinstance(outcome, Failure):
                if outcome.kind == "malformed_call":  # it was generated, and so may be billed
                    self._book(Answer(cut=True), request)
                return outcome
            if outcome.reply or outcome.usage or outcome.cut:
                spend = self._book(outcome, request)
                if outcome.reply:
                    outcome.reply.usage = _usage(spend, outcome.reply.seconds)
                if not spend.unmetered:
                    used = self._counter.count(spend, request.size, request.first, client.limiter.cap_refunded)
            if outcome.reply or outcome.usage or isinstance(outcome.error, dict):
                client.server.has_answered = True
            if outcome.reply:
                return outcome
            failure = failures.from_body(outcome.error)
            failure.body = outcome.body
            return failure
        finally:
            self.breaker.in_flight -= 1
            request.in_flight = False
            client.limiter.leave(permit, used)

    def _head_with(self, key: str) -> bytes:
        return self.client.pool.head(httpx.Request("POST", self.resolved.url, headers=self.resolved.headers(key)))

    async def _load_price(self) -> None:
        async with self._pricing:
            if self.resolved.price_pending:
                await anyio.to_thread.run_sync(self.resolved.load_price)

    async def _exchange(self, request: ModelRequest, key_renewed: bool = False) -> Answer | Failure:
        client, key_command = self.client, self.client.key_command
        try:
            key = await key_command.key() if key_command else None
        except KeyCommandError as error:
            return Failure("fatal", f"api_key_command: {error}", "Run the command yourself to see what it needs")
        client.on_request(self.resolved.address, request.body)
        clock = STALLS.get().remote_time
        began = clock()
        try:
            response = await client.pool.send(self._head_with(key.text) if key else self._head, request.body)
            body = response.content()
        except httpx.RequestError as error:
            outcome = self._after_network_error(error, request, clock() - began)
            if isinstance(error, CutShort):  # if the reply had all come, the wait for its end was not the model's time
                began += error.silence
        else:
            if response.status == 401 and key_command and key and not key_renewed:
                key_command.refused(key)
                return await self._exchange(request, key_renewed=True)
            outcome = await self._read(response, body)
        if isinstance(outcome, Answer) and outcome.reply:
            outcome.reply.seconds = max(0.0, clock() - began)
        return outcome

    async def _read(self, response: RawResponse, body: bytes) -> Answer | Failure:
        if self.client.limiter.wants_headers(now := time.monotonic()):
            self.client.limiter.observe(response.headers, now)
        if response.status == 200:
            if body[:64].lstrip().startswith(b"<"):
                return Failure("unavailable", "HTTP 200: the reply is a web page")
            if len(body) > LONG_REPLY_BYTES:
                return await anyio.to_thread.run_sync(self._answer_in, body)
            return self._answer_in(body)
        if is_json(body):
            self.client.server.has_answered = True
        failure = failures.from_status(response.status, body, response.headers.get("x-should-retry"))
        if (seconds := hints.retry_after(response.headers)) is not None:
            failure.retry_after = seconds
        return failure

    def _answer_in(self, body: bytes) -> Answer:
        answer = self.dialect.read(body)
        answer.body = body
        return answer

    def _after_network_error(
        self, error: httpx.RequestError, request: ModelRequest, seconds: float
    ) -> Answer | Failure:
        if isinstance(error, CutShort):
            if error.status != 200:
                return Failure("transient", f"HTTP {error.status}: {error}")
            answer = self._answer_in(error.body)
            if answer.reply is None or answer.usage is None:
                return Answer(answer.usage, answer.served, error=str(error), cut=True, tier=answer.tier)
            return answer
        if isinstance(error, httpx.ConnectError | httpx.ProxyError | httpx.ConnectTimeout):
            return Failure("unavailable", str(error))
        timed_out = isinstance(error, httpx.ReadTimeout)
        if timed_out or seconds > BILLED_AFTER_SECONDS:
            self._book(Answer(cut=True), request)
        return Failure("unavailable" if timed_out else "transient", str(error))

    def _book(self, answer: Answer, request: ModelRequest) -> Spend:
        """Charge the meter. What a reply had reported when it broke off is priced, and marked as a lower bound."""
        try:
            spend = self.dialect.spend(answer.usage or {})
        except ValueError:
            spend = Spend(None, None, calls=1)
        # Some servers fill in zeros for what they don't count, and no prompt is free of tokens.
        if tokens := spend.tokens:
            self.resolved.cost(spend, answer.tier, answer.usage)
        if answer.cut or not tokens:
            spend.unmetered = 1
        seconds = answer.reply.seconds if answer.reply else 0.0
        request.meter.charge(spend, answer.usage, answer.served, answer.cut or request.is_control, seconds)
        return spend


def _usage(spend: Spend, seconds: float) -> ReplyUsage:
    ms = int(seconds * 1000)
    if spend.unmetered:
        return ReplyUsage(None, None, ms)
    return ReplyUsage(spend.input + spend.cached_input + spend.cache_write, spend.output + spend.reasoning, ms)
