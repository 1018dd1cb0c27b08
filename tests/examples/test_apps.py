"""The example apps, each in a process of its own, since Django can be set up only once."""

import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
AGENT = """
import anyio
{imports}

async def agent(episode):
    await episode.call_tool({look})
    await anyio.sleep(0.05)  # so that all the trials are open at once
    for call in {calls}:
        await episode.call_tool(*call)
    await episode.say("Done. <DONE>")
"""
IMPORTS = {
    "sqlalchemy": "from store import service",
    "django": "from clinic.booking import models",
}
APPS = {
    "sqlalchemy": (
        "store",
        "'find_orders', {'email': 'ann@mail.test'}",
        "[('cancel_order', {{'order_id': 7}}), ('cancel_order', {{'order_id': 1}}), "
        "('refund', {{'order_id': 1, 'cents': {}}})]",
        (4200, 420),
        ("refunds.cents",),
    ),
    "django": (
        "clinic",
        "'free_slots', {'day': '2026-01-01'}",
        "[('book', {{'slot_id': 7, 'patient': ''}}), ('book', {{'slot_id': 2, 'patient': {!r}}})]",
        ("Ann Lee", "Anne Lee"),
        ("booking_appointment.patient",),
    ),
}


@pytest.mark.parametrize("name", APPS)
def test_an_unchanged_app_passes_when_right_and_is_caught_when_wrong(project, name):
    package, look, calls, values, wrong_fields = APPS[name]
    shutil.rmtree(project.folder)
    shutil.copytree(EXAMPLES / name, project.folder, ignore=shutil.ignore_patterns("runs"))
    models = ""
    for model, value in zip(("right", "wrong"), values, strict=True):
        (project.folder / f"{model}.py").write_text(
            AGENT.format(imports=IMPORTS[name], look=look, calls=calls.format(value))
        )
        models += f'[[models]]\nname = "{model}"\nagent = "{model}.py:agent"\n'
    project.write(f"{models}[user]\nscripted = true\n", top="repeats = 20\nworkers = 1\nconcurrency = 40")
    process = project.start()
    assert process.wait() == 0, process.communicate()[1]

    assert len(project.trials()) == 40
    verdicts = {(trial.model, trial.status, trial.fields) for trial in project.trials()}
    assert verdicts == {("right", "pass", ()), ("wrong", "fail", wrong_fields)}
    assert not [path for path in project.folder.rglob("*") if path.suffix in (".db", ".sqlite3")]
    assert not [path for path in (project.folder / package).rglob("*.py") if "from engine" in path.read_text()]
    backend = project.folder / "backends" / package
    glue = (backend / "tools.py").read_text() + (backend / "backend.toml").read_text()
    assert len(list(filter(None, glue.splitlines()))) <= 10
