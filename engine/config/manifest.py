"""The pins of a selection of trials."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from engine.config.campaign import Selection
from engine.config.file_pins import FilePinner
from engine.records.manifest import Manifest
from engine.records.trial import FORMAT
from engine.records.values import digest, storable
from engine.sandbox.protocol import parts_of
from engine.usercode import function_digest
from engine.version import VERSION


def manifest_for(selection: Selection, run: Path, source: Path | None = None) -> Manifest:
    """`source` is the campaign file that the run leads back to, if that is another than the selection's own.

    This may load the price library, so it is not for the event loop.
    """
    cases, files = selection.cases.values(), FilePinner(selection.campaign, run)
    return Manifest(
        format=FORMAT,
        engine=VERSION,
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        campaign=Path(os.path.relpath((source or selection.campaign.path).resolve(), run.resolve())).as_posix(),
        repeats=selection.repeats,
        stop_at_first_failure=selection.stop_at_first_failure,
        adaptive=selection.adaptive,
        settings=_shared_settings(selection),
        prices={role: model.price_pin() for role, model in selection.config.models.items()},
        backends={case.backend.name: case.backend.digest for case in cases},
        guidance={case.backend.name: parts.guidance for case in cases if (parts := parts_of(case.backend))},
        backend_files={case.backend.name: files.of_backend(case) for case in cases},
        files=files.of_campaign(),
        models={name: replace(agent.pin(), files=files.of_agent(agent)) for name, agent in selection.agents.items()},
        tasks={case.id: replace(selection.task_pins[case.id], files=files.of_checks(case)) for case in cases},
        notes=list(dict.fromkeys(note for case in cases for note in case.suite.notes)),
    )


def fingerprint(selection: Selection) -> str:
    """Equal in two processes only if they loaded the same tasks and agents."""
    return digest(selection.task_pins, [(agent.behavior(), agent.instructions) for agent in selection.agents.values()])


def _shared_settings(selection: Selection) -> dict[str, Any]:
    config = selection.config
    pins = {
        "seed": config.seed,
        "user": "scripted",
        "judge": "skipped",
        "limits": config.limits,
        "faults": storable(config.faults),
        "grader": 1,  # to rise only if old verdicts can no longer stand beside new ones, as it forces a regrade
    }
    if config.nudges:
        pins["nudges"] = config.nudges
    if config.claims:
        pins["claims"] = True
    if config.approve:
        pins["approver"] = {"code": function_digest(config.approve, f"{selection.campaign.path}: approver")}
    return pins | {role: model.pin() for role, model in config.models.items()}
