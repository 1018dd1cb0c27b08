import json


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def suite_tasks(folder):
    """Each task of a written suite, by id."""
    return {
        f"{path.parent.name}/{path.stem}/{task['name']}": task
        for path in folder.glob("tasks/*/*.json")
        for task in json.loads(path.read_text())["tasks"]
    }


def funnel(folder):
    return json.loads((folder / "funnel.json").read_text())


def journal(folder):
    return [line for path in sorted(folder.glob("run/spend/*.jsonl")) for line in read_lines(path)]
