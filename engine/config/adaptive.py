"""How much of a campaign adaptive repeats will run."""

from collections.abc import Iterable
from statistics import fmean

from engine.records.manifest import FIRST_REPEATS


def expected_share(pass_rates: Iterable[float], repeats: int) -> float:
    """The share of `repeats` that is run, on average, for tasks with these pass rates.

    Give each task's own rate. Their mean would understate the share, since the dependable tasks run every repeat.
    """
    first = min(FIRST_REPEATS, repeats)
    return fmean(first + sum(rate**earlier for earlier in range(first, repeats)) for rate in pass_rates) / repeats
