"""The same workers, on a Ray cluster. Their records come back here, to the run folder."""

import logging
import math
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import anyio
import msgspec
from anyio.abc import ObjectReceiveStream
from msgspec.msgpack import decode, encode

from engine.campaign.campaign import Campaign
from engine.campaign.pins import fingerprint
from engine.errors import InputError
from engine.records.log import Log
from engine.records.spend import Charge
from engine.records.trial import Detail, Trial
from engine.scheduler.bundle import Bundle, pack
from engine.scheduler.capacity import fit_open_files
from engine.scheduler.messages import Host, Orders, Report, Seat, WorkerLost, unwritable
from engine.scheduler.pipe import Setup
from engine.scheduler.worker import settle_memory, work
from engine.version import VERSION


class _Parcel(msgspec.Struct):
    """A report, and the records that it speaks of."""

    report: Report
    charges: list[Charge] = []
    records: list[tuple[Trial, Detail]] = []


@contextmanager
def on_ray(campaign: Campaign, run: Path) -> Iterator[tuple[Host, int]]:
    """A host, and the number of cores in the cluster."""
    for name, entry in campaign.entries.items():
        if entry.over_mcp or (entry.function and not entry.settings.agent):
            raise InputError(f'{campaign.path}: "{name}" is an agent on this machine, so it can\'t run on Ray.')
    with _connected(campaign) as ray:
        actor_class = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Actor)
        bundle, pinned = ray.put(encode(pack(campaign))), fingerprint(campaign)
        endpoints = [route.endpoint for route in campaign.routes()]
        names = [name for each in endpoints for name in (each.api_key_env, *each.headers_env.values()) if name]
        keys = {name: os.environ[name] for name in names}

        async def host(seat: Seat, orders: ObjectReceiveStream[Orders], hear: Callable[[Report], None]) -> None:
            actor = actor_class.remote()
            try:
                with Log(run, seat.log) as log:
                    async with anyio.create_task_group() as group:
                        group.start_soon(_await, actor.work.remote(bundle, pinned, encode(seat), keys, VERSION))
                        group.start_soon(_collect, actor, log, hear)
                        async for order in orders:
                            group.start_soon(_await, actor.obey.remote(encode(order)))
                        group.cancel_scope.cancel()
            except* ray.exceptions.RayError as errors:
                raise WorkerLost(
                    f"was lost on the cluster ({str(errors.exceptions[0]).strip().splitlines()[-1]})"
                ) from None
            finally:
                ray.kill(actor)

        yield host, max(1, int(ray.cluster_resources().get("CPU", 1)))


@contextmanager
def _connected(campaign: Campaign) -> Iterator[Any]:
    try:
        import ray
    except ImportError:
        raise InputError(f"{campaign.path} sets ray, which needs an extra: pip install 'statecheck[ray]'.") from None
    if ray.is_initialized():
        yield ray
        return
    try:
        ray.init(address=campaign.settings.ray, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, ValueError) as error:
        raise InputError(f'{campaign.path}: no cluster answers at ray = "{campaign.settings.ray}": {error}') from None
    try:
        yield ray
    finally:
        ray.shutdown()


async def _await(call: Any) -> None:
    await call


async def _collect(actor: Any, log: Log, hear: Callable[[Report], None]) -> None:
    while True:
        for parcel in decode(await actor.collect.remote(), type=list[_Parcel]):
            try:
                for charge in parcel.charges:
                    log.charge(charge)
                for trial, detail in parcel.records:
                    log.trial(trial, detail)
            except OSError as error:
                parcel.report = Report(halt=unwritable(error))
            hear(parcel.report)


class _Actor:
    """A worker on a node. It is its own sink, and holds records only until they are collected."""

    def __init__(self) -> None:
        self._orders, self._inbox = anyio.create_memory_object_stream[Orders](math.inf)
        self._parcels, self._outbox = anyio.create_memory_object_stream[_Parcel](math.inf)
        self._next = _Parcel(Report())

    async def work(self, packed: bytes, pinned: str, seat: bytes, keys: dict[str, str], version: str) -> None:
        os.environ.update(keys)
        bundle, place = decode(packed, type=Bundle), decode(seat, type=Seat)
        with tempfile.TemporaryDirectory(prefix="statecheck-") as root:
            try:
                if version != VERSION:
                    raise InputError(f"A node has statecheck {VERSION}. Install {version} on every node.")
                campaign = Setup(str(bundle.unpack(Path(root))), bundle.settings, pinned, "", place).load()
            except InputError as error:
                self._send(Report(halt=str(error)))
                return
            fit_open_files(campaign, 1, lambda _: None)
            settle_memory()
            await work(campaign, self, place.share, self._inbox, self._send)

    async def obey(self, orders: bytes) -> None:
        self._orders.send_nowait(decode(orders, type=Orders))

    async def collect(self) -> bytes:
        parcels = [await self._outbox.receive()]
        parcels += [self._outbox.receive_nowait() for _ in range(self._outbox.statistics().current_buffer_used)]
        return encode(parcels)

    def charge(self, charge: Charge) -> None:
        self._next.charges.append(charge)

    def trial(self, trial: Trial, detail: Detail) -> None:
        self._next.records.append((trial, detail))

    def _send(self, report: Report) -> None:
        parcel, self._next = self._next, _Parcel(Report())
        parcel.report = report
        self._parcels.send_nowait(parcel)
