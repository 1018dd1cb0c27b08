"""The tasks that a campaign selects from its suites."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import msgspec

from engine.campaign.settings import SuiteSettings, read_settings
from engine.errors import InputError, suggest
from engine.records.run import Run
from engine.suites.folder import bundled_folder, load_folder
from engine.suites.suite import Case, Suite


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
                case.lint()
    return cases


def one_case(campaign: Path, task: str) -> Case:
    """Not yet linted."""
    cases = select(read_settings(campaign).suites, campaign, lint=False)
    if task not in cases:
        raise InputError(f'{campaign} has no task "{task}". {suggest(task, cases)}')
    return cases[task]


def suite_folder(settings: SuiteSettings, beside: Path) -> Path:
    return bundled_folder() if settings.kind == "bundled" else beside / Path(settings.path or ".").expanduser()


def _check_text(case: Case) -> None:
    """Or else a trial would be paid for, and then could not be recorded."""
    try:
        msgspec.json.encode((case.id, case.task), enc_hook=repr)
    except UnicodeEncodeError as error:
        near = error.object[max(error.start - 30, 0) : error.end]
        raise InputError(f"{case.where}: {near!r} ends in half of a character. Write it whole, or remove it.") from None


def _load(settings: SuiteSettings, beside: Path, where: str) -> Suite:
    if (settings.kind == "bundled") == (settings.path is not None):
        raise InputError(f'{where} needs either a path, or kind = "bundled" and no path.')
    folder = suite_folder(settings, beside)
    if not folder.is_dir():
        raise InputError(f"{where}: there is no folder {folder}. Paths are relative to the campaign file.")
    if settings.kind == "thinkingbox":
        from engine.suites import thinkingbox

        framework = beside / Path(settings.framework).expanduser() if settings.framework else None
        return thinkingbox.load(folder, framework=framework, search=settings.search)
    if settings.framework or settings.search != "keyword":
        raise InputError(f'{where}: framework and search apply only to kind = "thinkingbox".')
    return load_folder(folder, seed=settings.seed, include=settings.include)


def _chosen(suite: Suite, settings: SuiteSettings, beside: Path, where: str) -> list[Case]:
    for pattern in settings.include:
        if not any(fnmatchcase(case.id, pattern) for case in suite.cases):
            hint = (
                suggest(pattern, [case.id for case in suite.cases]) if suite.cases else 'Ids read "domain/family/name".'
            )
            raise InputError(f'{where}: include "{pattern}" selects no task. {hint}')
    chosen = [
        case
        for case in suite.cases
        if any(fnmatchcase(case.id, pattern) for pattern in settings.include)
        and not any(fnmatchcase(case.id, pattern) for pattern in settings.exclude)
    ]
    if not chosen:
        raise InputError(f"{where} selects no task. Widen include, or narrow exclude.")
    if settings.failed_in:
        failed = {trial.task for trial in Run(beside / settings.failed_in).trials() if trial.status == "fail"}
        if not (chosen := [case for case in chosen if case.id in failed]):
            raise InputError(f"{where}: none of its tasks failed in {settings.failed_in}, so there is nothing to run.")
    return chosen
