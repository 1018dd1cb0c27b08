"""Measure the engine. Prints one table, and exits 1 if a target is missed or a run proves unsound."""

import argparse
import os
import platform
import resource
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec
from rich.console import Console
from rich.table import Column, Table

from benchmarks import report
from benchmarks.figures import Bench, Figure, Part, Skipped, Unsound
from benchmarks.parts import (
    adaptive,
    apps,
    fixed_costs,
    forecast,
    overhead,
    postgres,
    quotas,
    regressions,
    scale,
    soak,
    streams,
    tau2,
    thinkingbox,
    view,
)
from engine.terminal import printable

DEFAULT: dict[str, Part] = {
    "help": fixed_costs.help_,
    "clone": fixed_costs.clone,
    "orm": apps.orm,
    "floor": overhead.floor,
    "streams": streams.together,
    "throughput": overhead.throughput,
    "workers": scale.workers,
    "report": report.figures,
    "inspect": overhead.inspect,
    "verifiers": overhead.verifiers,
    "streams-peers": streams.peers,
    "thinkingbox": thinkingbox.sample,
    "tau2": tau2.sample,
}
PARTS: dict[str, Part] = DEFAULT | {
    "streams-paced": streams.paced,
    "crowd": overhead.crowded,
    "bulk": apps.bulk,
    "postgres": postgres.effects,
    "memory": scale.memory,
    "quota": quotas.quota,
    "stall": quotas.stall,
    "adaptive": adaptive.savings,
    "adaptive-estimates": adaptive.estimates,
    "regressions": regressions.rates,
    "regressions-other": regressions.other_runs,
    "forecast-trials": forecast.on_trials,
    "forecast-calls": forecast.on_calls,
    "soak": soak.soak,
    "full-bundled": scale.full,
    "full-thinkingbox": thinkingbox.full,
    "growth": scale.growth,
    "view": view.figures,
}


class Outcome(msgspec.Struct, omit_defaults=True):
    part: str
    figures: list[Figure]
    seconds: float = 0.0
    skipped: str = ""
    unsound: str = ""


def main() -> int:
    args = _arguments()
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (min(most_files, 65536), most_files))
    outcomes: list[Outcome] = []
    with TemporaryDirectory(prefix="statecheck-benchmarks-") as scratch:
        bench = Bench(
            Path(scratch),
            args.scale,
            args.inspect_python,
            args.tb,
            args.thinkingbox_data,
            args.verifiers_python,
            args.tau2,
            args.tau2_bench,
        )
        for name in PARTS if "all" in args.parts else args.parts or DEFAULT:
            outcomes.append(_run(name, bench))
            if args.json:  # after every part, so that stopping a long run loses only the part under way
                args.json.write_bytes(_as_json(outcomes, args.scale))
    Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else 120).print(_table(outcomes))
    return any(outcome.unsound or any(figure.missed for figure in outcome.figures) for outcome in outcomes)


def _arguments() -> argparse.Namespace:
    lines = (f"  {name + '*' * (name in DEFAULT):<18}{PARTS[name].__doc__}" for name in PARTS)
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="parts (* by default):\n" + "\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("parts", nargs="*", metavar="PART", help='from the list below, or "all"')
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    parser.add_argument("--scale", type=float, default=1.0, help="shrink every size, to try a part: 0.1, say")
    parser.add_argument(
        "--inspect-python",
        type=_existing,
        metavar="PYTHON",
        help="for inspect and streams-peers: a Python with inspect-ai and openai",
    )
    parser.add_argument(
        "--verifiers-python",
        type=_existing,
        metavar="PYTHON",
        help="for verifiers and streams-peers: a Python with verifiers 0.3.1",
    )
    parser.add_argument(
        "--tb", type=_existing, metavar="TB", help="ThinkingBox's `tb` command; see benchmarks/tb_infer.py"
    )
    data = os.environ.get("THINKINGBOX_DATA") or None
    parser.add_argument(
        "--thinkingbox-data",
        type=_existing,
        metavar="CHECKOUT",
        default=data,
        help="of microsoft/thinkingbox-data (default: $THINKINGBOX_DATA)",
    )
    parser.add_argument(
        "--tau2", type=_existing, metavar="TAU2", help="tau2-bench's `tau2` command, in an environment of its own"
    )
    parser.add_argument(
        "--tau2-bench",
        type=_existing,
        metavar="CHECKOUT",
        default=os.environ.get("TAU2_BENCH") or None,
        help="of sierra-research/tau2-bench (default: $TAU2_BENCH)",
    )
    args = parser.parse_args()
    if unknown := set(args.parts) - {"all", *PARTS}:
        parser.error(f"there is no part {min(unknown)!r}; choose from {', '.join(PARTS)}")
    if not 0 < args.scale <= 10:
        parser.error("--scale must be above 0, and at most 10")
    if args.json and not args.json.parent.is_dir():
        parser.error(f"there is no folder {args.json.parent}")
    return args


def _existing(path: str) -> Path:
    if not Path(path).exists():
        raise argparse.ArgumentTypeError(f"{path} does not exist")
    return Path(path).absolute()  # not resolved: a virtual environment's Python is a link


def _run(name: str, bench: Bench) -> Outcome:
    outcome, started = Outcome(name, []), time.monotonic()
    print(f"{name}: {PARTS[name].__doc__}", file=sys.stderr)
    try:
        for figure in PARTS[name](bench):
            outcome.figures.append(figure)
    except Skipped as reason:
        outcome.skipped = str(reason)
    except Unsound as reason:
        outcome.unsound = str(reason)
    outcome.seconds = time.monotonic() - started
    print(f"  {outcome.seconds:.0f} s. {printable(outcome.skipped or outcome.unsound)}".rstrip(), file=sys.stderr)
    return outcome


def _table(outcomes: list[Outcome]) -> Table:
    table = Table("Part", "Measure", Column("Value", justify="right"), "", "Target", box=None)
    for outcome in outcomes:
        for figure in outcome.figures:
            value = f"{figure.value:,.{0 if abs(figure.value) >= 100 else 2}f}"
            table.add_row(outcome.part, figure.measure, value, figure.unit, _target(figure))
        if reason := outcome.skipped or outcome.unsound:
            verdict = "skipped" if outcome.skipped else "UNSOUND"
            table.add_row(outcome.part, printable(reason.splitlines()[0]), "", "", verdict)
    return table


def _target(figure: Figure) -> str:
    bounds = [f"{sign} {bound:,g}" for sign, bound in (("<=", figure.at_most), (">=", figure.at_least)) if bound]
    return f"{bounds[0]} {'MISSED' if figure.missed else 'met'}" if bounds else ""


def _as_json(outcomes: list[Outcome], scale: float) -> bytes:
    machine = {"cores": os.cpu_count(), "system": platform.platform(), "python": platform.python_version()}
    document = {"format": 1, "machine": machine, "scale": scale, "parts": outcomes}
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


if __name__ == "__main__":
    sys.exit(int(main()))
