import argparse
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from math import isnan
from pathlib import Path

from engine.cli import DONE
from engine.config import estimate
from engine.config.campaign import Selection, load_campaign
from engine.config.manifest import manifest_for
from engine.errors import some
from engine.output import print_output
from engine.pins import PinChange, changes
from engine.planning.forecast import ROUGHNESS, Forecast, Projection, Range, certain_repeats, useful_pilot
from engine.planning.pass_rates import TYPICAL_PASS_RATE
from engine.planning.power import detectable_difference
from engine.planning.samples import ROLES, Array, Column, Sample, read_samples
from engine.records.folders import is_run, run_folder
from engine.records.manifest import FIRST_REPEATS
from engine.records.run import Run
from engine.report.numbers import dollars, labelled
from engine.running.store import resume_refusal
from engine.terminal import counted, duration, printable, say

_ASSUMPTIONS = f"""\
For a model with no trials, the estimate assumes that:
- it makes {estimate.CALL_RATIO:g} calls for each one of the reference solution, and passes \
{TYPICAL_PASS_RATE:.0%} of its trials;
- a token is {estimate.CHARS_PER_TOKEN} characters, a tool result {estimate.RESULT_TOKENS} tokens, and its \
answer {estimate.OUTPUT_TOKENS} with its reasoning;
- a model that plays the user replies at least {estimate.USER_TURNS} times;
- the prompt and earlier turns are read from the provider's cache ("uncached" is the cost if they are not);
- its calls take {estimate.SECONDS_PER_CALL:g} s, and those of other roles {estimate.SECONDS_PER_SIDE_CALL:g} s."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("--output", type=Path, metavar="RUN", help="the run to learn from, if not the campaign's own")


def run(args: argparse.Namespace) -> int:
    selection = load_campaign(args.campaign).select()
    folder = run_folder(selection.campaign.output, args.output)
    stored, to_regrade = _run_to_go_on_with(selection, folder)
    trials = stored.only(selection.agents, selection.cases, selection.repeats).trials() if stored else ()
    samples = read_samples(selection, trials)
    models, tasks, repeats = len(selection.agents), len(selection.cases), selection.repeats
    at_most = "at most " if certain_repeats(selection) < repeats else ""
    sizes = {"model": models, "task": tasks, "repeat": repeats}
    scope = " x ".join(counted(size, what) for what, size in sizes.items())
    lines = [f"{scope} = {at_most}{models * tasks * repeats:,} trials"]
    spent = sum(total.known_usd for total in stored.spend().values()) if stored else 0.0
    forecast = Forecast(selection, samples)
    left = sum(forecast.likely.trials.values())
    if stored:
        graded = sum(sample.trials.sum() for sample in samples.values())
        if to_regrade:
            rest = "It needs a regrade, whose cost and new verdicts this plan leaves out."
        else:
            rest = "The figures are for the rest." if left else "Nothing is left to run."
        lines.append(f"{stored.path} holds {graded:,.0f} graded trials, and has spent {dollars(spent)}. {rest}")
    if left:
        lines += ["", *_table(selection, forecast), "", *_totals(selection, forecast, spent)]
        lines += [*_adaptive(selection, samples, forecast), *_power(selection, samples), "", *_basis(forecast)]
        if forecast.rough and (percent := useful_pilot(selection, samples)):
            words = ["statecheck", str(args.campaign), *(["--output", str(args.output)] if args.output else [])]
            if is_run(folder) and not stored:
                words.append("--fresh")
            command = shlex.join([*words, "--pilot", str(percent)])
            lines.append(f"To measure, run a pilot, whose trials count towards the run: {command}")
        if not all(sample.trials.any() for sample in samples.values()):
            lines += ["", _ASSUMPTIONS]
    if to_regrade:
        lines += ["", resume_refusal(folder, to_regrade)]
    print_output(printable("\n".join(lines)))
    return DONE


def _run_to_go_on_with(selection: Selection, folder: Path) -> tuple[Run | None, list[PinChange]]:
    """The run in that folder, unless its trials are unlike those to come, and what a regrade must first apply to it."""
    if not is_run(folder):
        return None, []
    stored, manifest = Run(folder), manifest_for(selection, folder)
    ran = {(trial.model, trial.task) for trial in stored.including_inactive().trials() if trial.conversed}
    found = list(changes(stored.manifest, manifest, {model for model, _ in ran}, {task for _, task in ran}))
    if stored.manifest.source != manifest.source:
        found.insert(0, PinChange(f"it holds results from {stored.manifest.source}"))
    for change in found:
        if not change.regradable:
            say(f"This plan is for a fresh run, because {folder} can't be resumed: {change.text}.")
            return None, []
    return stored, found


def _table(selection: Selection, forecast: Forecast) -> Iterator[str]:
    def row(label: str, trials: float | None, usage_in: Callable[[Projection], Array]) -> list[str]:
        usage, cost = usage_in(forecast.likely), forecast.range(lambda each: usage_in(each)[Column.USD])
        tokens = usage[[Column.UNCACHED_INPUT, Column.CACHED_INPUT, Column.OUTPUT]].sum()
        counts = ["" if count is None else f"{count:,.0f}" for count in (trials, usage[Column.CALLS], tokens)]
        return [label, *counts, *map(_money, (*cost, usage[Column.LIST_USD]))]

    def model_row(name: str) -> list[str]:
        label = labelled(name, selection.agents[name].simulated)
        return row(label, forecast.likely.trials[name], lambda each: each.usage[name][ROLES.index("agent")])

    def role_row(place: int) -> list[str]:
        return row(f"[{ROLES[place]}]", None, lambda each: each.total[place])

    rows = [
        ["", "trials", "calls", "tokens", "cost", "from", "to", "uncached"],
        *map(model_row, selection.agents),
        *(role_row(place) for place, role in enumerate(ROLES) if role in selection.config.models),
        row("total", sum(forecast.likely.trials.values()), lambda each: each.total.sum(axis=0)),
    ]
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for label, *cells in rows:
        yield "  ".join([label.ljust(first), *map(str.rjust, cells, widths)])


def _totals(selection: Selection, forecast: Forecast, spent: float) -> Iterator[str]:
    usd = forecast.usd
    if not isnan(usd.likely):
        whole = Range(*(spent + each for each in usd))
        yield f"Cost: {_about(whole, _money)} in all."
        budget = selection.campaign.settings.budget_usd
        if budget and whole.likely > budget:
            share = max(budget - spent, 0) / usd.likely if usd.likely else 0
            yield f"budget_usd = {budget:g} would pay for about {share:.1%} of what is left."
        elif budget and whole.high > budget:
            yield f"budget_usd = {budget:g} may fall short."
    yield f"Time: {_about(forecast.seconds, duration)}, set by {forecast.likely.time.limit}."


def _adaptive(selection: Selection, samples: Mapping[str, Sample], forecast: Forecast) -> Iterator[str]:
    if selection.stop_at_first_failure or selection.repeats <= FIRST_REPEATS:
        return
    other = Forecast(replace(selection, adaptive=not selection.adaptive), samples).likely
    full, adaptive = (other, forecast.likely) if selection.adaptive else (forecast.likely, other)
    skipped = 1 - sum(adaptive.trials.values()) / sum(full.trials.values())
    money = "" if isnan(full.usd) else f" and {_money(full.usd - adaptive.usd)}"
    saving = f"about {skipped:.0%} of the trials{money}"
    if selection.adaptive:
        yield f"adaptive = true saves {saving}. Without it, the time would be {duration(full.seconds)}."
    else:
        yield f"adaptive = true would save {saving}, and the time would be {duration(adaptive.seconds)}."


def _power(selection: Selection, samples: Mapping[str, Sample]) -> Iterator[str]:
    if selection.stop_at_first_failure:  # which withholds pass@1
        return
    families = [case.family or case.id for case in selection.cases.values()]
    difference = detectable_difference(list(samples.values()), families, certain_repeats(selection))
    if difference is None:
        yield "There are too few families of tasks to tell two models apart with any confidence."
    else:
        assumed = (
            ", if they vary as models usually do"
            if len(samples) < 2 or not any(s.trials.any() for s in samples.values())
            else ""
        )
        yield f"Two models {difference * 100:.0f} points of pass@1 apart would be told apart 4 times in 5{assumed}."


def _basis(forecast: Forecast) -> Iterator[str]:
    yield "This plan spent nothing. It knows only of the limits that the campaign sets."
    if len(forecast.rough) < len(forecast.likely.trials):
        yield "The ranges of measured models are 95% intervals."
    for reason in dict.fromkeys(forecast.rough.values()):
        names = [name for name, own in forecast.rough.items() if own == reason]
        yield f"Rough, and perhaps {ROUGHNESS:g} times too high or too low, because {reason}: {some(names)}."


def _about(figure: Range, show: Callable[[float], str]) -> str:
    return f"about {show(figure.likely)} ({show(figure.low)} to {show(figure.high)})"


def _money(usd: float) -> str:
    if isnan(usd):
        return "unknown"
    return f"${usd:,.0f}" if usd >= 100 else dollars(usd)
