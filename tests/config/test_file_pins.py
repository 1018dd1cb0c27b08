"""The project's imported code and the listed files are pinned, so that a stale run is neither resumed nor passed."""

import json
import shutil
import subprocess
import sys

import pytest

from engine.config.campaign import load_campaign
from engine.config.imports import project_modules
from engine.records.run import Run
from engine.running.workers.bundle import pack
from tests.project import OFFLINE
from tests.serve.serving import ONE_TASK

AGENT = '[[models]]\nname = "mine"\nagent = "agents/mine.py:agent"\nfiles = ["prompts/*.md"]\n'
FILES = {
    "pyproject.toml": "",
    "agents/mine.py": "async def agent(episode):\n    if episode.over:\n        from storefront.tone import TONE\n",
    "prompts/system.md": "Be kind.\n",
    "rates.csv": "1\n",
    "src/storefront/__init__.py": "",
    "src/storefront/tone.py": "TONE = 1\n",
    "src/storefront/orders.py": "from . import money\n",
    "src/storefront/money.py": "import json, msgspec\nCENTS = 1\n",
    "src/storefront/rules.py": "LIMIT = 1\n",
    "src/storefront/unused.py": "UNUSED = 1\n",
    "backends/shop/later.py": "def later():\n    import storefront.orders\n",
    "tasks/shop/_checks.py": "def fine(trial):\n    return None\n\ndef later():\n    from storefront import rules\n",
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@pytest.fixture
def ran(project, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    write(project.folder, FILES)
    project.edit("tasks/shop/late.toml", "rubrics =", 'checks = ["_checks.py:fine"]\nrubrics =')
    assert project.write(AGENT + OFFLINE, 'repeats = 1\nfiles = ["rates.csv"]', ONE_TASK).run() == 0, project.err
    return project


def current(project):
    """The gate's line on whether the run is current, and what follows it."""
    project.cli("gate", project.output)
    return " ".join(project.out.partition("current: ")[2].split())


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("src/storefront/tone.py", 'model "mine": storefront/tone.py changed'),
        ("prompts/system.md", 'model "mine": prompts/system.md changed'),
        ("prompts/added.md", 'model "mine": prompts/*.md changed'),
        ("src/storefront/money.py", 'backend "shop": storefront/money.py changed'),
        ("src/storefront/rules.py", 'task "shop/late": storefront/rules.py changed, which its checks use'),
        ("rates.csv", "listed files changed: rates.csv"),
    ],
)
def test_an_edited_file_is_named_by_a_resume_and_by_the_gate(ran, name, message):
    (ran.folder / name).write_text("EDITED = 2\n")
    assert ran.run() == 2
    assert message in ran.err
    assert message in current(ran)


def test_a_file_that_nothing_imports_may_change_and_the_gate_says_what_it_compared(ran):
    ran.edit("src/storefront/unused.py", "1", "2")
    (ran.folder / "prompts/system.md").write_bytes(b"Be kind.\r\n")
    assert ran.run() == 0
    assert "Nothing left" in ran.err
    assert "prompts/system.md" in ran.err
    assert "unchanged. Compared: the settings, models, backends and tasks, and the files _checks.py," in current(ran)
    assert "storefront/money.py" in current(ran)


def test_a_regrade_absorbs_a_change_to_what_checks_import_but_not_to_the_app(ran):
    ran.edit("src/storefront/rules.py", "1", "2")
    assert ran.cli("regrade", ran.output) == 0
    assert ran.run() == 0
    ran.edit("src/storefront/money.py", "1", "2")
    assert ran.cli("regrade", ran.output) == 2
    assert "storefront/money.py changed" in ran.err


def test_a_run_without_these_pins_resumes_and_is_pinned_from_then_on(ran):
    path = ran.output / "manifest.json"
    manifest = json.loads(path.read_text())
    del manifest["backend_files"], manifest["pinned_late"]
    for pin in (manifest, *manifest["models"].values(), *manifest["tasks"].values()):
        del pin["files"]
    path.write_text(json.dumps(manifest))
    ran.edit("src/storefront/money.py", "1", "2")
    for _ in range(2):
        assert "backends and tasks. Some trials ran before these were pinned: _checks.py," in current(ran)
        assert ran.run() == 0
    ran.edit("src/storefront/money.py", "2", "3")
    assert ran.run() == 2


def test_another_process_in_another_folder_takes_the_same_pins(ran, tmp_path):
    copy = shutil.copytree(ran.folder, tmp_path / "elsewhere", ignore=shutil.ignore_patterns("runs"))
    subprocess.run([sys.executable, "-m", "engine", copy / "campaign.toml"], check=True, capture_output=True)
    here, there = Run(ran.output).manifest, Run(copy / "runs" / "campaign").manifest
    assert (there.models, there.tasks, there.backend_files) == (here.models, here.tasks, here.backend_files)
    app = ["storefront/__init__.py", "storefront/money.py", "storefront/orders.py"]
    assert list(here.backend_files["shop"]) == ["later.py", *app, "tools.py"]


def test_a_comparison_lists_the_files_that_changed(ran):
    ran.edit("src/storefront/money.py", "1", "2")
    assert ran.run("--fresh") == 0
    assert ran.cli("compare", ran.output, ran.output.with_name("campaign.2")) == 0
    assert "files that changed: storefront/money.py" in ran.out


def test_what_is_pinned_goes_to_a_cluster(ran):
    sent = {name.rpartition("/")[2] for name in pack(load_campaign(ran.campaign)).files}
    assert sent >= {"tone.py", "money.py", "rules.py", "system.md", "rates.csv"}
    assert "unused.py" not in sent


def test_a_listed_file_that_is_missing_is_bad_input(ran):
    (ran.folder / "rates.csv").unlink()
    assert ran.run() == 2
    assert 'files lists "rates.csv", which matches no file' in ran.err


def test_imports_are_followed_by_name_in_strings_and_along_sys_path(tmp_path, monkeypatch):
    tools = "import shop.tools, vendored, far_away.rules\nSETTINGS = 'site_a.settings'\nFILE = 'config.json'\n"
    names = ["shop/tools.py", "site_a/__init__.py", "site_a/settings.py", "config.py"]
    write(tmp_path / "repo", {"pyproject.toml": "", "backends/shop/tools.py": tools} | dict.fromkeys(names, ""))
    write(tmp_path, {"other/far_away/rules.py": "", "other/far_away/__init__.py": "", "site-packages/vendored.py": ""})
    write(tmp_path, {"repo/far_away.py": ""})  # which has no `rules`
    monkeypatch.syspath_prepend(tmp_path / "other")
    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    found = project_modules([tmp_path / "repo/backends/shop/tools.py"])
    expected = {"tools.py", "far_away/__init__.py", "far_away/rules.py", *names[:3]}
    assert {str(file.relative_to(root)) for root, file in found} == expected


def test_a_module_that_a_command_runs_is_pinned(project):
    write(project.folder, {"bot/__main__.py": "", "bot.ini": ""})
    entry = f'[[models]]\nname = "mine"\ncommand = ["{sys.executable}", "-S", "-m", "bot", "bot.ini"]\n'
    assert project.write(entry + OFFLINE, "repeats = 1", ONE_TASK).run() == 0, project.err
    write(project.folder, {"bot/__main__.py": "print('Changed.')"})
    assert project.run() == 2
    assert "__main__.py changed" in project.err
