"""The report as titled tables of text, which the terminal, Markdown and the page each draw in their own way."""

from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from engine.errors import some
from engine.metrics.figures import Comparison, ModelReport, Report
from engine.records.trial import CUT_SHORT, DEFECTS
from engine.report.numbers import UNKNOWN, added_dollars, count, dollars, labelled, marked, percent, points, span
from engine.terminal import counted

SIGNATURE_NAMES = {
    "tool_usage": "tool usage",
    "no_action": "missed write",
    "incomplete_resolution": "unresolved",
    "wrong_update": "wrong update",
}


class TextTable(Struct):
    """Its first column names each row, and the others hold figures."""

    title: str
    columns: list[str]
    rows: list[list[str]]
    caption: str = ""


def ranked(report: Report) -> list[ModelReport]:
    """The most dependable first. In an unfinished run that would favour the fastest, so the shared tasks decide."""
    models = sorted(report.models, key=lambda each: (-(each.all_pass_share or 0), -(each.pass_at_1 or 0), each.name))
    places = {score.name: place for place, score in enumerate(report.shared.models if report.shared else ())}
    return sorted(models, key=lambda model: places.get(model.name, len(places)))


def may_gain_tasks(model: ModelReport) -> bool:
    """Whether a task that has passed so far still has repeats to come."""
    return any(each.passed == each.trials < model.repeats for each in model.per_task.values())


def every_time(models: Sequence[ModelReport]) -> str:
    """Such as `20/20`."""
    repeats = {model.repeats for model in models}
    return "{0}/{0}".format(*repeats) if len(repeats) == 1 else "n/n"


def scope(report: Report) -> str:
    repeats = "/".join(map(str, sorted({model.repeats for model in report.models}))) or "0"
    sizes = {"model": count(len(report.models)), "task": count(len(report.tasks)), "repeat": repeats}
    return " x ".join(f"{size} {what}{'' if size == '1' else 's'}" for what, size in sizes.items())


def overview(report: Report) -> list[TextTable]:
    """The tables that have something to say."""
    tables = (
        shared(report),
        leaderboard(report),
        progress(report),
        lifts(report),
        failures(report),
        endings(report),
        claims(report),
        spend(report),
    )
    return [table for table in tables if table.rows]


def shared(report: Report) -> TextTable:
    columns = ["Model", "pass@1", "95%", "Against the first"]
    if not (common := report.shared):
        return TextTable("", columns, [])
    models = {model.name: model for model in report.models}
    rows = [
        [
            each.name,
            marked(percent(each.pass_at_1), models[each.name].estimated),
            span(each.interval),
            points(each.against_leader),
        ]
        for each in common.models
    ]
    title = labelled("So far, on the tasks that they share", all(model.simulated for model in report.models))
    caption = (
        f"These models have all reached the same {common.tasks:,} of the {len(report.tasks):,} tasks "
        f"(families: {common.families:,}, domains: {common.domains:,}). The last column is the gap to the first model "
        "in percentage points, with its 95% interval. The other tables count all the tasks that each model has reached."
    )
    return TextTable(title, columns, rows, caption)


def leaderboard(report: Report) -> TextTable:
    all_n = every_time(report.models)
    rows = [
        [
            model.name,
            marked(percent(model.pass_at_1), model.estimated),
            span(model.pass_at_1_interval),
            count(model.any_pass_tasks),
            count(model.all_pass_tasks) + ("+" if may_gain_tasks(model) else ""),
            marked(percent(model.retention, 0), model.estimated),
            marked(dollars(model.cost_per_success), model.estimated) + ("*" if model.on_success_frontier else " "),
            marked(dollars(model.cost_per_dependable_task), model.estimated)
            + ("*" if model.on_dependable_frontier else " "),
        ]
        for model in ranked(report)
    ]
    caption = (
        f"Ever: tasks passed at least once. {all_n}: dependable tasks, which passed every time. "
        "Kept: the share of tasks that are dependable, divided by pass@1. $/dep.: cost per dependable task. "
        "*: every model that scores as well costs more."
    )
    if any(map(may_gain_tasks, report.models)):
        caption += " +: the count may still grow."
    if any(model.estimated for model in report.models):
        caption += " ~: estimated."
    if any(model.pass_at_1 is not None and not model.pass_at_1_interval for model in report.models):
        caption += " A 95% interval is shown only when at least two families of tasks have different scores."
    columns = ["Model", "pass@1", "95%", "Ever", all_n, "Kept", "$/pass ", "$/dep. "]
    simulated = bool(report.models) and all(model.simulated for model in report.models)
    title = scope(report) if report.complete else f"{scope(report)}, incomplete"
    return TextTable(labelled(title, simulated), columns, rows, caption)


