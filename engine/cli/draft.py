import argparse
import re
import shlex
from datetime import datetime
from pathlib import Path

import anyio
from msgspec.structs import replace

from engine.cli import DONE
from engine.cli.picking import picked_one
from engine.config.campaign import Campaign, load_campaign
from engine.errors import InputError, suggest
from engine.output import print_output
from engine.records.run import Run
from engine.sandbox.protocol import in_utc
from engine.suites.draft import draft
from engine.suites.folder import load_backend
from engine.suites.incidents.draft import Drafted, draft_incident
from engine.suites.incidents.log import Log, read_log, trial_log
from engine.suites.lint import lint_case
from engine.suites.protocol import Case, Suite
from engine.suites.selection import is_included, select
from engine.suites.settings import SuiteSettings
from engine.suites.task import Task
from engine.suites.task_text import add_expect, add_task, check_room, default_now, expect_text, incident_text
from engine.terminal import printable, say

_NEW_ID = re.compile(r"([^/]+)/([^\W_][\w-]*)(?:/([\w-]+))?")
_TRIAL_FLAGS = ("model", "task", "repeat")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("id", metavar="TASK", help="the task's id; with --from, a new one, such as app/double_refund")
    parser.add_argument("--write", action="store_true", help="add it to the task's file instead of printing it")
    incident = parser.add_argument_group(
        "a new task from an incident",
        "A log is JSON or JSON Lines, of up to 50 MB: OpenAI's chat messages or Responses items, or Anthropic's "
        "messages, alone or in their requests and responses. Nothing that is copied from it or from --db is masked.",
    )
    incident.add_argument("--from", dest="source", type=Path, metavar="LOG", help="one conversation, or a run")
    incident.add_argument("--db", type=Path, metavar="FILE", help="the SQLite database before the conversation began")
    incident.add_argument("--now", metavar="TIME", help="when it happened, such as 2026-03-02T09:30Z")
    incident.add_argument("--start", type=int, metavar="N", help="begin at the user's Nth message, counted from 1")
    trial = parser.add_argument_group("which trial, if --from names a run")
    trial.add_argument("--model", help="an entry's name")
    trial.add_argument("--task", help="its task's id")
    trial.add_argument("--repeat", type=int, help="counted from 0")


def run(args: argparse.Namespace) -> int:
    campaign = load_campaign(args.campaign)
    if args.source:
        _draft_task(campaign, args)
    elif flags := _given(args, "db", "now", "start", *_TRIAL_FLAGS):
        raise InputError(f"{flags[0]} is for a task that is drafted from an incident. Add --from LOG.")
    else:
        _draft_expect(campaign.unlinted_case(args.id), write=args.write)
    return DONE


def _given(args: argparse.Namespace, *names: str) -> list[str]:
    return [f"--{name}" for name in names if getattr(args, name) is not None]


def _draft_expect(case: Case, *, write: bool) -> None:
    lint_case(case, drafting=True)
    try:
        changes = anyio.run(draft, case)
    except InputError as error:
        raise InputError(f"{case.where}: {error}") from None
    if not changes:
        raise InputError(f"{case.where}: its reference calls change nothing, so there is nothing to draft.")
    path = Path(case.source)
    text = expect_text(path, changes)
    if write:
        add_expect(path, case.task, text)
        print_output(
            f"Added {len(changes)} expected change{'s' if len(changes) > 1 else ''} to {path}. Review the draft."
        )
    else:
        print_output(text, end="")


def _draft_task(campaign: Campaign, args: argparse.Namespace) -> None:
    if not (parts := _NEW_ID.fullmatch(args.id)):
        raise InputError(f'"{args.id}" must be backend/file or backend/file/name, in letters, digits, - and _.')
    domain, family, name = parts.groups("")
    settings, folder = _suite_of(campaign, domain)
    path = folder / "tasks" / domain / f"{family}.toml"
    check_room(path, name)
    log, known = _read_trial(campaign, args) if args.source.is_dir() else _read_file(args)
    known = replace(known, name=name, now=_time(args.now) if args.now else known.now or default_now(path))
    case = Case(args.id, f"{domain}/{family}", known, load_backend(folder / "backends" / domain), Suite(), str(path))
    lint_case(case, drafting=True)
    try:
        drafted = anyio.run(draft_incident, case, log, args.db, args.start)
    except InputError as error:
        raise InputError(f"{args.id} can't be drafted: {error}") from None
    text = incident_text(path, drafted.task)
    if args.write:
        add_task(path, text)
        print_output(printable(f"Wrote {args.id} to {path}."))
    else:
        print_output(text, end="")
    if not is_included(args.id, settings):
        drafted.notes.append(f"{campaign.path} does not select {args.id}. Widen include, or narrow exclude.")
    say("\n".join(_advice(drafted, args)))


def _suite_of(campaign: Campaign, domain: str) -> tuple[SuiteSettings, Path]:
    suites: dict[str, tuple[SuiteSettings, Path]] = {}
    for n, settings in reversed(list(enumerate(campaign.settings.suites))):
        if settings.kind == "folder":
            folder = settings.folder(campaign.path.parent, f"{campaign.path}: suites[{n}]")
            suites |= {backend.name: (settings, folder) for backend in folder.glob("backends/[!._]*")}
    if domain not in suites:
        raise InputError(f'No suite folder of {campaign.path} has a backend "{domain}". {suggest(domain, suites)}')
    return suites[domain]


def _read_file(args: argparse.Namespace) -> tuple[Log, Task]:
    log = read_log(args.source)
    if flags := _given(args, *_TRIAL_FLAGS):
        raise InputError(f"{flags[0]} picks a trial, and {args.source} is not a run. Leave it out.")
    return log, _task_of(log)


def _read_trial(campaign: Campaign, args: argparse.Namespace) -> tuple[Log, Task]:
    """The new task starts from the same rows and time as the trial's own."""
    stored = Run(args.source)
    trial = picked_one(stored, args)
    log = trial_log(stored.detail(trial).messages, f"That trial of {args.source}")
    case = select(campaign.settings.suites, campaign.path, lint=False).get(trial.task)
    if case is None:
        log.notes.append(f"{campaign.path} has no task {trial.task}, so any rows and history of its are missing.")
        return log, _task_of(log)
    old = case.task
    return log, replace(
        _task_of(log), history=old.history, now=old.now, facts=old.facts, rows=old.rows, ignore=old.ignore
    )


def _task_of(log: Log) -> Task:
    return Task(name="", request=next(step.user for step in log.steps if step.user))


def _time(text: str) -> datetime:
    try:
        return in_utc(datetime.fromisoformat(text))
    except (ValueError, OverflowError):
        raise InputError(f'--now is "{text}", and must be a time such as 2026-03-02T09:30Z.') from None


def _advice(drafted: Drafted, args: argparse.Namespace) -> list[str]:
    lines, rows = list(drafted.notes), drafted.task.rows
    if not args.source.is_dir() or args.db:
        counts = ", ".join(f"{len(each)} of {table}" for table, each in rows.items())
        copied = f"the conversation and these rows: {counts}" if counts else "the conversation"
        lines.append(
            f"Warning: the task holds real data, which is not masked even where the backend is. It has {copied}. "
            "Replace what is private before you commit the task or send it to a model."
        )
    lines.append("The task repeats the incident, and is refused until you correct its reference and expect. Then run:")
    return [*lines, f"  statecheck validate {shlex.quote(str(args.campaign))}"]
