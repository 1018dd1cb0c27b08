"""How able and how steady a simulated model is. None of this describes any real model."""

from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import asdict, replace

Slip = Literal["wrong_value", "extra_write", "skipped_write", "gave_up", "early_done"]
Share = Annotated[float, Meta(ge=0, le=1)]


class Simulation(Struct, kw_only=True, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A profile, and any of its traits that are set otherwise."""

    profile: Literal["perfect", "steady", "balanced", "flaky", "idle"] = "balanced"
    reach: Share | None = None  # the share of tasks that it can ever solve
    mastery: Share | None = None  # of those, the share on which it never slips
    slip_rate: Share | None = None  # its mean chance of a slip on the others
    slips: Annotated[tuple[Slip, ...], Meta(min_length=1)] | None = None  # drawn evenly, so repeat one to weight it
    weakness: str | None = None  # a tag or a tool: it slips 19 times in 20 on the tasks that have or need it
    reasoning: Annotated[int, Meta(ge=0)] | None = None  # tokens a call
    latency: Annotated[float, Meta(ge=0, le=3600)] = 0.0  # seconds a call


class Traits(Struct, frozen=True):
    reach: float
    mastery: float
    slip_rate: float
    reasoning: int
    slips: tuple[Slip, ...] = ("wrong_value",) * 4 + (
        "extra_write",
        "extra_write",
        "skipped_write",
        "gave_up",
        "early_done",
    )
    weakness: str | None = None


_PROFILES = {
    "perfect": Traits(reach=1.0, mastery=1.0, slip_rate=0.0, reasoning=400),
    "steady": Traits(reach=0.7, mastery=0.85, slip_rate=0.1, reasoning=300),
    "balanced": Traits(reach=0.82, mastery=0.4, slip_rate=0.25, reasoning=150),
    "flaky": Traits(reach=0.96, mastery=0.08, slip_rate=0.38, reasoning=40),
    "idle": Traits(reach=0.0, mastery=0.0, slip_rate=1.0, reasoning=0, slips=()),
}


def traits_of(simulation: Simulation) -> Traits:
    chosen = {name: value for name, value in asdict(simulation).items() if value is not None}
    return replace(_PROFILES[simulation.profile], **{n: chosen[n] for n in Traits.__struct_fields__ if n in chosen})
