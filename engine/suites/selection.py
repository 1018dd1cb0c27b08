"""The tasks that a campaign selects from its suites."""

from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from engine.errors import InputError, suggest
from engine.records.run import Run
from engine.records.values import digest
from engine.suites.lint import lint_case
from engine.suites.protocol import Case, LoadSuite, Suite
from engine.suites.settings import SuiteSettings
from engine.usercode import function_digest, load_function

_KINDS = {
    "folder": "engine.suites.folder:load",
    "bundled": "engine.suites.folder:load_bundled",
    "thinkingbox": "engine.suites.thinkingbox.suite:load",
    "tau2": "engine.suites.tau2.suite:load",
}
"""By name, so that each is imported only when it is used."""


def select(suites: Sequence[SuiteSettings], campaign: Path, *, lint: bool = True) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for n, settings in enumerate(suites):
        where = f"{campaign}: suites[{n}]"
        for case in _chosen(_load(settings, campaign.parent, where), settings, campaign.parent, where):
            if cases.setdefault(case.id, case) is not case:
                raise InputError(
                    f'{case.source or where}: two tasks are called "{case.id}". Rename one, or select it once.'
                )
            _check_text(case)
            if lint:
                lint_case(case)
    return cases


def matches(task_id: str, pattern: str) -> bool:
    """An id matches itself, even if it has brackets, which mean something else in a glob."""
    return task_id == pattern or fnmatchcase(task_id, pattern)


def matching(patterns: Sequence[str], task_ids: Iterable[str]) -> list[str]:
    return [task_id for task_id in task_ids if any(matches(task_id, pattern) for pattern in patterns)]


def is_included(task_id: str, settings: SuiteSettings) -> bool:
    return bool(matching(settings.include, [task_id])) and not matching(settings.exclude, [task_id])


def _check_text(case: Case) -> None:
    """Or else a trial would be paid for, and then could not be recorded."""
    try:
        msgspec.json.encode((case.id, case.task), enc_hook=repr)
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end]
        raise InputError(f"{case.where}: {near!r} ends in half of a character. Write it whole, or remove it.") from None


def _load(settings: SuiteSettings, beside: Path, where: str) -> Suite:
    name = _KINDS.get(settings.kind, settings.kind)
    if ":" not in name:
        raise InputError(f'{where} has an unknown kind "{name}". {suggest(name, _KINDS)}')
    load: LoadSuite = load_function(name, beside, f"{where}: kind")
    suite = load(settings, beside, where)
    if not isinstance(suite, Suite):
        raise InputError(f"{where}: {name} must return a Suite.")
    if settings.kind not in _KINDS and not suite.version:
        suite.version = digest(function_digest(load, where), settings.options)
    return suite


def _chosen(suite: Suite, settings: SuiteSettings, beside: Path, where: str) -> list[Case]:
    for pattern in settings.include:
        if not any(matches(case.id, pattern) for case in suite.cases):
            hint = (
                suggest(pattern, [case.id for case in suite.cases]) if suite.cases else 'Ids read "domain/family/name".'
            )
            raise InputError(f'{where}: include "{pattern}" selects no task. {hint}')
    chosen = [case for case in suite.cases if is_included(case.id, settings)]
    if not chosen:
        raise InputError(f"{where} selects no task. Widen include, or narrow exclude.")
    if settings.failed_in:
        failed = {trial.task for trial in Run(beside / settings.failed_in).trials() if trial.status == "fail"}
        if not (chosen := [case for case in chosen if case.id in failed]):
            raise InputError(f"{where}: none of its tasks failed in {settings.failed_in}, so there is nothing to run.")
    return chosen
