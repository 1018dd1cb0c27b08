"""A schema can't say whether a key is generated or is the agent's to choose, as an email or a SKU is."""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from engine.grading.expectation import Expectation
from engine.records.transcript import Effect
from engine.sandbox.protocol import NO_CALL
from engine.suites.protocol import Case


def with_chosen_keys(case: Case, journal: Sequence[Effect]) -> Expectation:
    """The case's expectation, in which no key that its reference calls pass in counts as generated."""
    schema = dict(case.expectation.schema)
    for effect in journal:
        if effect.op == "insert" and len(effect.key) == 1 and effect.call != NO_CALL:
            ((column, key),) = effect.key.items()
            arguments = _leaves("", case.task.reference[effect.call - 1].arguments)
            if any(_gives(name, value, column, key) for name, value in arguments):
                table = schema[effect.table]
                schema[effect.table] = replace(table, generated=table.generated - {column})
    return replace(case.expectation, schema=schema)


def _gives(name: str, value: Any, column: str, key: Any) -> bool:
    # A small generated number often equals some other argument by chance.
    return (isinstance(key, str) or name.lower() == column.lower()) and str(value).strip().lower() == str(key).lower()


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for field, item in value.items():
            yield from _leaves(str(field), item)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(name, item)
    else:
        yield name, value
