"""Gate results for made-up runs, on a day of the test's choosing."""

import tomllib
from datetime import UTC, datetime, timedelta

import msgspec

from engine.report.gate.evaluate import GateOptions, evaluate
from engine.report.gate.rules import Rules
from engine.running.loop import run_loop
from tests.metrics.runs import trials, write_run

MONDAY = datetime(2026, 1, 5, 12, tzinfo=UTC)


def day(number):
    return MONDAY + timedelta(days=number)


def run_of(path, outcomes, on=0, flags=(), **pinned):
    return write_run(path, trials("m", outcomes, finished=day(on).timestamp(), flags=flags), **pinned)


def gate_result(run, rules="", on=0, **more):
    return run_loop(evaluate, run, GateOptions(rules=msgspec.convert(tomllib.loads(rules), Rules), now=day(on), **more))


def failed(found):
    return [check.name for check in found.checks if check.result == "fail"]


def only(found, kind):
    [check] = [check for check in found.checks if check.kind == kind]
    return check
