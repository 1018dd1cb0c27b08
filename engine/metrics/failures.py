"""How trials failed: silence, defects and signatures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean
from typing import get_args

from engine.metrics.figures import Anatomy, CommonSet
from engine.metrics.tally import FailureMode, Tally, TaskSums
from engine.records.trial import DEFECTS, Signature

SIGNATURES: tuple[Signature, ...] = get_args(Signature)


def count_modes(cells: Iterable[TaskSums]) -> Counter[FailureMode]:
    modes: dict[FailureMode, int] = defaultdict(int)
    for mode, count in chain.from_iterable(cell.modes.items() for cell in cells):
        modes[mode] += count
    return Counter(modes)


def silent_share(modes: Counter[FailureMode]) -> float | None:
    if not modes or any(mode.silent is None for mode in modes):
        return None
    return _silent(modes).total() / modes.total()


def anatomy_of(modes: Counter[FailureMode]) -> Anatomy:
    return Anatomy(
        defects=_defects(modes),
        silent_defects=None if silent_share(modes) is None else _defects(_silent(modes)),
        signatures=_signatures(modes),
    )


def common_set(tallies: Sequence[Tally], weights: Sequence[int], withhold: bool) -> CommonSet:
    """`weights` are in proportion to how many trials each of a tally's stands for, which is more in a sample."""
    valid = [{task for task, cell in tally.cells.items() if cell.passed or cell.failed} for tally in tallies]
    tasks = set.intersection(*valid) if valid else set()
    cells = [[tally.cells[task] for task in tasks] for tally in tallies]
    by_model = [count_modes(own) for own in cells]
    modes = Counter[FailureMode]()
    for own, weight in zip(by_model, weights, strict=True):
        modes.update({mode: count * weight for mode, count in own.items()})
    anatomy = Anatomy() if withhold else anatomy_of(modes)
    if anatomy.signatures:
        shares = [own for own in map(_signatures, by_model) if own]
        anatomy.signatures = {name: fmean(own[name] for own in shares) for name in SIGNATURES}
    return CommonSet(
        tasks=len(tasks),
        graded=sum(cell.passed + cell.failed for own in cells for cell in own),
        failed=sum(own.total() for own in by_model),
        silent_failure_share=None if withhold else silent_share(modes),
        anatomy=anatomy,
    )


def _silent(modes: Counter[FailureMode]) -> Counter[FailureMode]:
    return Counter({mode: count for mode, count in modes.items() if mode.silent})


def _defects(modes: Counter[FailureMode]) -> dict[str, float] | None:
    if not modes or any(mode.kinds is None for mode in modes):
        return None
    total = modes.total()
    return {kind: sum(n for mode, n in modes.items() if kind in (mode.kinds or ())) / total for kind in DEFECTS}


def _signatures(modes: Counter[FailureMode]) -> dict[str, float] | None:
    if not modes or any(mode.signature is None for mode in modes):
        return None
    total = modes.total()
    return {name: sum(n for mode, n in modes.items() if mode.signature == name) / total for name in SIGNATURES}