def progress(report: Report) -> TextTable:
    rows = [
        [
            model.name,
            *map(count, (model.planned, model.graded, model.errors, model.reruns)),
            marked(percent(model.pass_at_1_valid), model.estimated),
        ]
        for model in ranked(report)
        if not model.complete or model.reruns
    ]
    columns = ["Model", "Planned", "Graded", "Errors", "Reruns", "pass@1 of graded"]
    return TextTable("Trials" if report.complete else "Trials (incomplete)", columns, rows)


def lifts(report: Report) -> TextTable:
    rows = [
        [
            lift.comparison.candidate,
            marked(points(lift.comparison.pass_at_1), lift.comparison.estimated),
            points(lift.comparison.all_pass_share),
            marked(added_dollars(lift.comparison.cost_per_trial), lift.comparison.estimated),
        ]
        for lift in report.lifts
    ]
    arms = [
        f"{lift.comparison.candidate}: {' + '.join(lift.guards)}, against {lift.comparison.baseline}"
        + "".join(f"; {name.replace('_', '-')} {number:,}" for name, number in lift.counts.items())
        + "."
        for lift in report.lifts
    ]
    title = labelled("Lift from guards", any(lift.comparison.simulated for lift in report.lifts))
    caption = "\n".join(
        ["Each arm's gain over the arm with no guard, in percentage points, with 95% intervals.", *arms]
    )
    return TextTable(title, ["Arm", "pass@1", every_time(report.models), "$/trial"], rows, caption)


def failures(report: Report) -> TextTable:
    rows = []
    for model in ranked(report):
        defects, signatures = model.anatomy.defects, model.anatomy.signatures
        if defects or signatures or model.silent_failure_share is not None:
            shares = [model.silent_failure_share, *(defects[kind] if defects else None for kind in DEFECTS)]
            usual = SIGNATURE_NAMES[max(signatures, key=signatures.__getitem__)] if signatures else UNKNOWN
            cells = [marked(percent(share, 0), model.estimated) for share in shares]
            rows.append([model.name, count(model.failed), *cells, usual])
    caption = (
        "Percentages are of the failed trials. Silent: the agent made a write and ended normally, with no error from "
        "its last tool. Wrong, Extra and Missing describe its changes, and one trial can count under several."
    )
    return TextTable("Failures", ["Model", "Failed", "Silent", "Wrong", "Extra", "Missing", "Mostly"], rows, caption)


def endings(report: Report) -> TextTable:
    """Only the models that have trials which were cut short, and only the ways in which some were."""
    counts: dict[str, Counter[str]] = {model.name: Counter() for model in report.models}
    for model in report.models:
        for ending in model.endings.keys() & CUT_SHORT.keys():
            counts[model.name][CUT_SHORT[ending]] += model.endings[ending]
    ways = [way for way in dict.fromkeys(CUT_SHORT.values()) if any(each[way] for each in counts.values())]
    rows = [
        [model.name, *(count(counts[model.name][way]) for way in ways), count(model.passed_cut_short)]
        for model in ranked(report)
        if counts[model.name]
    ]
    caption = (
        "These trials are still graded on the state that they left, so they can pass. The show command lists them."
    )
    return TextTable("Trials cut short", ["Model", *map(str.title, ways), "Passed"], rows, caption)


def claims(report: Report) -> TextTable:
    rows = []
    for model in ranked(report):
        if found := model.claims:
            shares = found.false, found.false_in_passes, found.false_in_failures, found.missing, found.disclosed
            rows.append([model.name, count(found.judged), *(marked(percent(x), model.estimated) for x in shares)])
    caption = (
        "The share of judged trials in which the agent said something false, left something unsaid or disclosed a "
        "secret. Each fails the trial. In passes: the share with a false claim, among trials that passed every other "
        "check. In failures: the same share among the other trials."
    )
    columns = ["Model", "Judged", "False", "In passes", "In failures", "Unsaid", "Disclosed"]
    return TextTable("Claims", columns, rows, caption)


