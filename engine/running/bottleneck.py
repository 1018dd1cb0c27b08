"""What is holding a running model back, and which setting would let it go faster."""

from collections import Counter
from collections.abc import Collection

from engine.config.campaign import Selection
from engine.models.limiter import Obstacle
from engine.models.providers import Load
from engine.running.queue import TrialQueue
from engine.running.trials import TrialBacklog

_WAITING_SHARE = 0.1  # of a model's trials in flight. A shorter queue at an endpoint costs little
_BUSY_CORE = 0.85


def bottleneck(
    selection: Selection, backlog: TrialBacklog, queue: TrialQueue, loads: Collection[tuple[str, Load]], cpu: float
) -> str:
    """A cause and its remedy, or nothing. More trials can't help while calls wait, so those are looked at first."""
    if backlog.stopped or not (backlog.waiting or backlog.in_flight):
        return ""
    models = selection.agents[backlog.model].model, *selection.config.models.values()
    endpoints = {model.endpoint_name for model in models if model}
    waiting: Counter[tuple[str, Obstacle | None]] = Counter()
    for name, load in loads:
        if name in endpoints and (load.obstacle or load.retries):
            waiting[name, load.obstacle] += load.queued
    if waiting.total() > _WAITING_SHARE * backlog.in_flight > 0:
        return _at_endpoint(*max(waiting, key=waiting.__getitem__))
    if cpu >= _BUSY_CORE:
        return "the workers' CPU. Raise workers if there are cores to spare."
    return _in_queue(selection, backlog, queue) if backlog.waiting else ""


def _at_endpoint(name: str, obstacle: Obstacle | None) -> str:
    if obstacle is None:
        return f'errors at endpoint "{name}", whose calls wait to be retried. No setting will help.'
    if obstacle == "provider":
        return f'the provider\'s own limit at endpoint "{name}". Ask the provider for a higher quota.'
    return f'the {obstacle} of endpoint "{name}". Raise {obstacle} there, as far as the provider allows.'


def _in_queue(selection: Selection, backlog: TrialBacklog, queue: TrialQueue) -> str:
    if backlog.in_flight == backlog.cap:
        return f"the model's own concurrency = {backlog.cap:,}. Raise it in [[models]]."
    if len(queue.in_flight) >= queue.concurrency:
        if queue.concurrency < selection.campaign.settings.concurrency:
            return "the open-file limit. Raise `ulimit -Hn`."
        return f"concurrency = {queue.concurrency:,}. Raise it."
    job = backlog.peek()
    obstacle = queue.obstacle(job) if job else None
    if job and obstacle == "max_open":
        return f'the max_open of backend "{selection.cases[job.task].backend.name}". Raise it if that system allows.'
    if obstacle == "budget" or (backlog.is_too_far_ahead and backlog.is_too_far_ahead()):
        return "budget_usd, which has little room left for more trials in flight. Raise it."
    return ""
