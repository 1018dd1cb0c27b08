"""The same workers, on a Ray cluster. Their records come back here, to the run folder.

By default there is a worker for each of the cluster's cores. Quotas and the budget stay global. Nodes need no shared
disk: the suite, prompts and agent files are sent, up to 2 GiB, and so are the API keys, over Ray's own connections.

Another node goes on with a lost node's trials. The calls that the lost node had not yet reported, at most a fifth of a
second's worth, are missing from the journal.
"""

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

from engine.config.campaign import Campaign, Part, Selection
from engine.config.manifest import fingerprint
from engine.errors import InputError
from engine.records.log import Log
from engine.records.replies import SavedReply
from engine.records.spend import Charge
from engine.records.trial import Detail, Trial
from engine.running.workers.bundle import Bundle, pack
from engine.running.workers.capacity import fit_open_files
from engine.running.workers.messages import FromWorker, ToWorker, WorkerConfig, WorkerHost, WorkerLost, unwritable
from engine.running.workers.pipe import WorkerSetup
from engine.running.workers.worker import Worker, settle_memory, trials_of
from engine.terminal import stay_quiet
from engine.version import VERSION


class _Batch(msgspec.Struct):
    """A worker's message, and the records that it speaks of."""

    message: FromWorker
    charges: list[Charge] = []
    replies: list[SavedReply] = []
    records: list[tuple[Trial, Detail]] = []


@contextmanager
def on_ray(selection: Selection, run: Path) -> Iterator[tuple[WorkerHost, int]]:
    """A host, and the number of cores in the cluster."""
    campaign = selection.campaign
    for name, agent in selection.agents.items():
        if agent.limits.local:
            raise InputError(f'{campaign.path}: "{name}" is an agent on this machine, so it can\'t run on Ray.')
    with _connected(campaign) as ray:
        actor_class = ray.remote(num_cpus=1, scheduling_strategy="SPREAD")(_Actor)
        bundle, pinned = ray.put(encode(pack(campaign))), fingerprint(selection)
        endpoints = [model.endpoint for model in selection.models()]
        names = [name for each in endpoints for name in (each.api_key_env, *each.headers_env.values()) if name]
        keys = {name: os.environ[name] for name in names}

        async def host(
            config: WorkerConfig, inbox: ObjectReceiveStream[ToWorker], receive: Callable[[FromWorker], None]
        ) -> None:
            actor = actor_class.remote()
            try:
                with Log(run, config.log) as log:
                    async with anyio.create_task_group() as group:
                        work = actor.work.remote(bundle, pinned, encode((config, selection.part)), keys, VERSION)
                        group.start_soon(_await, work)
                        group.start_soon(_collect, actor, log, receive)
                        async for message in inbox:
                            group.start_soon(_await, actor.deliver.remote(encode(message)))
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


async def _collect(actor: Any, log: Log, receive: Callable[[FromWorker], None]) -> None:
    while True:
        for batch in decode(await actor.collect.remote(), type=list[_Batch]):
            try:
                for charge in batch.charges:
                    log.charge(charge)
                for reply in batch.replies:
                    log.reply(reply)
                for trial, detail in batch.records:
                    log.trial(trial, detail)
            except OSError as error:
                batch.message = FromWorker(halt=unwritable(error))
            receive(batch.message)


class _Actor:
    """A worker on a node. It is its own sink, and holds records only until they are collected."""

    def __init__(self) -> None:
        self._sender, self._inbox = anyio.create_memory_object_stream[ToWorker](math.inf)
        self._batches, self._outbox = anyio.create_memory_object_stream[_Batch](math.inf)
        self._next = _Batch(FromWorker())

    async def work(self, packed: bytes, pinned: str, config: bytes, keys: dict[str, str], version: str) -> None:
        os.environ.update(keys)
        bundle = decode(packed, type=Bundle)
        place, part = decode(config, type=tuple[WorkerConfig, Part | None])
        with tempfile.TemporaryDirectory(prefix="statecheck-") as root:
            try:
                if version != VERSION:
                    raise InputError(f"A node has statecheck {VERSION}. Install {version} on every node.")
                campaign = str(bundle.unpack(Path(root)))
                selection = WorkerSetup(campaign, bundle.settings, pinned, "", place, part).load()
            except InputError as error:
                self._send(FromWorker(halt=str(error)))
                return
            fit_open_files(selection, 1, stay_quiet)
            settle_memory()
            await Worker(trials_of(selection), self, self._send).run(place.share, self._inbox)

    async def deliver(self, inbox: bytes) -> None:
        self._sender.send_nowait(decode(inbox, type=ToWorker))

    async def collect(self) -> bytes:
        batches = [await self._outbox.receive()]
        batches += [self._outbox.receive_nowait() for _ in range(self._outbox.statistics().current_buffer_used)]
        return encode(batches)

    def charge(self, charge: Charge) -> None:
        self._next.charges.append(charge)

    def reply(self, reply: SavedReply) -> None:
        self._next.replies.append(reply)

    def trial(self, trial: Trial, detail: Detail) -> None:
        self._next.records.append((trial, detail))

    def _send(self, message: FromWorker) -> None:
        batch, self._next = self._next, _Batch(FromWorker())
        batch.message = message
        self._batches.send_nowait(batch)
