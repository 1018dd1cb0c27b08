"""Making a folder a campaign's run."""

from contextlib import suppress
from pathlib import Path

from engine.campaign.campaign import Campaign
from engine.campaign.pins import continued
from engine.campaign.stage import prompt_for
from engine.errors import InputError
from engine.records.log import store_prompt
from engine.records.manifest import Manifest
from engine.records.run import Run, write_manifest


def require_vacant(path: Path) -> None:
    with suppress(OSError):  # taking the lock gives the better message
        if any(not file.name.startswith(".") for file in path.iterdir()):
            raise InputError(f"{path} holds files, but no run. Choose an empty or new output folder.")


def resumed(old: Run, manifest: Manifest) -> Manifest:
    """The manifest to go on with. Only models and tasks that have results are held to their pins."""
    models, tasks = set[str](), set[str]()
    for batch in old.history():
        kept = [trial for trial in batch if trial.conversed]
        models.update(trial.model for trial in kept)
        tasks.update(trial.task for trial in kept)
    return continued(old.manifest, manifest, models, tasks, old.path)


def pin(campaign: Campaign, path: Path, manifest: Manifest) -> Run:
    """Write the manifest and the prompts. The caller holds the run's lock."""
    try:
        write_manifest(path, manifest)
        for backend in {case.backend for case in campaign.cases.values()}:
            for instructions in {entry.instructions for entry in campaign.entries.values()}:
                store_prompt(path, prompt_for(instructions, backend))
    except OSError as error:
        raise InputError(f"{path} can't be written to: {error.strerror}. Put that right, and try again.") from None
    return Run(path)
