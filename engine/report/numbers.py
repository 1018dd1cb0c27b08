"""How figures and their labels are written for people."""

from engine.metrics.figures import Difference, Interval
from engine.terminal import money

UNKNOWN = "-"


def count(value: float | None) -> str:
    return UNKNOWN if value is None else f"{value:,.0f}"


def percent(share: float | None, digits: int = 1) -> str:
    """Never rounded to none or to all, which mean something else here."""
    if share is None:
        return UNKNOWN
    step = 10.0**-digits
    value = min(max(share * 100, step), 100 - step) if 0 < share < 1 else share * 100
    return f"{value:.{digits}f}%"


def span(interval: Interval | None) -> str:
    return UNKNOWN if interval is None else f"{interval[0] * 100:.0f}-{interval[1] * 100:.0f}"


def dollars(usd: float | None) -> str:
    return UNKNOWN if usd is None else money(usd)


def seconds(value: float | None) -> str:
    if value is None:
        return UNKNOWN
    return f"{value:,.1f} s" if value >= 1 else f"{value * 1000:.3g} ms"


def points(difference: Difference | None) -> str:
    """Such as `+4.2 (+1.0 to +7.9)`."""
    if difference is None:
        return UNKNOWN
    change = f"{difference.change * 100:+.1f}"
    if difference.interval is None:
        return change
    low, high = difference.interval
    return f"{change} ({low * 100:+.1f} to {high * 100:+.1f})"


def added_dollars(difference: Difference | None) -> str:
    if difference is None:
        return UNKNOWN
    return ("-" if difference.change < 0 else "+") + dollars(abs(difference.change))


def marked(figure: str, estimated: bool) -> str:
    """A tilde marks an estimate."""
    return f"~{figure}" if estimated and figure != UNKNOWN else figure


def labelled(name: str, simulated: bool) -> str:
    return f"{name} (simulated)" if simulated else name
