"""What a ten-call trial costs as hosted providers serve it: over TLS, with long replies and an event for each token.

The ten-call workload runs 16 trials at a time, with 500 to 3,000 tokens of varied text ahead of each answer. Every
harness gets the same text, and sends it back with the conversation. Each event is an HTTP chunk. A reply's events go
either in one write, or 10 ms apart with all streams in step. verifiers can't stream, so it gets the long replies whole,
and so does the engine beside it.

The time added to a call runs from a reply's last byte to the trial's next request, less the floor's median. A run is
unsound unless every trial passed in ten requests. With pauses, the provider must also have seen all 16 trials at once,
and kept within a quarter of the pace. `streams-paced` takes about four minutes at any scale, because one trial lasts
that long.
"""

import asyncio
import ssl
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import pairwise
from time import monotonic, sleep

import trustme

from benchmarks import workload
from benchmarks.campaigns import Campaign, over_http, tasks_of
from benchmarks.figures import Bench, Figure, Skipped, check
from benchmarks.peers import INSPECT, VERIFIERS
from benchmarks.processes import ROOT, Command, Cost, Job, Marginal, measure
from benchmarks.provider import Answer, Provider, Request, reference

APIS = ("openai-chat", "openai-responses", "anthropic-messages")
REPLY_TOKENS = (500, 3000)
TOKEN_SECONDS = 0.01
_IN_FLIGHT = 16  # six harnesses then take 9,600 events a second, which one provider can keep up
_TRIALS = 200
_ALLOWED_SHARE, _ALLOWED_SECONDS = 0.02, 0.05  # by which a call may take longer, whichever is more


@dataclass(frozen=True)
class Harness:
    name: str
    model: str  # the provider keeps its counts by this
    trials: int
    start_up: Command
    run: Command
    campaign: Campaign | None = None  # any other harness prints how many trials passed


@dataclass
class Timing:
    """One call, as the provider saw it."""

    asked: float
    ended: float = 0.0


class Comparison:
    """A provider of long replies, and the harnesses that run the same tasks against it."""

    def __init__(self, bench: Bench, trials: int, token_seconds: float) -> None:
        self._bench, self._trials, self._token_seconds = bench, trials, token_seconds
        self.in_flight = min(trials - 1, _IN_FLIGHT)
        folder = bench.folder()
        self._suite = workload.write_suite(folder, trials)
        tasks = tasks_of(folder, self._suite)
        self._description = workload.write_description(folder, tasks)
        self._reference = reference(tasks)
        self._timings: dict[str, dict[str, list[Timing]]] = defaultdict(lambda: defaultdict(list))
        authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(tls)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        self._env = {"SSL_CERT_FILE": str(folder / "ca.pem")}
        self.provider = Provider(self._answer, reasoning=False, tls=tls, reply_tokens=REPLY_TOKENS)

    def floor(self, api: str) -> Harness:
        model = f"floor-{api}"
        script = (sys.executable, ROOT / "benchmarks/streamed_floor.py", self._description, self.provider.url)
        start_up, run = ((*script, count, self.in_flight, api, model) for count in (1, self._trials))
        return Harness(f"{api}, floor", model, self._trials, start_up, run)

    def engine(self, api: str, stream: bool = True) -> Harness:
        model = f"engine-{api}-{stream}"
        keys = over_http(self.provider.url, [model], api=api, stream=stream)
        campaign = Campaign(self._bench.folder(), self._suite, repeats=1, concurrency=self.in_flight, workers=1, **keys)
        name = f"{api}, engine" if stream else f"{api}, engine, unstreamed"
        return Harness(name, model, self._trials, campaign.one_trial().command, campaign.command, campaign)

    def peer(self, name: str, script: Command, trials: int, *options: str) -> Harness:
        script = (*script, self._description, self.provider.url)
        start_up, run = ((*script, count, self.in_flight, self._bench.folder(), *options) for count in (1, trials))
        return Harness(name, "agent", trials, start_up, run)

    def cpu_ms(self, harnesses: Sequence[Harness]) -> list[float]:
        """Each one's CPU per trial. They run side by side, so that a busy machine slows them alike."""
        self._timings.clear()
        start_ups = [measure(harness.start_up, self._env) for harness in harnesses]
        self._timings.clear()
        runs = self.run(harnesses)
        return [
            Marginal(harness.trials, run, start_up).cpu_ms
            for harness, run, start_up in zip(harnesses, runs, start_ups, strict=True)
        ]

    def waits(self, harness: Harness) -> list[tuple[float, float]]:
        """How long each reply after the first trial took, and how long after it the trial's next request came."""
        _, *trials = self._timings[harness.model].values()
        return [
            (call.ended - call.asked, following.asked - call.ended)
            for calls in trials
            for call, following in pairwise(calls)
        ]

    def run(self, harnesses: Sequence[Harness]) -> list[Cost]:
        with ExitStack() as stack:
            jobs = [stack.enter_context(Job(harness.run, self._env)) for harness in harnesses]
            while any(job.running for job in jobs):
                sleep(0.1)  # `finish` would sample their memory meanwhile, which holds up the provider's thread
            outputs = [job.finish() for job in jobs]
            costs = [job.cost for job in jobs]
        for harness, output in zip(harnesses, outputs, strict=True):
            passed = harness.campaign.count("passed") if harness.campaign else int(output)
            check(passed == harness.trials, f"{harness.name} passed {passed} trials, not {harness.trials}.")
            calls, expected = sum(map(len, self._timings[harness.model].values())), harness.trials * workload.CALLS
            check(calls == expected, f"{harness.name} made {calls} requests, not {expected}.")
        return costs

    def _answer(self, request: Request) -> Answer:
        """A harness's first trial gets no pauses. The engine runs it alone, and it is subtracted with the start-up."""
        timing, trials = Timing(monotonic()), self._timings[request.model]
        trials[request.opening].append(timing)
        first_trial = request.opening == next(iter(trials))
        self.provider.settings.token_seconds = 0.0 if first_trial else self._token_seconds

        def note_end(_: object) -> None:
            timing.ended = monotonic()

        handler = asyncio.current_task()  # aiohttp gives each request a task, which ends with the reply's last byte
        assert handler
        handler.add_done_callback(note_end)
        return self._reference(request)


