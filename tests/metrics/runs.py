"""Small runs, written as the engine writes them."""

from engine.records.log import Log
from engine.records.manifest import Manifest, ModelPin, TaskPin
from engine.records.run import Run, write_manifest
from engine.records.spend import Charge, Spend
from engine.records.trial import FORMAT, Detail, Trial

STATUS = {"P": "pass", "F": "fail", "E": "error"}


def trial(model="m", task="t", repeat=0, status="pass", **changes):
    failed = status == "fail"
    fields = {
        "format": FORMAT,
        "attempt": 1,
        "revision": 0,
        "domain": "shop",
        "family": task,
        "ending": "error" if status == "error" else "done",
        "silent": failed,
        "signature": "wrong_update" if failed else None,
        "kinds": ("wrong",) if failed else (),
        "turns": 2,
        "tool_calls": 5,
        "seconds": 1.5,
        "finished": 0.0,
        "grader": 1,
        "agent": Spend(0.01, 0.02, calls=1, input=100, output=10),
    }
    return Trial(model=model, task=task, repeat=repeat, status=status, **fields | changes)


def trials(model, outcomes, **changes):
    """`outcomes` maps each task to a letter a repeat: P, F or E."""
    return [
        trial(model, task, repeat, STATUS[letter], **changes)
        for task, letters in outcomes.items()
        for repeat, letter in enumerate(letters)
    ]


def detail(record, **changes):
    key = {name: getattr(record, name) for name in ("format", "model", "task", "repeat", "attempt", "revision")}
    return Detail(**key | {"prompt": "", "messages": [], "effects": [], "findings": []} | changes)


def write_run(path, records, details=detail, **pinned):
    """A run of these records. What isn't pinned is taken from them."""
    inferred = {
        "repeats": max((record.repeat + 1 for record in records), default=1),
        "models": {name: ModelPin(settings={"model": name}) for name in sorted({each.model for each in records})},
        "tasks": {record.task: TaskPin(domain=record.domain, family=record.family) for record in records},
    }
    write_manifest(path, Manifest(format=FORMAT, engine="0", created="2026-01-01T00:00:00Z", **inferred | pinned))
    with Log(path) as log:
        for record in records:
            for role in ("agent", "user", "judge", "approver"):
                if spend := getattr(record, role):
                    log.charge(Charge(record.model, record.task, record.repeat, record.attempt, role, spend))
            log.trial(record, details(record))
    return Run(path)
