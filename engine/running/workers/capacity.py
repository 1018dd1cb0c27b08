"""How many workers to start, and how many trials the machine can hold open."""

import contextlib
import os
import resource

from engine.config.campaign import Selection
from engine.terminal import Say

TRIALS_PER_WORKER = 2_000  # fewer would not repay a process's start-up
_SPARE_FILES = 128


def useful_cores(trials: int) -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, trials // TRIALS_PER_WORKER))


def worker_count(selection: Selection, cores: int, say: Say) -> int:
    settings = selection.campaign.settings
    wanted = settings.workers or cores
    connections = [model.endpoint.connections or wanted for model in selection.models()]
    ceilings = {
        "the campaign's concurrency": settings.concurrency,
        "an endpoint's connections": min(connections, default=wanted),
        **{agent.limits.one_worker: 1 for agent in selection.agents.values() if agent.limits.one_worker},
    }
    reason, count = min(ceilings.items(), key=lambda ceiling: ceiling[1])
    if count < wanted and settings.workers:
        say(f"Using {count} of {wanted} workers, because {reason} allows no more.")
    return min(count, wanted)


def fit_open_files(selection: Selection, workers: int, say: Say) -> int:
    """The concurrency that the open-file limit allows, after raising that as far as it goes."""
    concurrency, roles = selection.campaign.settings.concurrency, selection.config.models.values()
    # A trial holds one connection at a time, but leaves one idle at each other endpoint that it uses.
    files = max(
        len({model.endpoint_name for model in (agent.model, *roles) if model}) + agent.limits.open_files
        for agent in selection.agents.values()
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
