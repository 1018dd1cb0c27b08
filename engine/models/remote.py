"""A model behind an endpoint: its conversations, and one attempt at a call."""

import time

import anyio
import httpx

from engine.models import failures, hints
from engine.models.chat import RemoteChat
from engine.models.dialects.dialect import Answer
from engine.models.dialects.wire import is_json
from engine.models.failures import Failure
from engine.models.gateway import Gateway
from engine.models.pace import Estimate, Ticket
from engine.models.protocol import Caller
from engine.models.retries import Call
from engine.models.route import Route
from engine.models.transport.connection import CutShort, read_whole
from engine.models.transport.pool import Pieces
from engine.records.spend import Spend
from engine.records.transcript import Prompt

LONG_REPLY_BYTES = 1 << 20  # thousands of events, whose reading would hold up the loop
BILLED_AFTER_SECONDS = 5.0  # a connection that is lost sooner was more likely stale than worked on


class RemoteModel:
    def __init__(self, route: Route, gateway: Gateway) -> None:
        self.route = route
        self.gateway = gateway
        self.health = gateway.health[route.model]
        self.dialect = route.dialect
        self.opening = route.dialect.opening({"model": route.model, **route.params}, bool(route.endpoint.stream))
        self.secrets = route.secrets()
        self._headers = route.headers()
        self._pricing = anyio.Lock(fast_acquire=True)
        self._least_tokens = route.dialect.least_counted(route.params)
        # Kept apart, because a provider's cache can make a later call count for a fraction of a first one.
        self._estimates = {True: Estimate(), False: Estimate()}

    def start(self, prompt: Prompt, caller: Caller) -> RemoteChat:
        return RemoteChat(self, prompt, caller)

    async def send(self, body: tuple[bytes, ...], caller: Caller, first: bool) -> Answer:
        if self.route.price_pending:
            await self.load_price()
        return await Call(self, caller, body, first).make()

    async def load_price(self) -> None:
        async with self._pricing:
            if self.route.price_pending:
                await anyio.to_thread.run_sync(self.route.load_price)

    def estimate(self, call: Call) -> float:
        return max(self._least_tokens, self._estimates[call.first].tokens(call.size))

    async def attempt(self, call: Call, ticket: Ticket) -> Answer | Failure:
        """Send the request once, book what it cost, and hand the ticket back."""
        gateway, tokens = self.gateway, ticket.tokens
        self.health.in_flight += 1
        try:
            gateway.on_request(self.route.address, call.body)
            request = httpx.Request("POST", self.route.url, headers=self._headers, stream=Pieces(*call.body))
            began = time.monotonic()
            outcome = await self._exchange(request, call, began)
            if isinstance(outcome, Failure):
                return outcome  # its reservation stands, as providers count failed requests too
            if outcome.reply or outcome.usage or outcome.cut:
                tokens = max(self._book(outcome, call) or tokens, self._least_tokens)
                gateway.heard |= bool(outcome.reply or outcome.usage)
            if outcome.reply is None:
                gateway.heard |= isinstance(outcome.error, dict)
                return failures.from_body(outcome.error)
            outcome.reply.seconds = time.monotonic() - began
            return outcome
        finally:
            self.health.in_flight -= 1
            gateway.limiter.leave(ticket, tokens)

    async def _exchange(self, request: httpx.Request, call: Call, began: float) -> Answer | Failure:
        gateway = self.gateway
        try:
            response = await gateway.pool.handle_async_request(request)
            body = read_whole(response)
        except CutShort as error:
            if error.status != 200:
                return Failure("transient", f"HTTP {error.status}: {error}")
            answer = self.route.dialect.read(error.body)
            if answer.reply is None or answer.usage is None:
                answer = Answer(answer.usage, answer.served, error=str(error), cut=True)
            return answer
        except (httpx.ConnectError, httpx.ProxyError, httpx.ConnectTimeout) as error:
            return Failure("unavailable", str(error))
        except httpx.RequestError as error:
            timed_out = isinstance(error, httpx.ReadTimeout)
            if timed_out or time.monotonic() - began > BILLED_AFTER_SECONDS:
                self._book(Answer(cut=True), call)
            return Failure("unavailable" if timed_out else "transient", str(error))
        gateway.limiter.observe(response.headers, time.monotonic())
        if response.status_code == 200:
            if body[:64].lstrip().startswith(b"<"):
                return Failure("unavailable", "HTTP 200: the reply is a web page")
            if len(body) > LONG_REPLY_BYTES:
                return await anyio.to_thread.run_sync(self.route.dialect.read, body)
            return self.route.dialect.read(body)
        gateway.heard |= is_json(body)
        failure = failures.from_status(response.status_code, body, response.headers.get("x-should-retry"))
        if (seconds := hints.retry_after(response.headers)) is not None:
            failure.retry_after = seconds
        return failure

    def _book(self, answer: Answer, call: Call) -> int:
        """Charge the caller, and give the tokens that count against the quota, or 0 if they are unknown."""
        dialect = self.route.dialect
        try:
            spend = dialect.spend(answer.usage or {})
        except ValueError:
            spend = Spend(None, None, calls=1)
        # Some servers fill in zeros for what they don't count, and no prompt is free of tokens.
        if answer.cut or not spend.tokens:
            spend.unmetered, tokens = 1, 0
        else:
            self.route.cost(spend)
            tokens = dialect.counted(spend)
            self._estimates[call.first].learn(call.size, tokens)
        call.caller.charge(spend, answer.usage, answer.served, answer.cut or call.replay)
        return tokens
