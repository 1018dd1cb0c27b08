"""Where the marks of a cost chart go: cost on a log scale across, and a share upward."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import ceil, floor, hypot, log10

from msgspec import Struct

WIDTH, HEIGHT = 460, 330
LEFT, RIGHT, TOP, BOTTOM = 42, 452, 12, 290
_CHAR_WIDTH, _LINE_HEIGHT, _RADIUS, _LABEL_CHARS = 6.4, 12, 5, 24

Box = tuple[float, float, float, float]
"""Left, top, right and bottom."""


class Point(Struct):
    name: str
    cost: float
    share: float
    frontier: bool
    x: float = 0
    y: float = 0
    label: str = ""  # empty where there is no room for it
    label_x: float = 0
    label_y: float = 0
    leader: tuple[float, float] | None = None  # the end of a line to a label that had to stand apart


class Chart(Struct):
    points: list[Point]
    x_ticks: list[tuple[float, float]]  # position and value
    y_ticks: list[tuple[float, float]]
    frontier: str  # the points of an SVG polyline


def plot(points: list[Point]) -> Chart | None:
    """A cost of nothing has no place on a log scale, and is left out."""
    points = [point for point in points if point.cost > 0]
    if not points:
        return None
    logs = [log10(point.cost) for point in points]
    margin = max(0.12, (max(logs) - min(logs)) * 0.1)
    low, high = min(logs) - margin, max(logs) + margin
    floor_share = max(0, ceil(min(point.share for point in points) * 10 - 1.3)) / 10
    top_share = min(10, floor(max(point.share for point in points) * 10 + 1.3)) / 10

    def across(cost: float) -> float:
        return round(LEFT + (log10(cost) - low) / (high - low) * (RIGHT - LEFT), 1)

    def upward(share: float) -> float:
        return round(BOTTOM - (share - floor_share) / (top_share - floor_share) * (BOTTOM - TOP), 1)

    for point in points:
        point.x, point.y = across(point.cost), upward(point.share)
    corners = _staircase(points)
    _label(points, corners)
    tenths = range(round(floor_share * 10), round(top_share * 10) + 1)
    return Chart(
        points,
        [(across(cost), cost) for cost in _round_costs(low, high)],
        [(upward(tenth / 10), tenth / 10) for tenth in tenths],
        " ".join(f"{x},{y}" for x, y in corners),
    )


def _staircase(points: list[Point]) -> list[tuple[float, float]]:
    """The corners of the frontier: the best share to be had at each cost."""
    corners: list[tuple[float, float]] = []
    for point in sorted((point for point in points if point.frontier), key=lambda point: point.x):
        if corners:
            corners.append((point.x, corners[-1][1]))
        corners.append((point.x, point.y))
    return [*corners, (RIGHT, corners[-1][1])] if corners else []


def _round_costs(low: float, high: float) -> list[float]:
    """The finest set of round figures that doesn't crowd the axis."""
    for digits in ((1, 1.5, 2, 3, 4, 5, 7), (1, 2, 5), (1, 3), (1,)):
        costs = [digit * 10.0**power for power in range(floor(low), ceil(high)) for digit in digits]
        costs = [cost for cost in costs if low <= log10(cost) <= high]
        if len(costs) <= 6:
            break
    return costs


def _label(points: Sequence[Point], corners: list[tuple[float, float]]) -> None:
    taken: list[Box] = [(each.x - _RADIUS, each.y - _RADIUS, each.x + _RADIUS, each.y + _RADIUS) for each in points]
    taken += [(left, top, right, low) for (left, low), (right, top) in pairwise(corners)]
    for point in sorted(points, key=lambda point: not point.frontier):
        text = point.name if len(point.name) <= _LABEL_CHARS else f"{point.name[:11]}…{point.name[-12:]}"
        for box in _places(point, len(text) * _CHAR_WIDTH):
            if box[0] >= LEFT and box[2] <= WIDTH and box[1] >= 0 and box[3] <= BOTTOM and not _overlaps(box, taken):
                taken.append(box)
                point.label, point.label_x, point.label_y = text, round((box[0] + box[2]) / 2, 1), round(box[3] - 2, 1)
                nearest = min(max(point.x, box[0]), box[2]), min(max(point.y, box[1]), box[3])
                point.leader = nearest if hypot(nearest[0] - point.x, nearest[1] - point.y) > 12 else None
                break


def _places(point: Point, width: float) -> Iterator[Box]:
    """Spots for a label, nearest first. Above and to the left is empty beside a frontier, so those start there."""
    sides = (-8 - width, 8) if point.frontier else (8, -8 - width)
    spots = [(side, 0) for side in sides]
    for rise in (12, 24, 36, 48):
        spots += [(shift, way * rise) for shift in (-width / 2, *sides) for way in (-1, 1)]
    for shift, drop in spots:
        top = point.y + drop - _LINE_HEIGHT / 2
        yield point.x + shift, top, point.x + shift + width, top + _LINE_HEIGHT


def _overlaps(box: Box, taken: list[Box]) -> bool:
    return any(box[0] < right and left < box[2] and box[1] < low and top < box[3] for left, top, right, low in taken)
