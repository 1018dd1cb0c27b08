"""ThinkingBox's own harness: `tb infer`, its session proxy, and the tool server that starts for each trial.

All three count towards its cost. Its environment needs `fastmcp<4` and `mcp<2`. It also needs the data checkout's
`servers/tb_business_ops_servers_202606`, installed editable because a built copy lacks its data files.
"""

import json
import socket
from pathlib import Path

import yaml

from benchmarks.campaigns import Json
from benchmarks.figures import check
from benchmarks.processes import ROOT, Cost, Job


class TbInfer:
    IN_FLIGHT = 5  # its default

    def __init__(self, tb: Path, data: Path, folder: Path, url: str) -> None:
        self._tb, self._dataset, self._folder, self._url = tb, data / "dataset", folder, url
        self.results = folder / "tb-results.jsonl"

    def run(self, ids: list[str]) -> Cost:
        self.results.unlink(missing_ok=True)
        port = _free_port()
        inputs = ("--config", self._config(port), "--test-list", self._written("tests", ids), "--agent", "think")
        options = ("--dataset", self._dataset, "--batch-size", self.IN_FLIGHT, "--output", self.results)
        with Job((self._tb, "mcp-start", "--port", port, "--servers", self._servers())) as proxy:
            proxy.wait(until=lambda: _listens(port), seconds=300)
            proxy.expect(proxy.running)
            with Job((self._tb, "infer", *inputs, *options), {"PYTHONDONTWRITEBYTECODE": "1"}) as infer:
                infer.wait(beside=[proxy])
                infer.finish()
            proxy.process.terminate()
            proxy.wait(seconds=60)
        self._check_passed(len(ids))
        return Cost(infer.cost.cpu + proxy.cost.cpu, infer.cost.wall, infer.cost.memory + proxy.cost.memory)

    def _check_passed(self, trials: int) -> None:
        rows = [json.loads(line) for line in self.results.read_bytes().splitlines()]
        passed = sum(bool(row["test_result"] and row["test_result"]["result"]) for row in rows)
        errors = [row["metadata"]["error"]["message"] for row in rows if row["metadata"].get("error")]
        check(passed == trials, f"tb infer passed {passed} trials, not {trials}. {errors[:1]}")

    def _config(self, port: int) -> Path:
        def model(name: str) -> Json:
            return {"type": "aoai", "deployment": name, "endpoint_url": f"{self._url}/chat/completions"}

        config = {
            "mcp_proxy": {"endpoint_url": f"http://127.0.0.1:{port}", "timeout": 300},
            "orchestrator": {"type": "thinkingbox", "agent_model": model("agent")},
            "user_model": model("user"),
            "judge_model": model("judge"),
        }
        return self._written("config", config)

    def _servers(self) -> Path:
        script = str(ROOT / "benchmarks/peers/tb_server.py")
        listed = yaml.safe_load((self._dataset.parent / "servers/servers.yaml").read_text())["servers"]
        servers = {
            name: {"type": "mcp-process", "command": ["{python}", script, name]}
            for name, server in listed.items()
            if server["command"][-1].startswith("tb_business_ops_servers")
        }
        return self._written("servers", {"servers": servers})

    def _written(self, name: str, content: object) -> Path:
        path = self._folder / f"tb-{name}.yaml"
        path.write_text(yaml.safe_dump(content))
        return path


def _free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def _listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
