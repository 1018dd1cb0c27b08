"""A trial's sandbox, and the seeded faults between it and the agent."""

from collections import Counter
from time import perf_counter
from typing import Annotated

import anyio
from msgspec import Meta, Struct

from engine.records.transcript import ToolCall
from engine.records.values import derive_seed
from engine.sandbox.protocol import Backend, Sandbox, Template, ToolResult

Chance = Annotated[float, Meta(ge=0, le=1)]
_UNAVAILABLE = ToolResult.failure("The service is temporarily unavailable. Try again.")
_TIMED_OUT = ToolResult.failure("The request timed out.")


class Faults(Struct, frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The chance of each fault, per call."""

    transient: Chance = 0.0  # an error, and nothing happened
    timeout_after_write: Chance = 0.0  # an error, but the write was applied
    stale_lookup: Chance = 0.0  # a read sees the state from before the trial
    empty_lookup: Chance = 0.0  # a read finds nothing


class Environment:
    """A sandbox as an agent reaches it: through the faults, and replaceable by a clean one.

    Whether the nth call to a tool is faulted depends on the seed alone, so every model and arm meets the same faults.
    """

    def __init__(self, backend: Backend, template: Template, seed: int, faults: Faults) -> None:
        self.backend, self._template, self._seed = backend, template, seed
        self.counts: Counter[str] = Counter()  # the faults met, and what the guards did
        self.call_seconds: dict[int, float] = {}  # by call number, over all tries
        self._faults = None if faults == Faults() else faults
        self._calls: Counter[str] = Counter()
        self._sandbox: Sandbox | None = None

    @property
    def sandbox(self) -> Sandbox:
        assert self._sandbox, "the episode is not open"
        return self._sandbox

    @property
    def is_open(self) -> bool:
        return self._sandbox is not None

    async def reset(self) -> None:
        if self._sandbox and self._sandbox.address:  # which the agent has been given
            await self._sandbox.start_over()
            return
        await self.close()
        self._sandbox = await self._template.open(self._seed)

    async def close(self) -> None:
        sandbox, self._sandbox = self._sandbox, None
        if sandbox:
            with anyio.CancelScope(shield=True):
                await sandbox.close()

    async def call(self, call: ToolCall, key: str | None) -> ToolResult:
        faults, tool = self._faults, self.backend.tools[call.name]
        if not faults:
            return await self.run(call, key)
        self._calls[call.name] += 1
        nth = self._calls[call.name]

        def strikes(kind: str, chance: float) -> bool:
            struck = derive_seed(self._seed, call.name, nth, kind) / 2**63 < chance
            if struck:
                self.counts["faults"] += 1
            return struck

        if strikes("transient", faults.transient):
            return _UNAVAILABLE
        if not tool.writes and strikes("empty", faults.empty_lookup):
            return ToolResult("[]")
        if not tool.writes and self.backend.in_memory and strikes("stale", faults.stale_lookup):
            return await self._stale(call)
        result = await self.run(call, key)
        if tool.writes and not result.error and strikes("timeout", faults.timeout_after_write):
            return _TIMED_OUT
        return result

    async def run(self, call: ToolCall, key: str | None = None) -> ToolResult:
        """Make the call with no fault in its way, and time it."""
        began = perf_counter()
        result = await self.sandbox.call(call, key)
        self.call_seconds[call.number] = self.call_seconds.get(call.number, 0.0) + perf_counter() - began
        return result

    async def _stale(self, call: ToolCall) -> ToolResult:
        replica = await self._template.open(self._seed)
        try:
            return await replica.call(call)
        finally:
            await replica.close()
