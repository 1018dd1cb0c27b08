"""How near `plan` comes, from a 2% pilot, to what the whole run then costs and takes.

The fake provider's steps, tokens and latencies all have heavy tails. Calls last a fraction of a second, so a busy
machine spoils the time. Forty more pilots are drawn from each finished run. Two repeats say little about which tasks
will run all twenty, so an adaptive campaign's cost needs a larger pilot.

  the limit that binds       error in cost  error in time  other pilots within the targets: cost, time
  concurrency                8.8%           15%            40, 40
  a model's own concurrency  6.1%           8.5%           40, 40
  max_open                   1.1%           15%            39, 40
  connections                2.7%           24%            40, 38
  rpm                        1.0%           2.3%           39, 40
  tpm                        2.3%           0.0%           40, 40
  concurrency, adaptive      35%, a miss    8.0%           35, 38
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from random import Random

from msgspec.structs import replace

from benchmarks import varied
from benchmarks.campaigns import Campaign, Json, over_http
from benchmarks.figures import Bench, Figure, check
from benchmarks.processes import output_of
from benchmarks.provider import Provider, judge
from benchmarks.provider.stats import Stats
from engine.config.campaign import Selection, load_campaign
from engine.planning.forecast import Forecast
from engine.planning.samples import read_samples
from engine.records.run import Run
from engine.records.trial import Trial

_TASKS = 510
_PACE = 0.15  # slow enough that the limits bind, and not the CPU
_OTHER_PILOTS = 40


@dataclass(frozen=True)
class Scenario:
    """Quotas are for calls of a second, and are scaled to the pace."""

    binding: str  # a word of the limit that is meant to set the time
    seed: int
    models: int = 1  # which share 20 repeats between them
    top: Json = field(default_factory=dict)
    first_model: Json = field(default_factory=dict)
    agents_endpoint: Json = field(default_factory=dict)  # shared by the models
    others_endpoint: Json = field(default_factory=dict)  # the user's and the judge's
    max_open: int | None = None


ON_TRIALS = (
    Scenario("concurrency =", 1, top={"concurrency": 180}),
    Scenario("concurrency of model", 2, models=2, top={"concurrency": 190}, first_model={"concurrency": 75}),
    Scenario("max_open", 3, max_open=60),
    Scenario("concurrency =", 4, top={"concurrency": 100, "adaptive": True}),
)
ON_CALLS = (
    Scenario("connections", 5, others_endpoint={"connections": 16}),
    Scenario("rpm", 6, models=2, agents_endpoint={"rpm": 5_500}),
    Scenario("tpm", 7, agents_endpoint={"tpm": 8_000_000}),
)


def on_trials(bench: Bench) -> Iterator[Figure]:
    """A 2% pilot's forecast against the whole run, under limits on the trials in flight"""
    for scenario in ON_TRIALS:
        yield from measure(bench, scenario)


def on_calls(bench: Bench) -> Iterator[Figure]:
    """The same, under an endpoint's limits"""
    for scenario in ON_CALLS:
        yield from measure(bench, scenario)


def measure(bench: Bench, scenario: Scenario, pace: float = _PACE) -> Iterator[Figure]:
    folder, names = bench.folder(), [f"agent-{n}" for n in range(scenario.models)]
    suite = varied.write_suite(folder, bench.scaled(_TASKS), scenario.seed, scenario.max_open)
    models = varied.VariedModels(scenario.seed, pace)
    scripts = {**dict.fromkeys(names, models.agent), "user": models.user, "judge": judge}
    with Provider(scripts, reasoning=False, latency=models.latency).in_thread() as provider:
        campaign = Campaign(folder, suite, **_keys(scenario, provider.url, names, pace))
        output_of((*campaign.command, "--pilot", "2"))
        run, selection = Run(campaign.run_folder), load_campaign(folder / "campaign.toml").select()
        forecast, pilot_usd = Forecast(selection, read_samples(selection, run.trials())), _spent(run)
        pilot_tasks = len({trial.task for trial in run.trials()})
        provider.stats = Stats()
        campaign.run()
    usd, seconds, limit = _spent(run) - pilot_usd, provider.stats.total.seconds, forecast.likely.time.limit
    check(scenario.binding in limit, f"The forecast says that {limit} sets the time, and not {scenario.binding}.")
    name = f"{limit}{', adaptive' * selection.adaptive}"
    yield Figure(f"{name}: error in cost", 100 * _error(forecast.usd.likely, usd), "%", at_most=15)
    yield Figure(
        f"{name}: error in time ({seconds:.0f} s)", 100 * _error(forecast.seconds.likely, seconds), "%", at_most=25
    )

    others = list(_other_pilots(selection, list(run.trials()), pilot_tasks))
    for what, ranges, actual, margin in (
        ("cost", [each.usd for each in others], usd, 0.15),
        ("time", [each.seconds for each in others], seconds, 0.25),
    ):
        near = sum(_error(each.likely, actual) <= margin for each in ranges)
        covered = sum(each.low <= actual <= each.high for each in ranges)
        yield Figure(f"  of {len(others)} other pilots: {what} within {margin:.0%}", int(near))
        yield Figure(f"  of {len(others)} other pilots: {what} inside the interval", int(covered))


def _keys(scenario: Scenario, url: str, names: Sequence[str], pace: float) -> Json:
    keys = over_http(url, ["agents"])
    for name, limits in ("agents", scenario.agents_endpoint), ("others", scenario.others_endpoint):
        scaled = {key: value if key == "connections" else value / pace for key, value in limits.items()}
        keys["endpoints"][name] = keys["endpoints"][name] | scaled
    keys["models"] = [keys["models"][0] | {"name": name, "model": name} for name in names]
    keys["models"][0] |= scenario.first_model
    return keys | {"repeats": 20 // len(names), "workers": 1, "concurrency": 400} | scenario.top


def _other_pilots(selection: Selection, trials: Sequence[Trial], tasks: int) -> Iterator[Forecast]:
    """Forecasts from samples of the finished run, each of the pilot's size, on tasks drawn at random."""
    for seed in range(_OTHER_PILOTS):
        chosen, first = set(Random(seed).sample(list(selection.cases), tasks)), seed % 2 * 2
        pilot = (replace(t, repeat=t.repeat - first) for t in trials if t.task in chosen and 0 <= t.repeat - first < 2)
        yield Forecast(selection, read_samples(selection, pilot))


def _spent(run: Run) -> float:
    return sum(total.known_usd for total in run.spend().values())


def _error(forecast: float, actual: float) -> float:
    return abs(float(forecast) / actual - 1)
