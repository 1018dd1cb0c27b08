"""How trials failed: silence, defects and signatures."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from statistics import fmean
from typing import get_args

from engine.metrics.figures import Anatomy, CommonSet
from engine.metrics.tally import Cell, Shape, Tally
from engine.records.trial import DEFECTS, Signature

SIGNATURES: tuple[Signature, ...] = get_args(Signature)


def pool(cells: Iterable[Cell]) -> Counter[Shape]:
    shapes: dict[Shape, int] = defaultdict(int)
    for shape, count in chain.from_iterable(cell.shapes.items() for cell in cells):
        shapes[shape] += count
    return Counter(shapes)


def silent_share(shapes: Counter[Shape]) -> float | None:
    if not shapes or any(shape.silent is None for shape in shapes):
        return None
    return _silent(shapes).total() / shapes.total()


def dissect(shapes: Counter[Shape]) -> Anatomy:
    return Anatomy(
        defects=_defects(shapes),
        silent_defects=None if silent_share(shapes) is None else _defects(_silent(shapes)),
        signatures=_signatures(shapes),
    )


def common_set(tallies: Sequence[Tally], withhold: bool) -> CommonSet:
    valid = [{task for task, cell in tally.cells.items() if cell.passed or cell.failed} for tally in tallies]
    tasks = set.intersection(*valid) if valid else set()
    cells = [[tally.cells[task] for task in tasks] for tally in tallies]
    by_model = [pool(own) for own in cells]
    shapes = sum(by_model, Counter[Shape]())
    anatomy = Anatomy() if withhold else dissect(shapes)
    if anatomy.signatures:
        shares = [own for own in map(_signatures, by_model) if own]
        anatomy.signatures = {name: fmean(own[name] for own in shares) for name in SIGNATURES}
    return CommonSet(
        tasks=len(tasks),
        graded=sum(cell.passed + cell.failed for own in cells for cell in own),
        failed=shapes.total(),
        silent_failure_share=None if withhold else silent_share(shapes),
        anatomy=anatomy,
    )


def _silent(shapes: Counter[Shape]) -> Counter[Shape]:
    return Counter({shape: count for shape, count in shapes.items() if shape.silent})


def _defects(shapes: Counter[Shape]) -> dict[str, float] | None:
    if not shapes or any(shape.kinds is None for shape in shapes):
        return None
    total = shapes.total()
    return {kind: sum(n for shape, n in shapes.items() if kind in (shape.kinds or ())) / total for kind in DEFECTS}


def _signatures(shapes: Counter[Shape]) -> dict[str, float] | None:
    if not shapes or any(shape.signature is None for shape in shapes):
        return None
    total = shapes.total()
    return {name: sum(n for shape, n in shapes.items() if shape.signature == name) / total for name in SIGNATURES}
