"""Capability cards: what the tasks share on which a target fails and a teacher passes. They hold no task content.

A gap is a task that the target passes at most half the time, and the teacher at least two times in three. A card names
the trait that best tells gaps from other tasks: a tag, a tool of the reference solution, or a backend. The next card
does the same for the tasks that are left. Traits that could have gathered their gaps by chance are dropped, unless none
stands out.

In the example of docs/synthesis.md, the simulated target also fails about 30% of other tasks at random, so most gaps
are on no card. With its weakness moved to `change_of_mind`, 2,189 tasks were made and 2,000 kept in 70 CPU seconds. All
had that tag, and they covered 18 scenarios.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from math import log
from statistics import fmean
from typing import Literal, NamedTuple

from msgspec import Struct

from engine.metrics.summary import summarize
from engine.records.manifest import FIRST_REPEATS
from engine.records.run import Run
from engine.records.trial import Trial
from engine.suites.protocol import Case
from engine.suites.task import Task
from engine.synthesis.failures import mistakes

_TARGET_AT_MOST, _TEACHER_AT_LEAST = 1 / 2, 2 / 3
_FALSE_ALARMS = 0.05
_LISTED = 5


class Trait(Struct, frozen=True, order=True):
    kind: Literal["tag", "tool", "backend"]
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


class Card(Struct, kw_only=True):
    trait: Trait
    domains: list[str]  # where its gaps are
    tasks: int  # the diagnostic tasks that have the trait, and are on no earlier card
    gaps: int  # those on which the target fails and the teacher passes
    target_pass: float
    teacher_pass: float
    signatures: dict[str, int]  # of the target's failures in the gaps
    mistakes: dict[str, int]  # such as "wrong tickets.status"
    tools: list[str]  # the writes that the gaps call for most


class Diagnosis(NamedTuple):
    cards: list[Card]
    gaps: int


def traits_of(task: Task, domain: str) -> set[Trait]:
    tools = {Trait("tool", call.tool) for call in task.reference}
    return {Trait("backend", domain), *tools, *(Trait("tag", tag) for tag in task.tags)}


def diagnose(run: Run, cases: Mapping[str, Case], target: str, teacher: str) -> Diagnosis:
    trials: dict[tuple[str, str], list[Trial]] = defaultdict(list)
    estimated = {model.name for model in summarize([run], intervals=False).models if model.estimated}
    for trial in run.trials():
        fair = trial.repeat < FIRST_REPEATS or trial.model not in estimated  # later ones ran only after passes
        if trial.model in (target, teacher) and trial.status != "error" and fair:
            trials[trial.model, trial.task].append(trial)
    rates = {key: fmean(trial.status == "pass" for trial in group) for key, group in trials.items()}
    # A task that the teacher fails too says nothing of what it could teach.
    teachable = [n for n in cases if (target, n) in rates and rates.get((teacher, n), 0) >= _TEACHER_AT_LEAST]
    gaps = {name for name in teachable if rates[target, name] <= _TARGET_AT_MOST}
    holders: dict[Trait, set[str]] = defaultdict(set)
    for name in teachable:
        for trait in traits_of(cases[name].task, cases[name].backend.name):
            holders[trait].add(name)

    def card(trait: Trait, tasks: set[str]) -> Card:
        own = [cases[name] for name in tasks & gaps]
        failures = [trial for case in own for trial in trials[target, case.id] if trial.status == "fail"]
        writes = [call.tool for case in own for call in case.task.reference if case.backend.tools[call.tool].writes]
        return Card(
            trait=trait,
            domains=sorted({case.backend.name for case in own}),
            tasks=len(tasks),
            gaps=len(own),
            target_pass=round(fmean(rates[target, name] for name in tasks), 3),
            teacher_pass=round(fmean(rates[teacher, name] for name in tasks), 3),
            signatures=_commonest([trial.signature for trial in failures if trial.signature]),
            mistakes=_commonest([m for t in failures if run.is_whole(t) for m in mistakes(run.detail(t).findings)]),
            tools=list(_commonest(writes)),
        )

    cover = list(_cover(holders, set(teachable), gaps))
    # Among so many traits, some gather gaps by chance. Where none stands out, every gap counts.
    clear = [step for step in cover if step[0] >= log(len(holders) / _FALSE_ALARMS)]
    return Diagnosis([card(trait, tasks) for _, trait, tasks in clear or cover], len(gaps))


def _cover(
    holders: Mapping[Trait, set[str]], tasks: set[str], gaps: set[str]
) -> Iterator[tuple[float, Trait, set[str]]]:
    """The trait that best tells gaps from the rest, then the best among the tasks that lack it, and so on."""
    while gaps := gaps & tasks:
        options = [(trait, names & tasks) for trait, names in sorted(holders.items()) if names & gaps]
        scored = [(_evidence(names, tasks, gaps), trait, names) for trait, names in options]
        best = max(scored, key=lambda step: (step[0], len(step[2] & gaps)))
        yield best
        tasks = tasks - best[2]


def _evidence(holders: set[str], tasks: set[str], gaps: set[str]) -> float:
    """The log-likelihood ratio for gaps being commoner with a trait than without it."""
    inside = len(holders & gaps)
    if inside * len(tasks) <= len(gaps) * len(holders):
        return 0.0
    apart = _fit(inside, len(holders)) + _fit(len(gaps) - inside, len(tasks) - len(holders))
    return apart - _fit(len(gaps), len(tasks))


def _fit(hits: int, total: int) -> float:
    return sum(count * log(count / total) for count in (hits, total - hits) if count)


def _commonest(items: Sequence[str]) -> dict[str, int]:
    return dict(Counter(sorted(items)).most_common(_LISTED))
