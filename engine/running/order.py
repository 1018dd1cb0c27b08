"""The order in which every model takes the tasks, so that a run which stops anywhere holds a fair sample of them."""

from collections.abc import Mapping
from zlib import crc32

from engine.records.manifest import TaskPin

_GOLDEN_RATIO = (5**0.5 - 1) / 2


def fair_order(tasks: Mapping[str, TaskPin]) -> list[str]:
    """One task of each domain, and then the rest. However many are taken, each domain and family has its share.

    The tasks are listed by domain and family, and ranked by multiples of the golden ratio, whose fractional parts are
    spread evenly: the lowest of them fall at nearly equal steps along that list. The order depends on the tasks alone,
    so a report can work it out again, and two unfinished runs have covered the same tasks.
    """
    listed = sorted(tasks, key=lambda task: (tasks[task].domain, tasks[task].family, crc32(task.encode()), task))
    ranks = {task: place * _GOLDEN_RATIO % 1 for place, task in enumerate(listed, start=1)}
    spread = sorted(listed, key=ranks.__getitem__)
    first_of_domain: dict[str, str] = {}
    for task in spread:
        first_of_domain.setdefault(tasks[task].domain, task)
    return list(dict.fromkeys([*first_of_domain.values(), *spread]))
