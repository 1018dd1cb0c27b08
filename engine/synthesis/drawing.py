"""New tasks with no model: the cases of Python families, drawn again on fresh seeds.

A draw has the same scenario with other people, amounts and dates, so the funnel counts scenarios apart from tasks. A
variant is one more draw of a case that has just yielded a task.
"""

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from random import Random

import msgspec

from engine.errors import InputError
from engine.sandbox.modules import code_digest, import_file, user_code_error
from engine.suites.protocol import Case
from engine.suites.task import Family
from engine.suites.task_file import task_data
from engine.synthesis.candidates import Candidate, Source
from engine.synthesis.cards import Card, traits_of


def sources(cards: Sequence[Card], cases: Sequence[Case], salt: str) -> list[Source]:
    sources = []
    for case in (case for case in cases if case.source.endswith(".py")):
        domain = case.backend.name
        traits = traits_of(case.task, domain)
        if card := next((card for card in cards if card.trait in traits and domain in card.domains), None):
            sources.append(Source(card, case, case.family, f"{case.task.name}_{salt}".lstrip("_")))
    if not sources:
        raise InputError(
            "The tasks with gaps are fixed files, and only a family in Python can be drawn again. "
            "Name a model to write new ones, with --writer."
        )
    return sources


class FamilySampler:
    repairs = 0  # the next seed costs nothing

    def __init__(self) -> None:
        self._family = cache(_import_family)

    async def make(self, candidates: Sequence[Candidate]) -> None:
        for candidate in candidates:
            like = candidate.source.like
            family = self._family(like.source)
            try:
                tasks = list(family(Random(candidate.id)))
                # A family may draw its names too.
                task = max(tasks, key=lambda task: (task.name == like.task.name, task.tags == like.task.tags))
            except Exception as error:
                raise user_code_error(Path(like.source), error) from None
            candidate.text = msgspec.json.encode(task_data(task)).decode()


def _import_family(source: str) -> Family:
    family: Family = import_file(Path(source), code_digest(Path(source).parent)).tasks
    return family
