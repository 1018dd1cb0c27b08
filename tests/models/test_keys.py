"""Keys that expire, from a real command, at a fake provider that checks their age."""

import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from benchmarks.provider import Provider, idle
from engine.errors import InputError, ModelStopped
from engine.models import keys
from tests.models.calling import ask, greet, outcomes, route, served, until

pytestmark = pytest.mark.anyio

SECRET = "hunter2-hunter2"
EXPIRING = {"key": SECRET, "key_seconds": 3600}
PRINT_KEY = f"print('{SECRET}.%f' % time.time())"
PRINT_OLD_KEY = f"print('{SECRET}.%f' % (time.time() - 7200))"


class Command:
    """A program whose nth run executes the nth line, or the last."""

    def __init__(self, folder, *lines):
        self.log, script = folder / "runs", folder / "key.py"
        self.log.write_text("")
        script.write_text(
            "import os, subprocess, sys, time\n"
            f"with open({str(self.log)!r}, 'a') as log: log.write('x'); run = log.tell()\n"
            f"exec({lines!r}[min(run, {len(lines)}) - 1])\n"
        )
        self.words = [sys.executable, "-IS", str(script)]

    @property
    def runs(self):
        return len(self.log.read_text())


async def test_one_run_serves_every_waiting_call_and_holds_up_no_other_endpoint(tmp_path):
    go = tmp_path / "go"
    command = Command(tmp_path, f"while not os.path.exists({str(go)!r}): time.sleep(0.005)\n{PRINT_KEY}")
    async with served(greet, EXPIRING, api_key_command=command.words) as (_, model, _), served() as (_, other, _):
        calls = [asyncio.ensure_future(ask(model)) for _ in range(30)]
        await until(lambda: command.runs)
        assert (await ask(other)).text == "Hi"
        go.touch()
        replies = await outcomes(*calls)
    assert [reply.text for reply in replies] == ["Hi"] * 30
    assert command.runs == 1


async def test_a_key_is_renewed_before_it_expires(tmp_path):
    command = Command(tmp_path, PRINT_KEY)
    async with served(greet, EXPIRING, api_key_command=command.words, api_key_seconds=0.05) as (provider, model, _):
        await ask(model)
        await anyio.sleep(0.06)
        await ask(model)
    assert command.runs == 2
    assert not provider.stats.rejections


async def test_calls_that_meet_an_expired_key_share_one_renewal(tmp_path):
    command = Command(tmp_path, PRINT_OLD_KEY, PRINT_KEY)
    async with served(greet, EXPIRING, api_key_command=command.words) as (provider, model, _):
        assert [reply.text for reply in await outcomes(*(ask(model) for _ in range(10)))] == ["Hi"] * 10
    assert command.runs == 2
    assert provider.stats.rejections.total() > 1


async def test_a_fresh_key_that_is_refused_stops_the_model_and_is_not_repeated(tmp_path):
    command = Command(tmp_path, PRINT_OLD_KEY)
    async with served(greet, EXPIRING, api_key_command=command.words) as (_, model, _):
        with pytest.raises(ModelStopped, match=r"The token \*\*\* is not valid.*Check the key"):
            await ask(model)
    assert command.runs == 2


async def test_a_failed_renewal_keeps_the_key_that_still_works(tmp_path):
    command = Command(tmp_path, PRINT_KEY, "sys.exit(1)")
    async with served(greet, EXPIRING, api_key_command=command.words, api_key_seconds=0.05) as (_, model, _):
        await ask(model)
        await anyio.sleep(0.06)
        assert (await ask(model)).text == "Hi"
    assert command.runs == 2


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        (f"{PRINT_KEY}; sys.exit('{SECRET}')", "exited with status 1"),
        ("pass", "must print the key and nothing else"),
        (f"print('Your key:'); {PRINT_KEY}", "must print the key and nothing else"),
        (f"while True: {PRINT_KEY}", "printed more than 16,384 bytes"),
        ("input()", "exited with status 1"),
    ],
)
async def test_a_command_that_gives_no_key_is_run_once_and_never_quoted(tmp_path, capfd, line, complaint):
    command = Command(tmp_path, line)
    async with served(greet, EXPIRING, api_key_command=command.words) as (provider, model, _):
        errors = await outcomes(*(ask(model) for _ in range(5)))
    assert all(isinstance(error, ModelStopped) and complaint in str(error) for error in errors)
    assert SECRET not in f"{errors} {capfd.readouterr()}"
    assert command.runs == 1
    assert provider.stats.total.requests == 0


