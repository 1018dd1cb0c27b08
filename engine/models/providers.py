"""One process's connections and quotas."""

from collections.abc import Callable
from typing import Self

from msgspec import Struct

from engine.models.client import EndpointClient, Server
from engine.models.limiter import Obstacle
from engine.models.protocol import Meter
from engine.models.remote import RemoteModel
from engine.models.resolved import ResolvedModel


class Load(Struct, gc=False):
    """How busy one endpoint is in this process."""

    demand: int  # calls waiting or in flight
    queued: int  # those that wait: for quota, in back-off or for an outage to end
    retries: int  # since the start
    paused_for: float  # seconds left of a Retry-After that this process met
    even: bool = False  # its connections are counted, and only even shares of those are sure to add up
    obstacle: Obstacle | None = None


class Providers:
    """Gives out models. Those that name the same endpoint share its connections and its quota.

    `share` is this process's fraction of every limit, until `adjust` says otherwise.
    """

    def __init__(self, share: float = 1.0) -> None:
        self.on_request: Callable[[str, bytes], None] | None = None  # is given each attempt's URL and exact body
        self._share = share
        self._clients: dict[str, EndpointClient] = {}
        self._servers: dict[tuple[str, str], Server] = {}
        self._winding_down = self._halted = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        for client in self._clients.values():
            await client.aclose()

    def model(self, resolved: ResolvedModel) -> RemoteModel:
        if resolved.endpoint_name not in self._clients:
            server = self._servers.setdefault((resolved.address, str(resolved.network.proxy)), Server())
            client = EndpointClient(resolved, server, self._share, self._announce)
            self._clients[resolved.endpoint_name] = client
            if self._winding_down:
                client.withdraw(self._withdraws)
        return RemoteModel(resolved, self._clients[resolved.endpoint_name])

    def wind_down(self) -> None:
        """From now on, a call whose trial is not yet under way raises Withdrawn instead of being sent."""
        self._winding_down = True
        for client in self._clients.values():
            client.withdraw(self._withdraws)

    def halt(self) -> None:
        """From now on, every call does. Those in flight go on."""
        self._halted = True
        self.wind_down()

    def _withdraws(self, meter: Meter) -> bool:
        return self._halted or not meter.under_way

    def loads(self) -> dict[str, Load]:
        return {name: _load(client) for name, client in self._clients.items()}

    def adjust(self, endpoint_name: str, share: float, paused_for: float) -> None:
        """Set this process's fraction of an endpoint's limits, and join a pause that another process met."""
        if client := self._clients.get(endpoint_name):
            client.limiter.join_pause(paused_for)
            client.limiter.set_share(share)

    def _announce(self, url: str, body: tuple[bytes, ...]) -> None:
        if self.on_request:
            self.on_request(url, b"".join(body))


def _load(client: EndpointClient) -> Load:
    limiter = client.limiter
    return Load(
        demand=client.demand,
        queued=client.demand - limiter.in_flight,
        retries=client.retries,
        paused_for=limiter.paused_for,
        even=bool(limiter.connections),
        obstacle=limiter.obstacle,
    )
