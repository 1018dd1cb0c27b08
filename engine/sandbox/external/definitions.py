"""Making, altering or dropping a table, as an effect. No task can expect one."""

from collections.abc import Mapping

from engine.records.transcript import Effect
from engine.sandbox.protocol import DEFINITION


def definition_effects(old: Mapping[str, object], new: Mapping[str, object], call: int) -> list[Effect]:
    """Each mapping has a value for every table, which changes when its definition does."""
    effects = [definition_effect(name, "dropped", call) for name in old if name not in new]
    for name in new:
        if new[name] != old.get(name):
            effects.append(definition_effect(name, "altered" if name in old else "created", call))
    return effects


def definition_effect(table: str, change: str, call: int) -> Effect:
    return Effect(table, "update", {}, {DEFINITION: change}, {DEFINITION: "as it was"}, call)
