"""Whether each provider's quota is kept full, and whether one that hangs holds up the others.

The quota is 6,000 requests a minute, or that many requests' worth of tokens, and the campaign holds a minute's work.
The share used is what was admitted, over what the quota allowed between the first request and the last answer. That
time includes the engine's first trial, which runs alone for a second, so a short run (`--scale`) reads low. The
provider allows a burst of two seconds' worth, so the share can exceed 100% by about three points. `quota` takes about
17 minutes.

With large output caps, 96.3% of a token quota was used when the provider refunded the unused part, and 99.7% when it
did not. The target for both is 95%.

In `stall`, one endpoint answers its first trial and then holds every request open. The time that the other eleven take
is compared with their time in a run where all twelve are healthy.
"""

from collections.abc import Iterator
from time import monotonic

from benchmarks import workload
from benchmarks.campaigns import REPEATS, TWELVE, Campaign, Json, over_http, tasks_of
from benchmarks.figures import Bench, Figure, check
from benchmarks.processes import Job
from benchmarks.provider.stats import Tally
from benchmarks.serving import serving

_RPM = 6000
_TPM = _RPM * workload.REQUEST_BYTES // 4
_CAP = 3 * workload.REQUEST_BYTES // 4  # an output cap of three times the prompt
_SECONDS = 60
_SMALL_RPM = 60
_SMALL_SECONDS = 300


def quota(bench: Bench) -> Iterator[Figure]:
    """The share of an enforced quota that is used, when it is configured and when it must be discovered"""
    for name, limit in (("Request quota", {"rpm": _RPM}), ("Token quota", {"tpm": _TPM})):
        used, refused = _against(bench, limit, told=limit)
        yield Figure(f"{name}, configured: used", used, "%", at_least=95)
        yield Figure(f"{name}, configured: requests refused", refused, "%", at_most=1)
    for name, headers in (("headers and 429s", True), ("429s alone", False)):
        used, refused = _against(bench, {"rpm": _RPM}, told={}, headers=headers)
        yield Figure(f"Request quota, discovered from {name}: used", used, "%", at_least=85)
        yield Figure(f"Request quota, discovered from {name}: requests refused", refused, "%")
    for name, tpm, refunds in (("refunded", _TPM, True), ("not refunded", 3 * _TPM, False)):
        used, refused = _against(bench, {"tpm": tpm, "refunds_cap": refunds}, told={"tpm": tpm}, cap=_CAP)
        yield Figure(f"Token quota, configured, unused output caps {name}: used", used, "%", at_least=95)
        yield Figure(f"Token quota, configured, unused output caps {name}: requests refused", refused, "%", at_most=1)
    for name, headers in (("headers and 429s", True), ("429s alone", False)):
        yield Figure(f"Small quota that counts refusals, discovered from {name}: used", _small(bench, headers), "%")


def _against(bench: Bench, limit: Json, *, told: Json, headers: bool = False, cap: int = 0) -> tuple[float, float]:
    """Unchecked, 200 trials that wait 0.1 s a call would ask for twenty times the quota."""
    trials, folder = bench.scaled(_SECONDS * _RPM // 60 // workload.CALLS, REPEATS), bench.folder()
    suite = workload.write_suite(folder, trials // REPEATS)
    with serving(tasks_of(folder, suite), delay=0.1, limit_headers=headers, **limit).in_thread() as provider:
        keys = over_http(provider.url, **told)
        if cap:
            keys["models"][0]["params"] = {"max_tokens": cap}
        campaign = Campaign(folder, suite, repeats=REPEATS, concurrency=200, **keys)
        campaign.run()
    campaign.check_passed(trials)
    total = provider.stats.total
    spent = total.answered / _RPM if "rpm" in limit else total.quota_tokens / limit["tpm"]
    return 100 * spent * 60 / total.seconds, 100 * total.refused / total.requests


def _small(bench: Bench, headers: bool) -> float:
    """200 trials meet a quota of one request a second, at which each refusal puts them another second in debt."""
    seconds, folder = bench.scaled(_SMALL_SECONDS), bench.folder()
    suite = workload.write_suite(folder, 20)
    limit = {"rpm": _SMALL_RPM, "counts_refusals": True, "limit_headers": headers}
    with serving(tasks_of(folder, suite), delay=1.0, **limit).in_thread() as provider:
        total = provider.stats.total

        def time_is_up() -> bool:
            return total.requests > 0 and monotonic() - total.first > seconds

        with Job(Campaign(folder, suite, repeats=REPEATS, concurrency=200, **over_http(provider.url)).command) as job:
            job.wait(until=time_is_up, seconds=seconds + 60)
            job.expect(time_is_up())
            return 100 * total.answered / (seconds * _SMALL_RPM / 60)


def stall(bench: Bench) -> Iterator[Figure]:
    """How much one endpoint that stops answering slows the other eleven"""
    healthy, stalled = _eleven_finish(bench, stalled=False), _eleven_finish(bench, stalled=True)
    yield Figure("Eleven endpoints beside a healthy one: time", healthy, "s")
    yield Figure("Eleven endpoints beside a stalled one: time", stalled, "s")
    yield Figure("One stalled endpoint slows the other eleven by", 100 * (stalled / healthy - 1), "%", at_most=5)


def _eleven_finish(bench: Bench, *, stalled: bool) -> float:
    """The twelfth stalls after its first trial, so that it has been given its share of the trials in flight.

    Trials of one length finish in waves. There are forty, so that one more or less can't decide the figure.
    """
    trials, folder = bench.scaled(400, REPEATS), bench.folder()
    suite = workload.write_suite(folder, trials // REPEATS)
    with serving(tasks_of(folder, suite), delay=0.1).in_thread() as provider:
        twelfth, *eleven = (provider.stats.models[name] for name in TWELVE)

        def finished() -> bool:
            if stalled and twelfth.requests >= workload.CALLS:
                provider.settings.trouble[TWELVE[0]] = "stall"
            return all(tally.answered >= trials * workload.CALLS for tally in eleven)

        campaign = Campaign(folder, suite, repeats=REPEATS, concurrency=120, **over_http(provider.url, TWELVE))
        with Job(campaign.command) as job:
            job.wait(until=finished, seconds=600)
            job.expect(finished())
            seconds = _span(eleven)
    check(bool(twelfth.faults) == stalled, "The twelfth endpoint was not asked again after it stalled.")
    return seconds


def _span(tallies: list[Tally]) -> float:
    return max(tally.last for tally in tallies) - min(tally.first for tally in tallies)
