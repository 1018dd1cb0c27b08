"""Whether a run is evidence at all. No rule can waive these checks."""

from datetime import datetime, timedelta

from engine.errors import some
from engine.pins import changes, comparison_text
from engine.records.manifest import Manifest
from engine.records.run import Run
from engine.report.gate.gated_run import GatedRun
from engine.report.gate.rules import RuleResult, pass_if

DEFAULT_MAX_AGE_DAYS = 7


def complete(gated: GatedRun) -> RuleResult:
    models = gated.report.models
    planned, graded = sum(model.planned for model in models), sum(model.graded for model in models)
    errors = sum(model.errors for model in models)
    message = f"{graded:,} of {planned:,} planned trials are graded"
    if errors:
        message += f", and {errors:,} errored"
    return RuleResult("run", "complete", pass_if(gated.report.complete and graded > 0), f"{message}.")


def undamaged(gated: GatedRun) -> RuleResult:
    if damage := gated.run.damage:
        message = f"Damaged records may hide failures: {some(sorted(damage))}. Start a new run with --fresh."
        return RuleResult("run", "undamaged", "fail", message)
    return RuleResult("run", "undamaged", "pass", "Every record reads back.")


def recent(gated: GatedRun, max_age_days: float | None, now: datetime) -> RuleResult:
    if gated.started is None:
        if max_age_days is None:
            return RuleResult("run", "recent", "skip", "Its age is unknown: no trial has a date.")
        return RuleResult("run", "recent", "fail", "The rules set max_age_days, and no trial has a date.")
    age, limit = (now - gated.started) / timedelta(days=1), max_age_days or DEFAULT_MAX_AGE_DAYS
    if age < -1:
        return RuleResult("run", "recent", "fail", f"Its trials are dated {-age:.1f} days from now. Check the clocks.")
    message = f"Its oldest trial is {max(age, 0):.1f} days old, and the limit is {limit:g}."
    if age > limit:
        message += " It is stale: start a new run with --fresh."
    return RuleResult("run", "recent", pass_if(age <= limit), message)


def current(run: Run, campaign: Manifest | None) -> RuleResult:
    """`campaign` is what the run's campaign would pin today."""
    pinned, models, tasks = run.manifest, set(run.active_models), set(run.active_tasks)
    if campaign is None:
        return RuleResult("run", "current", "skip", f"It was imported from {pinned.source}, so it has no campaign.")
    found = [change.text for change in changes(pinned, campaign, pinned.models, tasks)]
    if pinned.repeats != campaign.repeats:
        found.append(f"repeats was {pinned.repeats}, and is now {campaign.repeats}")
    # Agents passed to `engine.run` stand in for the campaign's models, and the file knows nothing of them.
    passed_in = all("agent" in pinned.models[name].settings and name not in campaign.models for name in models)
    if not passed_in and (unmatched := models ^ campaign.models.keys()):
        found.append(f"models added or removed: {some(sorted(unmatched))}")
    if unmatched := tasks ^ campaign.tasks.keys():
        found.append(f"tasks added or removed: {some(sorted(unmatched))}")
    if found:
        return RuleResult("run", "current", "fail", "It is stale: its campaign has changed since.", "\n".join(found))
    unchecked = " Its agents are not in the campaign file, so their code is not checked." if passed_in else ""
    compared = comparison_text(pinned, campaign, pinned.models, tasks)
    return RuleResult("run", "current", "pass", f"Its campaign's pins are unchanged. {compared}{unchecked}")