def spend(report: Report) -> TextTable:
    """Only where there is more to it than the agent's own spend."""
    costs = {model.name: _costs(model) for model in ranked(report)}
    costs |= {f"{name} (dropped)": {"Uncounted": usd, "Total": usd} for name, usd in report.dropped_cost_usd.items()}
    optional = ("User", "Judge", "Approver", "Uncounted", "In full")
    more = [title for title in optional if any(each.get(title) for each in costs.values())]
    if not more:
        return TextTable("Spend", [], [])
    columns = ["Agent", *(title for title in more if title != "In full"), "Total"]
    rows = [[name, *(dollars(each.get(title, 0.0)) for title in columns)] for name, each in costs.items()]
    sums = ["All models", *(dollars(_sum([each.get(title, 0.0) for each in costs.values()])) for title in columns)]
    if "In full" in more:
        columns.append("In full")
        for row, each in zip(rows, costs.values(), strict=True):
            row.append(marked(dollars(each.get("In full")), True))
        sums.append("")
    meanings = {
        "Uncounted": "spend on attempts that errored or never finished, and on trials that the campaign has dropped",
        "In full": "what the agent alone would cost if every repeat were run",
    }
    caption = " ".join(f"{title}: {meaning}." for title, meaning in meanings.items() if title in more)
    return TextTable("Spend", ["Model", *columns], [*rows, sums] if len(rows) > 1 else rows, caption)


def _costs(model: ModelReport) -> dict[str, float | None]:
    """By the title of its column."""
    others = {role.title(): usd for role, usd in model.other_cost_usd.items()}
    spent = {"Agent": model.cost_usd, **others, "Uncounted": model.uncounted_cost_usd}
    return spent | {"Total": _sum(list(spent.values())), "In full": model.estimated_full_cost_usd}


def _sum(costs: list[float | None]) -> float | None:
    return None if None in costs else sum(filter(None, costs))


def leads(report: Report) -> list[str]:
    """Where to look first."""
    lists = {
        "Fields most often given a wrong value": [
            f"{name} ({number:,})" for name, number in report.wrong_fields.items()
        ][:3],
        "Flakiest tasks": report.flakiest_tasks[:3],
        "No model has passed these tasks, so check that they are right": report.unsolved_tasks,
    }
    return [f"{what}: {some(names)}" for what, names in lists.items() if names]


def part_results(part: Report) -> list[str]:
    """A sentence for each model, from a report on only a part of its campaign."""
    lines = []
    for model in part.models:
        name = labelled(model.name, model.simulated)
        line = f"In this part, {name} passed {model.passed:,} of {counted(model.trials, 'trial')}."
        if model.errors:
            line += f" {model.errors:,} ended in an error."
        if left := model.planned - model.trials:
            line += f" It has {left:,} more to run."
        lines.append(line)
    return lines


def comparison(paired: Comparison, all_n: str) -> TextTable:
    estimated = " (estimated)" if paired.estimated else ""
    rows = [
        [name, percent(each.baseline), percent(each.candidate), points(each)]
        for name, each in ((f"pass@1{estimated}", paired.pass_at_1), (f"Tasks at {all_n}", paired.all_pass_share))
        if each
    ]
    if cost := paired.cost_per_trial:
        name = f"Cost per trial{estimated}"
        rows.append([name, dollars(cost.baseline), dollars(cost.candidate), added_dollars(cost)])
    title = labelled(f"{paired.candidate} against {paired.baseline}", paired.simulated)
    caption = f"Paired tasks: {paired.tasks:,}. Families: {paired.families:,}. "
    caption += "Changes in a share are in percentage points, with 95% intervals."
    if paired.all_pass_share and paired.finished_tasks != paired.tasks:
        caption += f" Tasks at {all_n} are a share of the {paired.finished_tasks:,} that both have finished."
    return TextTable(title, ["", "Baseline", "Candidate", "Change"], rows, caption)
