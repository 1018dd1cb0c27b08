import pytest

from engine.cli import main
from engine.version import VERSION

TOOLS = "backends/shop/tools.py"


@pytest.mark.parametrize(
    ("word", "advice"),
    [("run", "statecheck CAMPAIGN.toml"), ("resume", "run it again"), ("help", "--help"), ("reprot", '"report"')],
)
def test_a_guessed_command_leads_to_the_real_one(project, word, advice):
    assert project.cli(word, project.campaign) == 2
    assert advice in project.err


def test_the_version_is_printed(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert capsys.readouterr().out == f"statecheck {VERSION}\n"


@pytest.mark.parametrize(("module", "advice"), [("statecheck", "from engine import"), ("rules", "from .rules import")])
def test_a_wrong_import_is_given_the_right_one(project, module, advice):
    (project.folder / TOOLS).with_name("rules.py").write_text("")
    project.edit(TOOLS, "from engine import", f"from {module} import")
    assert project.cli("validate", project.campaign) == 2
    assert advice in project.err


def test_a_table_named_task_is_pointed_to_tasks(project):
    (project.folder / "tasks/shop/late.toml").write_text('[[task]]\nname = "a"\nrequest = "Help."')
    assert project.cli("validate", project.campaign) == 2
    assert 'Did you mean "tasks"?' in project.err


def test_a_folder_of_runs_is_pointed_to_one_of_them(project):
    project.run()
    assert project.cli("report", project.output.parent) == 2
    assert f"such as {project.output}." in project.err


def test_tools_are_listed_before_any_task_is_written(project):
    assert project.cli("tasks", project.campaign, "--tools") == 0
    listing = project.out
    for path in (project.folder / "tasks" / "shop").glob("*.*"):
        path.unlink()
    assert project.cli("tasks", project.campaign) == 2
    assert project.cli("tasks", project.campaign, "--tools") == 0
    assert project.out == listing
