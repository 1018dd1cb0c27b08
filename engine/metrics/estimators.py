"""The chance that k attempts at a task pass, from n attempts of which c did."""

from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import fsum
from operator import mul

Estimator = Callable[[int, int, int], float]


@lru_cache(maxsize=64)
def _all_among(n: int, c: int) -> list[float]:
    """C(c, k) / C(n, k) for each k up to c, as a running product: the binomials themselves grow huge."""
    chances = [1.0]
    for drawn in range(c):
        chances.append(chances[-1] * (c - drawn) / (n - drawn))
    return chances


def pass_hat_k(n: int, c: int, k: int) -> float:
    """All of k attempts, drawn without replacement, pass."""
    return _all_among(n, c)[k] if k <= c else 0.0


def pass_at_k(n: int, c: int, k: int) -> float:
    """At least one of k attempts, drawn without replacement, passes."""
    return c / n if k == 1 else 1 - pass_hat_k(n, n - c, k)


def pass_hat_k_plugin(n: int, c: int, k: int) -> float:
    """All of k attempts, drawn with replacement, pass. It flatters: 19 of 20 gives 0.36 at k = 20."""
    return (c / n) ** k


def curve(
    estimator: Estimator, tasks: Mapping[tuple[int, int], int], ks: Sequence[int], up_to: int
) -> dict[str, float | None]:
    """The mean over tasks, which are counted by (n, c). It is undefined for k above `up_to`."""
    defined = tuple(k for k in ks if k <= up_to)
    rows = [_estimates(estimator, n, c, defined) for n, c in tasks]
    total = sum(tasks.values())
    means = [fsum(map(mul, tasks.values(), column)) / total for column in zip(*rows, strict=True)]
    return dict.fromkeys(map(str, ks)) | dict(zip(map(str, defined), means, strict=True))


@lru_cache(maxsize=256)
def _estimates(estimator: Estimator, n: int, c: int, ks: tuple[int, ...]) -> list[float]:
    return [estimator(n, c, k) for k in ks]
