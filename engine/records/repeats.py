"""Sets of a task's repeats, as masks in which bit 0 stands for repeat 0."""

ALL_REPEATS = -1


def first(count: int) -> int:
    return (1 << count) - 1


def lowest(repeats: int) -> int:
    """The number of the lowest repeat in a set that is not empty."""
    return (repeats & -repeats).bit_length() - 1


def passes_in_a_row(passed: int) -> int:
    """From repeat 0."""
    return lowest(~passed)
