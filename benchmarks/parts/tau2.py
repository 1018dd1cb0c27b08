"""tau2-bench over HTTP, with a model as the user, beside its own runner.

Both runners play ten tasks of each domain against the same fake provider, which also plays the user and the judge.
Upstream's runner plays each task only once, so its figures vary by a factor of two or more. The engine's CPU per trial
was 3.5 ms on airline, 6.3 ms on retail and 11.8 ms on telecom.
"""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

from benchmarks.campaigns import Campaign, over_http
from benchmarks.figures import Bench, Figure, Skipped, check
from benchmarks.processes import Cost, Marginal, measure
from benchmarks.provider import Provider
from benchmarks.tau2_scripts import Tau2Scripts, judge, tau2_cases
from engine.suites.tau2.case import Tau2Case

_TIMES_CHEAPER = {"airline": 100, "retail": 100, "telecom": 30}
_SAMPLE = 10
_REPEATS = 100
_DELAY = 0.05

# Models whose prices upstream knows, since it logs an error for each call to any other. The last is always its judge.
_AGENT, _USER, _JUDGE = "gpt-4.1-mini", "gpt-4.1", "gpt-4.1-2025-04-14"


def sample(bench: Bench) -> Iterator[Figure]:
    """CPU per tau2-bench trial, on a sample of three domains' tasks; with --tau2, against its own runner"""
    if not bench.tau2_bench:
        raise Skipped("Give --tau2-bench, or set TAU2_BENCH.")
    cases = tau2_cases(bench.tau2_bench)
    for domain, target in _TIMES_CHEAPER.items():
        own = [case for case in cases if case.backend.domain == domain]
        yield from _domain(bench, domain, [own[n * len(own) // _SAMPLE] for n in range(_SAMPLE)], target)


def _domain(bench: Bench, domain: str, cases: Sequence[Tau2Case], target: int) -> Iterator[Figure]:
    scripts, repeats = Tau2Scripts(cases), bench.scaled(_REPEATS)
    by_name = scripts.by_name() | {_AGENT: scripts.reference, _USER: scripts.user, _JUDGE: judge}
    suite = {"kind": "tau2", "path": str(bench.tau2_bench), "include": [case.id for case in cases]}
    with Provider(by_name, reasoning=False, delay=_DELAY).in_thread() as provider:
        campaign = Campaign(
            bench.folder(), suite, repeats=repeats, concurrency=100, workers=1, **over_http(provider.url)
        )
        ours = campaign.run_beside_start_up()
        campaign.check_passed(len(cases) * repeats)
        yield Figure(f"engine, {domain}: CPU per trial", ours.cpu_ms, "ms")
        yield Figure(f"engine, {domain}: requests per trial", provider.stats.total.requests / (ours.trials + 1))
        if bench.tau2:
            start_up, run = (_tau2_run(bench.tau2, bench.folder(), provider.url, some) for some in (cases[:1], cases))
            theirs = Marginal(len(cases), run, start_up)
            yield Figure(f"tau2 run, {domain}: CPU per trial", theirs.cpu_ms, "ms")
            yield Figure(
                f"tau2 run's CPU against the engine's, {domain}", theirs.cpu_ms / ours.cpu_ms, "x", at_least=target
            )


def _tau2_run(tau2: Path, folder: Path, url: str, cases: Sequence[Tau2Case]) -> Cost:
    options = {"domain": cases[0].backend.domain, "agent-llm": _AGENT, "user-llm": _USER, "save-to": str(folder)}
    flags = [f"--{name}={value}" for name, value in options.items()]
    env = {
        "OPENAI_BASE_URL": url,
        "OPENAI_API_BASE": url,
        "OPENAI_API_KEY": "unused",
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    }
    cost = measure((tau2, "run", *flags, "--max-retries=0", "--task-ids", *(case.task.name for case in cases)), env)
    trials = json.loads((folder / "results.json").read_text())["simulations"]
    passed = sum((trial["reward_info"] or {}).get("reward") == 1 for trial in trials)
    check(passed == len(cases), f"tau2 run passed {passed} trials, not {len(cases)}.")
    return cost
