import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.project import OFFLINE

EXAMPLES = Path(__file__).parents[2] / "examples"
AGENT = """
TRIES = [{wrong}, {right}]

async def agent(episode):
    await episode.call_tool({tool!r}, TRIES.pop())
"""


@pytest.mark.parametrize(
    ("example", "tool", "right", "slip", "field"),
    [
        (
            "fastapi",
            "refund_order",
            {"order_id": 1, "cents": 3400, "reason": "damaged"},
            {"order_id": 3},
            "refunds.order_id",
        ),
        ("mcp-server", "set_status", {"ticket_id": 2, "status": "hold"}, {"status": "solved"}, "tickets.status"),
    ],
)
def test_a_right_write_passes_and_a_wrong_one_is_caught(project, monkeypatch, example, tool, right, slip, field):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    shutil.rmtree(project.folder)
    shutil.copytree(EXAMPLES / example, project.folder, ignore=shutil.ignore_patterns("runs"))
    (project.folder / "agent.py").write_text(AGENT.format(tool=tool, right=right, wrong=right | slip))
    project.write(f'[[models]]\nname = "mine"\nagent = "agent.py:agent"\n{OFFLINE}', "repeats = 2\nconcurrency = 1")
    assert project.run() == 0, project.err
    assert sorted(project.verdicts().values()) == [("fail", ("wrong",), (field,)), ("pass", (), ())]
    if example == "fastapi":  # its code is outside the backend's folder
        project.edit("app/shop.py", "409", "400")
        assert project.run() == 2
        assert "shop.py" in project.err
