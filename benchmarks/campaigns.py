"""The engine, driven as its users drive it: by a campaign file and the command line."""

import json
import sys
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import tomli_w

from benchmarks.figures import check
from benchmarks.processes import ROOT, Command, Cost, Marginal, measure, output_of

Json = dict[str, Any]

ENGINE = (sys.executable, "-m", "engine")
BUNDLED = {"kind": "bundled"}
REPEATS = 20
TWELVE = tuple(f"agent-{n}" for n in range(12))
_PRICE = {"input": 3.0, "cached_input": 0.3, "output": 15.0}


class Campaign:
    def __init__(self, folder: Path, suite: Json, **keys: Any) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._suite, self._keys = folder, suite, keys
        self.run_folder, self._file = folder / "run", folder / "campaign.toml"
        self._file.write_text(tomli_w.dumps({"seed": 1, "output": "run", "suites": [suite], **keys}))

    @property
    def command(self) -> Command:
        return (*ENGINE, self._file)

    def run(self) -> Cost:
        return measure(self.command, {"STATECHECK_LAG_FILE": str(self._folder / "lag")})

    def one_trial(self) -> "Campaign":
        """One of its trials as a campaign of its own, which stands for its start-up."""
        suite = self._suite | {"include": [self.tasks()[0]["id"]]}
        keys = self._keys | {"repeats": 1, "models": self._keys["models"][:1]}
        return Campaign(self._folder / "start-up", suite, **keys)

    def run_beside_start_up(self) -> Marginal:
        start_up = self.one_trial().run()
        run = self.run()
        return Marginal(self.count("trials"), run, start_up)

    def tasks(self) -> list[Json]:
        tasks: list[Json] = json.loads(output_of((*ENGINE, "tasks", self._file, "--json")))
        return tasks

    def report(self) -> Json:
        report: Json = json.loads(output_of((*ENGINE, "report", self.run_folder, "--json")))
        return report

    def count(self, field: str) -> int:
        return sum(model[field] for model in self.report()["models"])

    def verdicts(self) -> dict[str, Json]:
        return {model["name"]: model["per_task"] for model in self.report()["models"]}

    def check_passed(self, trials: int) -> None:
        passed = self.count("passed")
        check(passed == trials, f"The engine passed {passed} trials, not {trials}.")

    def lags(self) -> list[float]:
        return sorted(map(float, (self._folder / "lag").read_text().split()))

    def stored_bytes(self) -> int:
        return size_of(self.run_folder)


def size_of(folder: Path) -> int:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def over_http(url: str, names: Iterable[str] = ("agent",), **endpoint: Any) -> Json:
    """Campaign keys for models with an endpoint each, and one more for the user and the judge."""
    endpoint = {"api": "openai-chat", "base_url": url, "stream": False, **endpoint}
    return {
        "endpoints": dict.fromkeys((*names, "others"), endpoint),
        "models": [{"name": name, "endpoint": name, "model": name, "price": _PRICE} for name in names],
        "user": {"endpoint": "others", "model": "user", "price": _PRICE},
        "judge": {"endpoint": "others", "model": "judge", "price": _PRICE},
    }


def simulated() -> Json:
    """Campaign keys for the twelve simulated models of the example campaign, answering at once."""
    models = tomllib.loads((ROOT / "campaign.toml").read_text())["models"]
    for model in models:
        simulation = model["simulated"]
        model["simulated"] = ({"profile": simulation} if isinstance(simulation, str) else simulation) | {"latency": 0.0}
    return {"models": models}


def tasks_of(folder: Path, suite: Json) -> list[Json]:
    return Campaign(folder, suite).tasks()
