"""Upstream's checkouts and recorded results, where this machine has them."""

import json
import os
from pathlib import Path

import pytest

from engine.grading.state import compare
from engine.records.transcript import ToolCall

RECORDED = Path(__file__).parents[3] / "shared" / "thinkingbox"


def checkout():
    if not (path := os.environ.get("THINKINGBOX_DATA")):
        pytest.skip("set THINKINGBOX_DATA to a checkout of microsoft/thinkingbox-data")
    return Path(path)


def framework():
    if not (path := checkout().parent / "thinkingbox").is_dir():
        pytest.skip("needs a checkout of microsoft/thinkingbox beside THINKINGBOX_DATA")
    return path


def recorded(name):
    if not (RECORDED / name).exists():
        pytest.skip(f"needs upstream's recorded results in {RECORDED}")
    return [json.loads(line) for line in (RECORDED / name).read_text(encoding="utf-8").splitlines()]


def golden_calls(case):
    return [(call.tool, call.arguments) for call in case.task.reference]


async def call(sandbox, tool, arguments):
    return await sandbox.call(ToolCall(tool, json.dumps(arguments), len(sandbox.ran) + 1))


async def play(case, calls):
    """The sandbox after the calls, and our findings on it."""
    sandbox = await case.template.open(0)
    for tool, arguments in calls:
        await call(sandbox, tool, arguments)
    return sandbox, compare(case.expectation, sandbox.effects)
