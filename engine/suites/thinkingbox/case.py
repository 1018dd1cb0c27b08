"""A ThinkingBox-Bench task expects the state that its golden calls leave, so those are run to learn it."""

import copy
from collections.abc import Iterator
from functools import cached_property
from typing import Any, cast

from engine.errors import InputError
from engine.grading.effects import net
from engine.grading.expectation import Change, Delete, Expectation, Insert, Match, Update
from engine.records.transcript import Effect
from engine.records.values import digest
from engine.suites.protocol import Case
from engine.suites.thinkingbox.backend import ScenarioSandbox, ScenarioTemplate


class GoldenCase(Case):
    def golden_sandbox(self) -> ScenarioSandbox:
        """A sandbox in which the golden calls have been run."""
        try:
            sandbox = ScenarioSandbox(cast(ScenarioTemplate, self.template))
        except InputError as error:
            raise InputError(f"{self.where}: {error}") from None
        for number, call in enumerate(self.task.reference, 1):
            sandbox.apply(call.tool, copy.deepcopy(call.arguments), number)
        return sandbox

    @cached_property
    def expectation(self) -> Expectation:
        ignore = self.backend.ignore
        changes = tuple(_changes(net(self.golden_sandbox().effects), ignore))
        return Expectation(schema=self.backend.schema, changes=changes, ignore=ignore, exact=True)

    @property
    def checks_digest(self) -> str:
        """With the tools and rows, which the world's digest covers, these settle the expectation without running it."""
        return digest(self.task.reference, self.task.rubrics, sorted(self.backend.ignore))


def _changes(effects: list[Effect], ignore: frozenset[str]) -> Iterator[Change]:
    for effect in effects:
        table = effect.table
        written = effect.was if effect.op == "update" else effect.row
        values = {column: _exactly(effect.row.get(column)) for column in written if f"{table}.{column}" not in ignore}
        if effect.op == "insert":
            yield Insert(table, effect.key | values)
        elif effect.op == "delete":
            yield Delete(table, effect.key)
        elif values:
            yield Update(table, effect.key, values)


def _exactly(value: Any) -> Match:
    """A hash forgives nothing: not a rounding error, nor JSON text that is spelled another way."""
    return Match(equals=value, ordered=True)
