"""How many workers to start, and how many trials the machine can hold open."""

import contextlib
import os
import sys
from collections.abc import Callable

from engine.campaign.campaign import Campaign

TRIALS_PER_WORKER = 2_000  # fewer would not repay a process's start-up
_SPARE_FILES = 128


def useful_cores(trials: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, trials // TRIALS_PER_WORKER))


def worker_count(campaign: Campaign, cores: int, say: Callable[[str], None]) -> int:
    settings, entries = campaign.settings, campaign.entries.values()
    wanted = settings.workers or cores
    ceilings = {
        "the campaign's concurrency": settings.concurrency,
        "an endpoint's connections": min((r.endpoint.connections or wanted for r in campaign.routes()), default=wanted),
        "a fixed port": 1 if any(e.settings.connector or e.settings.callback for e in entries) else wanted,
        "an agent given as an object": 1 if any(e.function and not e.settings.agent for e in entries) else wanted,
        "this platform": 1 if sys.platform == "win32" else wanted,
    }
    reason, count = min(ceilings.items(), key=lambda ceiling: ceiling[1])
    if count < wanted and settings.workers:
        say(f"Using {count} of {wanted} workers, because {reason} allows no more.")
    return min(count, wanted)


def fit_open_files(campaign: Campaign, workers: int, say: Callable[[str], None]) -> int:
    """The concurrency that the open-file limit allows, after raising that as far as it goes."""
    concurrency = campaign.settings.concurrency
    if sys.platform == "win32":
        return concurrency
    import resource

    # A trial holds one connection at a time, but leaves one idle at each other endpoint that it uses.
    files = max(
        len({route.endpoint_name for route in (entry.route, *campaign.roles.values()) if route})
        + (0 if entry.route or entry.simulation else 4)
        for entry in campaign.entries.values()
    )
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    for limit in hard, min(hard, 1 << 20), 10_240:  # some systems state a hard limit that they don't grant
        with contextlib.suppress(ValueError, OSError):
            if 0 <= soft < limit:
                resource.setrlimit(resource.RLIMIT_NOFILE, (limit, hard))
                soft = limit
    allowed = max(1, (soft - min(_SPARE_FILES, soft // 2)) // files) if files and soft >= 0 else concurrency
    if allowed * workers >= concurrency:
        return concurrency
    say(f"Lowering concurrency to {allowed * workers:,}, because the open-file limit is {soft:,}. See `ulimit -Hn`.")
    return allowed * workers