@contextmanager
def comparing(bench: Bench, trials: int, token_seconds: float = 0.0) -> Iterator[Comparison]:
    comparison = Comparison(bench, bench.scaled(trials) + 1, token_seconds)
    with comparison.provider.in_thread():
        yield comparison


def together(bench: Bench) -> Iterator[Figure]:
    """CPU per streamed trial against the streamed floor, when a reply's events arrive together"""
    with comparing(bench, _TRIALS) as comparison:
        for api in APIS:
            floor, engine = comparison.cpu_ms([comparison.floor(api), comparison.engine(api)])
            yield from _against_floor(api, floor, engine, at_most=0.5)


def paced(bench: Bench) -> Iterator[Figure]:
    """The same when events arrive 10 ms apart, and how much longer a call takes"""
    with comparing(bench, _IN_FLIGHT, TOKEN_SECONDS) as comparison:
        # A trial lasts three minutes, so all six harnesses run at once.
        pairs = {api: (comparison.floor(api), comparison.engine(api)) for api in APIS}
        harnesses = [harness for pair in pairs.values() for harness in pair]
        cpu_ms = dict(zip(harnesses, comparison.cpu_ms(harnesses), strict=True))
    for api, (floor, engine) in pairs.items():
        yield from _against_floor(api, cpu_ms[floor], cpu_ms[engine], at_most=0.33)
        yield from _added_time(engine.name, comparison.waits(floor), comparison.waits(engine))
    for harness in harnesses:
        peak = comparison.provider.stats.models[harness.model].peak
        check(peak == comparison.in_flight, f"{harness.name} had {peak} in flight, not {comparison.in_flight}.")
        seconds = statistics.mean(reply for reply, _ in comparison.waits(harness))
        spacing = seconds / statistics.mean(REPLY_TOKENS)
        check(spacing < 1.25 * TOKEN_SECONDS, f"The provider fell behind: events were {spacing * 1e3:.0f} ms apart.")


def peers(bench: Bench) -> Iterator[Figure]:
    """CPU per trial on those long replies, against Inspect AI (streamed) and verifiers (which can't stream)"""
    if not bench.inspect_python and not bench.verifiers_python:
        raise Skipped("Give --inspect-python, --verifiers-python or both.")
    with comparing(bench, _TRIALS) as comparison:
        contests = []
        if bench.inspect_python:
            trials = bench.scaled(5) + 1
            inspect = comparison.peer("Inspect AI", (bench.inspect_python, INSPECT), trials, "stream")
            contests.append((inspect, comparison.engine("openai-chat")))
        if bench.verifiers_python:
            trials = bench.scaled(100) + 1
            verifiers = comparison.peer("verifiers, unstreamed", (bench.verifiers_python, VERIFIERS), trials)
            contests.append((verifiers, comparison.engine("openai-chat", stream=False)))
        for peer, engine in contests:
            (theirs,), (ours,) = comparison.cpu_ms([peer]), comparison.cpu_ms([engine])
            yield Figure(f"{peer.name}: CPU per trial", theirs, "ms")
            yield Figure(f"{engine.name}: CPU per trial", ours, "ms")
            yield Figure(f"{peer.name}: CPU against the engine", theirs / ours, "x")


def _against_floor(api: str, floor: float, engine: float, at_most: float) -> Iterator[Figure]:
    yield Figure(f"{api}, floor: CPU per trial", floor, "ms")
    yield Figure(f"{api}, engine: CPU per trial", engine, "ms")
    yield Figure(f"{api}, engine: CPU against the floor", engine / floor, "x", at_most=at_most)


def _added_time(name: str, floor: list[tuple[float, float]], engine: list[tuple[float, float]]) -> Iterator[Figure]:
    """A call's added time is the engine's wait after it, less the floor's usual wait."""
    usual = statistics.median(wait for _, wait in floor)
    added = [wait - usual for _, wait in engine]
    shares = [(wait - usual) / max(_ALLOWED_SHARE * seconds, _ALLOWED_SECONDS) for seconds, wait in engine]
    yield Figure(f"{name}: time for a reply, mean", statistics.mean(seconds for seconds, _ in engine), "s")
    yield Figure(f"{name}: time added to a call, mean", statistics.mean(added) * 1e3, "ms")
    yield Figure(f"{name}: most added, against 2% or 50 ms", max(shares), "x", at_most=1)
