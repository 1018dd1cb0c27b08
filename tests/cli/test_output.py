"""Standard output holds a command's data alone, whatever the user's code prints."""

import json
import subprocess
import sys
import tomllib

import pytest

from tests.project import OFFLINE, TASKS

NOISE = """
import atexit, ctypes, os, subprocess, sys

def noise(when):
    print(f"NOISE print {when}")
    print(f"NOISE original {when}", file=sys.__stdout__)
    os.write(1, f"NOISE descriptor {when}\\n".encode())
    ctypes.CDLL(None).puts(f"NOISE C {when}".encode())
    subprocess.run(["echo", f"NOISE child {when}"])

noise("import")
atexit.register(noise, "exit")
"""
WAYS = ("print", "original", "descriptor", "C", "child")


@pytest.fixture
def noisy(project):
    docstring = '    """Set a ticket\'s status."""\n'
    project.edit("backends/shop/tools.py", docstring, f'{docstring}    noise("call")\n')
    project.edit("backends/shop/tools.py", "ToolError, tool\n", f"ToolError, tool\n{NOISE}")
    return project


def command(*words):
    line = [sys.executable, "-m", "engine", *map(str, words)]
    done = subprocess.run(line, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert "NOISE" not in done.stdout
    return done


def test_json_is_whole_though_a_tool_prints_on_import_and_on_exit(noisy):
    done = command("tasks", noisy.campaign, "--json")
    assert [task["id"] for task in json.loads(done.stdout)] == TASKS
    assert sorted(done.stderr.splitlines()) == sorted(f"NOISE {w} {when}" for w in WAYS for when in ("import", "exit"))


def test_a_draft_is_toml_though_its_tools_print(noisy):
    done = command("draft", noisy.campaign, "shop/late")
    assert tomllib.loads(done.stdout)["expect"]
    assert {f"NOISE {way} call" for way in WAYS} <= set(done.stderr.splitlines())


@pytest.mark.parametrize("workers", [1, 2])
def test_a_run_prints_only_its_report(noisy, workers):
    (noisy.folder / "agent.py").write_text('async def act(episode):\n    print("NOISE agent")\n    return "Done."\n')
    noisy.write('[[models]]\nname = "mine"\nagent = "agent.py:act"\n' + OFFLINE, f"repeats = 1\nworkers = {workers}")
    done = command(noisy.campaign)
    assert done.stderr.count("NOISE agent") == len(TASKS)
    assert noisy.cli("report", noisy.output) == 0
    assert done.stdout.split() == noisy.out.split()


def test_data_survives_a_closed_standard_error(noisy):
    line = ["sh", "-c", '"$@" 2>&-', "sh", sys.executable, "-m", "engine", "tasks", noisy.campaign]
    assert subprocess.run(line, capture_output=True, text=True, check=True).stdout.split() == TASKS


def test_help_and_a_file_named_as_standard_output_still_go_there(project):
    assert command("--help").stdout.startswith("usage: statecheck")
    project.run()
    assert command("report", project.output, "--csv", "/dev/stdout").stdout.startswith("model,")


@pytest.mark.parametrize(("to_file", "to_pipe"), [("stdout", "stderr"), ("stderr", "stdout")])
def test_one_stream_may_be_a_file_and_the_other_a_pipe(noisy, tmp_path, to_file, to_pipe):
    line = [sys.executable, "-m", "engine", "tasks", noisy.campaign, "--json"]
    with (tmp_path / "stream").open("w") as file:
        done = subprocess.run(line, text=True, timeout=120, **{to_file: file, to_pipe: subprocess.PIPE})
    streams = {to_file: (tmp_path / "stream").read_text(), to_pipe: getattr(done, to_pipe)}
    assert [task["id"] for task in json.loads(streams["stdout"])] == TASKS
    assert "NOISE print import" in streams["stderr"]
