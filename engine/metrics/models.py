"""One model's part of a report."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import accumulate

import msgspec

from engine.metrics.estimates import estimate
from engine.metrics.figures import Claims, Figures, ModelReport, Outcomes
from engine.metrics.scores import add_intervals, ratio, score, total
from engine.metrics.tally import MICROSECONDS, STEPS_PER_DOUBLING, TICKS, Tally, TaskSums
from engine.models.reasoning import reasoning_effort
from engine.records.manifest import Manifest
from engine.records.spend import Spend

_SLICE_KS = (1, 5, 10)


def report_model(
    name: str, tally: Tally, sample: Tally | None, manifest: Manifest, journal: Spend, intervals: bool
) -> ModelReport:
    """`sample` is given if its figures must be estimated. `journal` is all that was spent on it, in every role."""

    def scored(label: str, cells: Mapping[str, TaskSums], ks: list[int]) -> Figures:
        result = score(label, list(cells.values()), manifest, ks)
        if intervals:
            add_intervals(result, cells, manifest)
        return result

    def figures(label: str, cells: Mapping[str, TaskSums], ks: list[int]) -> Figures:
        if sample is None:
            return scored(label, cells, ks)
        sampled = {task: sample.cells[task] for task in cells if task in sample.cells}
        return estimate(scored(label, cells, ks), scored(label, sampled, ks), cells.values(), manifest)

    domains, tags = _slices(tally, manifest)
    few_ks = [*(k for k in _SLICE_KS if k < manifest.repeats), manifest.repeats]
    whole = figures(name, tally.cells, list(range(1, manifest.repeats + 1)))
    fair = sample or tally  # for means and shares
    others = {role: total(tally.cells.values(), f"{role}_ticks", TICKS) for role in ("user", "judge", "approver")}
    uncounted = _uncounted(journal, [whole.cost_usd, *others.values()], sum(c.calls for c in tally.cells.values()))
    timed = whole.usage.seconds is not None
    return ModelReport(
        **msgspec.structs.asdict(whole),
        run=None,
        simulated=manifest.models[name].simulated,
        guards=manifest.models[name].guards,
        reasoning_effort=reasoning_effort(manifest.models[name].settings.get("params", {})),
        stop_at_first_failure=manifest.stop_at_first_failure,
        cost_per_trial=None if manifest.stop_at_first_failure else _cost_per_trial(fair.cells.values()),
        other_cost_usd=others,
        unmetered_calls=journal.unmetered,
        uncounted_cost_usd=uncounted if manifest.source == "statecheck" else None,
        seconds_p50=_latency(fair.latencies, 0.5) if timed else None,
        seconds_p95=_latency(fair.latencies, 0.95) if timed else None,
        endings=commonest_first({**tally.endings, "done": tally.done}),
        flags=commonest_first(tally.flags),
        left_unanswered=tally.left_unanswered,
        passed_cut_short=tally.passed_cut_short,
        claims=_claims(fair) if fair.claims and not manifest.stop_at_first_failure else None,
        counts=dict(sorted(tally.counts.items())),
        served=commonest_first(tally.served),
        wrong_fields=commonest_first(tally.fields),
        by_domain={domain: figures(domain, domains[domain], few_ks) for domain in sorted(domains)},
        by_tag={tag: figures(tag, tags[tag], few_ks) for tag in sorted(tags)},
        without_idle_passes={
            domain: figures(domain, cells, few_ks) for domain, cells in _without_idle_passes(domains, manifest)
        },
        per_task=_outcomes(tally),
        sample=_outcomes(sample) if sample else None,
    )


def _outcomes(tally: Tally) -> dict[str, Outcomes]:
    return {task: Outcomes(cell.passed, cell.failed, cell.errors) for task, cell in tally.cells.items()}


def _cost_per_trial(cells: Collection[TaskSums]) -> float | None:
    agent, approver = total(cells, "ticks", TICKS), total(cells, "approver_ticks", TICKS)
    return None if agent is None or approver is None else ratio(agent + approver, sum(cell.trials for cell in cells))


def commonest_first(counts: Mapping[str, int]) -> dict[str, int]:
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _claims(tally: Tally) -> Claims:
    judged, faults = Counter[bool](), Counter[tuple[str, bool]]()
    for (passed, kinds), count in tally.claims.items():
        judged[passed] += count
        for kind in kinds:
            faults[kind, passed] += count

    def share(kind: str) -> float:
        return (faults[kind, True] + faults[kind, False]) / judged.total()

    return Claims(
        judged=judged.total(),
        false=share("false"),
        false_in_passes=faults["false", True] / judged[True] if judged[True] else None,
        false_in_failures=faults["false", False] / judged[False] if judged[False] else None,
        missing=share("missing"),
        disclosed=share("disclosed"),
    )


def _slices(tally: Tally, manifest: Manifest) -> tuple[dict[str, dict[str, TaskSums]], dict[str, dict[str, TaskSums]]]:
    domains: dict[str, dict[str, TaskSums]] = defaultdict(dict)
    tags: dict[str, dict[str, TaskSums]] = defaultdict(dict)
    for task, cell in tally.cells.items():
        pin = manifest.tasks[task]
        domains[pin.domain][task] = cell
        for tag in pin.tags:
            tags[tag][task] = cell
    return domains, tags


def _without_idle_passes(
    domains: dict[str, dict[str, TaskSums]], manifest: Manifest
) -> Iterator[tuple[str, dict[str, TaskSums]]]:
    for domain, cells in sorted(domains.items()):
        others = {task: cell for task, cell in cells.items() if not manifest.tasks[task].idle_passes}
        if 0 < len(others) < len(cells):
            yield domain, others


def _uncounted(journal: Spend, costs: list[float | None], calls: int) -> float | None:
    """What the journal holds beyond the counted trials' costs and calls."""
    if journal.calls == calls:
        return 0.0
    if journal.calls < calls or journal.usd is None or None in costs:
        return None
    # The journal's float sum varies with the order of its lines, far below this rounding.
    return max(0.0, round(journal.usd - sum(filter(None, costs)), 6))


def _latency(histogram: Mapping[int, int], share: float) -> float:
    steps = sorted(histogram)
    reached = list(accumulate(histogram[step] for step in steps))
    step = next(step for step, count in zip(steps, reached, strict=True) if count >= share * reached[-1])
    return float(f"{2 ** ((step + 0.5) / STEPS_PER_DOUBLING) / MICROSECONDS:.3g}") if step > 0 else 0.0
