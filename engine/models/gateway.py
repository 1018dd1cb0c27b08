"""What all the models at one endpoint share."""

import itertools
from collections import defaultdict
from collections.abc import Callable

from engine.models.health import Health
from engine.models.limiter import Limiter
from engine.models.route import Route
from engine.models.transport.pool import Pool


class Gateway:
    def __init__(self, route: Route, share: float, on_request: Callable[[str, tuple[bytes, ...]], None]) -> None:
        self.pool = Pool(route.network, route.endpoint.timeout)
        self.limiter = Limiter(route.endpoint, share)
        self.health: defaultdict[str, Health] = defaultdict(Health)
        self.on_request = on_request
        self.call_numbers = itertools.count(1)
        self.demand = 0
        self.retries = 0
        self.heard = False  # whether anything there has ever spoken the API
        self.winding_down = False

    def wind_down(self) -> None:
        self.winding_down = True
        self.limiter.dismiss(lambda waiter: not waiter.caller.under_way)
        for health in self.health.values():
            health.wake(lambda caller: not caller.under_way)

    def stop(self, model: str, reason: str) -> None:
        health = self.health[model]
        health.stopped = health.stopped or reason
        health.wake(lambda _: True)
        self.recall(model)

    def recall(self, model: str) -> None:
        """Take a model's calls out of the queue, so that they see what has become of it."""
        self.limiter.dismiss(lambda waiter: waiter.model == model)

    async def aclose(self) -> None:
        self.limiter.close()
        await self.pool.aclose()
