"""A copy of the small shop suite with a campaign beside it, driven as a user would."""

import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

from engine.cli import main
from engine.records.run import Run

SHOP = Path(__file__).parent / "shop"
TASKS = ["shop/damaged/one_of_three", "shop/damaged/one_of_four", "shop/late"]
SUITE = '[[suites]]\npath = "."\n'
OFFLINE = "[user]\nscripted = true\n[judge]\nskip = true\n"


def simulated(name="sim", how='"perfect"', more=""):
    return f'[[models]]\nname = "{name}"\nsimulated = {how}\n{more}\n'


def served(provider, *names, more="", endpoint=""):
    models = "".join(f'[[models]]\nname = "{n}"\nendpoint = "local"\nmodel = "{n}"\n{more}\n' for n in names)
    return f'[endpoints.local]\napi = "openai-chat"\nbase_url = "{provider.url}"\n{endpoint}\n{models}'


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


class Project:
    def __init__(self, folder, capsys):
        shutil.copytree(SHOP, folder, dirs_exist_ok=True)
        self.folder, self.campaign, self.output = folder, folder / "campaign.toml", folder / "runs" / "campaign"
        self._capsys = capsys
        self.write(simulated())

    def write(self, body, top="repeats = 2", suite=SUITE):
        self.campaign.write_text(f"{top}\n{suite}{body}")
        return self

    def edit(self, name, old, new):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def cli(self, *words):
        self._capsys.readouterr()
        status = main([str(word) for word in words])
        self.out, self.err = self._capsys.readouterr()
        return status

    def run(self, *flags):
        return self.cli(self.campaign, *flags)

    def start(self, *flags, **options):
        command = [sys.executable, "-m", "engine", str(self.campaign), *flags]
        return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)

    def listing(self):
        assert self.cli("tasks", self.campaign, "--json") == 0
        return json.loads(self.out)

    def trials(self, path=None):
        return list(Run(path or self.output).trials()) if ((path or self.output) / "manifest.json").exists() else []

    def history(self):
        return [trial for batch in Run(self.output).history() for trial in batch]

    def verdicts(self, path=None):
        return {(t.model, t.task, t.repeat): (t.status, t.kinds, t.fields) for t in self.trials(path)}
