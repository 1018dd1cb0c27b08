import pytest

import engine
from engine.serve.local import close_servers
from tests.project import OFFLINE, simulated
from tests.tau2.reference import checkout


def test_only_the_train_split_may_be_opened_or_exported(project, cases):
    train, test, banking = (
        next(case.id for case in cases.values() if case.task.tags == tags) for tags in (("train",), ("test",), ())
    )
    suite = f'[[suites]]\nkind = "tau2"\npath = "{checkout()}"\ninclude = '
    export = "--format", "sft", "--include-simulated", "--output", project.folder / "sft.jsonl"
    for name, tasks, status in ("train", [train], 0), ("all", [train, test, banking], 2):
        project.write(simulated() + OFFLINE, "repeats = 1\nworkers = 1", f"{suite}{tasks}\n")
        assert project.run("--output", project.folder / name) == 0
        assert project.cli("export", project.folder / name, *export) == status
    assert "evaluation only" in project.err
    try:
        project.write(simulated(), suite=f"{suite}{tasks}\n")
        with pytest.warns(match=r"has no \[user\]"), engine.open(project.campaign, train) as episode:
            assert episode.finish() is not None
        for task in test, banking:
            with pytest.raises(engine.InputError, match="evaluation only"), engine.open(project.campaign, task):
                pass
    finally:
        close_servers()
