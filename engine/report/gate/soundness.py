"""Whether a run is evidence at all. No rule can waive these checks."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from engine.errors import some
from engine.pins import changes
from engine.records.manifest import Manifest
from engine.report.gate.check import Check, holds
from engine.report.gate.survey import Survey

DEFAULT_MAX_AGE_DAYS = 7


def complete(survey: Survey) -> Check:
    models = survey.report.models
    planned, graded = sum(model.planned for model in models), sum(model.graded for model in models)
    errors = sum(model.errors for model in models)
    message = f"{graded:,} of {planned:,} planned trials are graded" + f", and {errors:,} errored" * bool(errors)
    return Check("run", "complete", holds(survey.report.complete and graded > 0), f"{message}.")


def undamaged(survey: Survey) -> Check:
    if damage := survey.run.damage:
        message = f"Damaged records may hide failures: {some(sorted(damage))}. Start a new run with --fresh."
        return Check("run", "undamaged", "fail", message)
    return Check("run", "undamaged", "pass", "Every record reads back.")


def recent(survey: Survey, max_age_days: float | None, now: datetime) -> Check:
    if survey.started is None:
        if max_age_days is None:
            return Check("run", "recent", "skip", "Its age is unknown: no trial has a date.")
        return Check("run", "recent", "fail", "The rules set max_age_days, and no trial has a date.")
    age, limit = (now - survey.started) / timedelta(days=1), max_age_days or DEFAULT_MAX_AGE_DAYS
    if age < -1:
        return Check("run", "recent", "fail", f"Its trials are dated {-age:.1f} days from now. Check the clocks.")
    message = f"Its oldest trial is {max(age, 0):.1f} days old, and the limit is {limit:g}."
    if age > limit:
        message += " It is stale: start a new run with --fresh."
    return Check("run", "recent", holds(age <= limit), message)


def current(pinned: Manifest, campaign: Manifest | None) -> Check:
    """`campaign` is what the run's campaign would pin today."""
    if campaign is None:
        return Check("run", "current", "skip", f"It was imported from {pinned.source}, so it has no campaign.")
    models = {name for name, pin in pinned.models.items() if pin.active}
    # Agents passed to `engine.run` stand in for the campaign's models, and the file knows nothing of them.
    passed_in = all("agent" in pinned.models[name].settings and name not in campaign.models for name in models)
    if found := list(_drift(pinned, campaign, set() if passed_in else models ^ campaign.models.keys())):
        return Check("run", "current", "fail", "It is stale: its campaign has changed since.", "\n".join(found))
    unchecked = " Its agents are not in the campaign file, so their code is not checked." * passed_in
    return Check("run", "current", "pass", f"Its campaign's pins are unchanged.{unchecked}")


def _drift(old: Manifest, new: Manifest, unmatched_models: set[str]) -> Iterator[str]:
    tasks = {name for name, pin in old.tasks.items() if pin.active}
    yield from (text for text, _ in changes(old, new, old.models, tasks))
    if old.repeats != new.repeats:
        yield f"repeats was {old.repeats}, and is now {new.repeats}"
    for what, names in ("models", unmatched_models), ("tasks", tasks ^ new.tasks.keys()):
        if names:
            yield f"{what} added or removed: {some(sorted(names))}"
