"""An agent's working time."""

from time import monotonic


class Clock:
    """Runs from its making, and stands still inside `with clock:`. Waits that overlap count once."""

    __slots__ = ("_banked", "_since", "_waits")

    def __init__(self) -> None:
        self._banked, self._since, self._waits = 0.0, monotonic(), 0

    @property
    def seconds(self) -> float:
        return self._banked + (0.0 if self._waits else monotonic() - self._since)

    def add(self, seconds: float) -> None:
        self._banked += seconds

    def __enter__(self) -> None:
        self._banked = self.seconds
        self._waits += 1

    def __exit__(self, *_: object) -> None:
        self._waits -= 1
        self._since = monotonic()
