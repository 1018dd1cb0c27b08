"""One of a campaign's [[models]], checked: a provider's model, a simulated one, or someone's agent."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass
from inspect import iscoroutinefunction
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from engine.campaign.code import file_digest, function_digest, load_function
from engine.campaign.settings import EntrySettings, Played
from engine.errors import InputError
from engine.files.documents import convert
from engine.files.text import read_text
from engine.models.route import Route, resolve
from engine.models.settings import Endpoint, ModelSettings
from engine.models.simulated import PRICE
from engine.models.simulated_profiles import Simulation
from engine.records.manifest import ModelPin
from engine.records.values import digest, storable
from engine.trial.episode import Agent

_KINDS = ("endpoint", "simulated", "agent", "command", "webhook", "connector")
_REAL_NAME = re.compile(
    r"(?<![a-z])(gpt|claude|opus|sonnet|haiku|gemini|gemma|llama|mistral|qwen|deepseek|kimi|grok|glm)(?![a-z])", re.I
)


@dataclass(frozen=True, kw_only=True)
class Entry:
    settings: EntrySettings
    behaviour: dict[str, Any]  # what is pinned
    instructions: str = ""
    route: Route | None = None
    simulation: Simulation | None = None
    function: Agent | None = None

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def over_mcp(self) -> bool:
        return not (self.route or self.simulation or self.function)

    def pin(self) -> ModelPin:
        price = self.settings.price or (PRICE if self.simulation else None)
        stated = {"source": "campaign" if self.settings.price else "simulated", **storable(price)} if price else None
        return ModelPin(
            settings=self.behaviour | ({"instructions": digest(self.instructions)} if self.instructions else {}),
            simulated=self.simulation is not None,
            guards=sorted(set(self.settings.guards)),
            price=self.route.price_pin() if self.route else stated,
        )


def route_of(played: Played, endpoints: Mapping[str, Endpoint], folder: Path, where: str) -> Route:
    if not (played.endpoint and played.model):
        raise InputError(f"{where} needs both an endpoint and a model.")
    settings = ModelSettings(endpoint=played.endpoint, model=played.model, params=played.params, price=played.price)
    return resolve(settings, endpoints, folder, where)


def load_entry(settings: EntrySettings, endpoints: Mapping[str, Endpoint], folder: Path, where: str) -> Entry:
    kinds = [kind for kind in _KINDS if getattr(settings, kind) is not None]
    if len(kinds) != 1:
        found = f"has both {kinds[0]} and {kinds[1]}" if kinds else "does not say what it is"
        raise InputError(f"{where} {found}. Give it one of: {', '.join(_KINDS)}.")
    if not settings.endpoint and (settings.model or settings.params):
        raise InputError(f"{where}: model and params apply only with an endpoint. Remove them.")
    told = read_text(folder / settings.instructions).strip() if settings.instructions else ""
    declared = {"version": settings.version} if settings.version else {}
    if settings.endpoint is not None:
        route = route_of(settings, endpoints, folder, where)
        return Entry(settings=settings, behaviour=route.pin() | declared, instructions=told, route=route)
    if settings.simulated is not None:
        simulation = _simulation(settings, where)
        behaviour = {"simulated": storable(replace(simulation, latency=0.0)), **declared}
        return Entry(settings=settings, behaviour=behaviour, instructions=told, simulation=simulation)
    if settings.agent is not None:
        return function_entry(settings, load_function(settings.agent, folder, f"{where}: agent"), told, where)
    return Entry(
        settings=settings, behaviour={kinds[0]: declared or _command(settings, folder, where)}, instructions=told
    )


def function_entry(settings: EntrySettings, function: Agent, instructions: str, where: str) -> Entry:
    if not (iscoroutinefunction(function) or iscoroutinefunction(type(function).__call__)):
        raise InputError(f"{where}: an agent must be an `async def` function that takes the episode.")
    pinned = {"version": settings.version} if settings.version else {"code": function_digest(function, where)}
    behaviour = {"agent": getattr(function, "__name__", type(function).__name__), **pinned}
    return Entry(settings=settings, behaviour=behaviour, instructions=instructions, function=function)


def _simulation(settings: EntrySettings, where: str) -> Simulation:
    if real := _REAL_NAME.search(settings.name):
        raise InputError(f'{where} is simulated, so its scores say nothing of "{real[0]}". Give it another name.')
    if isinstance(settings.simulated, Simulation):
        return settings.simulated
    return convert({"profile": settings.simulated}, Simulation, f"{where}: simulated")


def _command(settings: EntrySettings, folder: Path, where: str) -> dict[str, str]:
    """Only a hash of the command, since its arguments may hold a key."""
    scripts = [folder / word for word in settings.command or () if len(word) < 256 and (folder / word).is_file()]
    scripts = [path for path in scripts if path.absolute().is_relative_to(folder.absolute())]
    if not scripts:
        raise InputError(
            f'{where}: its code is not in a file that it names, so it can\'t be pinned. Add version = "…", '
            "and change that whenever the agent changes."
        )
    hashes = [file_digest(p) if p.suffix == ".py" else hashlib.sha256(p.read_bytes()).hexdigest() for p in scripts]
    return {"code": digest(settings.command, hashes)}