async def test_a_command_that_hangs_is_ended_with_its_children(monkeypatch, tmp_path):
    monkeypatch.setattr(keys, "COMMAND_SECONDS", 0.5)
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)

    def nobody_holds_the_pipe():
        try:
            return os.read(reader, 1) == b""
        except BlockingIOError:
            return False

    command = Command(tmp_path, f"subprocess.run(['sleep', '100'], stderr=open({str(pipe)!r}, 'w'))")
    async with served(api_key_command=command.words) as (_, model, _):
        with pytest.raises(ModelStopped, match=r"had not finished after 0\.5 s"):
            await ask(model)
    await until(nobody_holds_the_pipe)
    os.close(reader)


async def test_no_shell_reads_the_command():
    async with served(greet, {"key": "$HOME;*"}, api_key_command=["echo", "$HOME;*"]) as (_, model, _):
        assert (await ask(model)).text == "Hi"


@pytest.mark.parametrize("preset", ["azure", "foundry", "vertex"])
def test_a_command_s_key_is_a_bearer_token_and_replaces_the_preset_s(preset):
    found = route(preset=preset, api_key_command=["echo"])
    found.require_key()
    assert [name for name, value in found.headers("token").items() if "token" in value] == ["authorization"]


@pytest.mark.parametrize("program", ["no-such-program", "./no-such-program"])
def test_a_missing_program_is_reported_before_the_run(program):
    with pytest.raises(InputError, match="api_key_command was not found"):
        route(api_key_command=[program]).require_key()


CAMPAIGN = """
repeats = 1
workers = 1
concurrency = 1
output = "run"
suites = [{{ kind = "bundled", include = ["retail/*"] }}]
endpoints.foundry = {{ base_url = "{url}", api_key_command = {command} }}
models = [{{ name = "m", endpoint = "foundry", model = "m" }}]
user.scripted = true
judge.skip = true
"""


def test_a_run_whose_key_can_t_be_renewed_resumes_with_nothing_lost_and_no_key_stored(tmp_path):
    def answer(request):
        if provider.stats.total.answered == 4:
            provider.settings.key = f"{SECRET}2"
        return idle(request)

    command = Command(tmp_path, PRINT_KEY, "sys.exit(1)", PRINT_KEY.replace(SECRET, f"{SECRET}2"))
    campaign = tmp_path / "campaign.toml"
    with Provider(answer, platform="foundry", **EXPIRING).in_thread() as provider:
        url = provider.url.replace("/v1", "/anthropic")
        campaign.write_text(CAMPAIGN.format(url=url, command=json.dumps(command.words)))
        engine = [sys.executable, "-m", "engine", campaign]
        stopped, resumed = (
            subprocess.run(engine, cwd=Path(__file__).parents[2], capture_output=True, text=True) for _ in range(2)
        )
    assert stopped.returncode == 3, stopped.stderr
    assert "api_key_command" in stopped.stderr
    assert resumed.returncode == 0, resumed.stderr
    trials = sum(len(log.read_text().splitlines()) for log in (tmp_path / "run" / "trials").glob("*.jsonl"))
    assert provider.stats.total.answered == trials > 5
    stored = b"".join(path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file())
    assert SECRET not in f"{stored} {stopped.stdout} {stopped.stderr} {resumed.stdout} {resumed.stderr}"
