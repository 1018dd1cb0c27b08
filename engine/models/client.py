"""What all the models at one endpoint share."""

import itertools
from collections import defaultdict
from collections.abc import Callable

from engine.models.breaker import CircuitBreaker
from engine.models.keys import KeyCommand
from engine.models.limiter import Limiter
from engine.models.protocol import Meter
from engine.models.resolved import ResolvedModel
from engine.models.transport.pool import Pool


class Server:
    """Endpoints with one address share this, so that a busy server is not taken for a wrong address by one of them."""

    has_answered = False  # whether anything there has ever spoken the API


class EndpointClient:
    def __init__(
        self,
        resolved: ResolvedModel,
        server: Server,
        share: float,
        on_request: Callable[[str, tuple[bytes, ...]], None],
    ) -> None:
        endpoint = resolved.endpoint
        self.server = server
        self.pool = Pool(resolved.network, endpoint.timeout)
        self.limiter = Limiter(endpoint, share)
        self.key_command: KeyCommand | None = None
        if endpoint.api_key_command:
            self.key_command = KeyCommand(endpoint.api_key_command, resolved.folder, endpoint.api_key_seconds)
        self.breakers: defaultdict[str, CircuitBreaker] = defaultdict(CircuitBreaker)
        self.on_request = on_request
        self.call_numbers = itertools.count(1)
        self.demand = 0  # calls waiting or in flight
        self.retries = 0
        self.withdraws: Callable[[Meter], bool] | None = None  # whose calls are no longer sent

    def withdraw(self, whose: Callable[[Meter], bool]) -> None:
        self.withdraws = whose
        self.limiter.dismiss(lambda waiter: whose(waiter.meter))
        for breaker in self.breakers.values():
            breaker.wake(whose)

    def stop(self, model: str, reason: str) -> None:
        breaker = self.breakers[model]
        breaker.stopped = breaker.stopped or reason
        breaker.wake(lambda _: True)
        self.dequeue(model)

    def dequeue(self, model: str) -> None:
        """Take a model's calls out of the queue, so that they see what has become of it."""
        self.limiter.dismiss(lambda waiter: waiter.model == model)

    async def aclose(self) -> None:
        self.limiter.close()
        await self.pool.aclose()
