"""What a run is of: its models, tasks and settings, pinned so that unlike results are never mixed."""

from typing import Any

from msgspec import Struct

MAX_REPEATS = 10_000
FIRST_REPEATS = 4
"""Every task gets these before any gets more. Under `adaptive`, it gets more only while all have passed."""
MIXED_GRADERS_NOTE = "Some verdicts are from an earlier release's checks. `statecheck regrade` brings them up to date."
SERVED_NOTE = "Served: the clients chose the tasks, and repeats is the most episodes that any task has had."

FilePins = dict[str, str]
"""A hash for each file's name. Two are compared on the names that both have, so a run that lacks them still resumes."""


class ModelPin(Struct, kw_only=True):
    settings: dict[str, Any] = {}  # all that shapes its behaviour, by campaign key; files and code appear as hashes
    files: FilePins = {}  # its code, what that imports, and what its entry lists
    simulated: bool = False
    guards: list[str] = []  # two entries with equal settings differ only by these: the arms of an experiment
    price: dict[str, Any] | None = None  # USD per million tokens, and their source
    active: bool = True  # False once the campaign no longer names it: its records stay, outside the report


class TaskPin(Struct, kw_only=True):
    domain: str
    family: str
    tags: list[str] = []
    world: str = ""  # hash of what the agent and the user meet: backend, prompts, rows, request and facts
    scenario: str = ""  # the same without the policy, documents and tool descriptions; empty where that is unknown
    checks: str = ""  # hash of what grades it
    files: FilePins = {}  # its Python checks, and what they import
    irreversible: bool | None = None  # its reference solution calls an irreversible tool
    evaluation_only: bool = False  # its suite may not be trained on
    idle_passes: bool = False  # it is known that an agent passes it by doing nothing
    active: bool = True


class Manifest(Struct, kw_only=True):
    """The planned trials are every active model, times every active task, times `repeats`."""

    format: int
    engine: str  # the version of statecheck that last wrote it
    created: str  # ISO 8601, in UTC
    source: str = "statecheck"  # or the harness it was imported from
    campaign: str = ""  # the campaign file, relative to the run
    repeats: int
    stop_at_first_failure: bool = False
    adaptive: bool = False
    skipped_repeats: bool = False  # before it was resumed, one of those two was set
    served: bool = False  # clients chose its tasks
    settings: dict[str, Any] = {}  # shared by all trials: seed, user, judge, limits and faults
    prices: dict[str, Any] = {}  # of the models in other roles, by role
    backends: dict[str, str] = {}  # hash of each domain's data, tools and policy
    guidance: dict[str, dict[str, str]] = {}  # hashes of each domain's policy, documents and tool descriptions
    backend_files: dict[str, FilePins] = {}  # each domain's code, and what that imports
    files: FilePins = {}  # those that the campaign lists
    pinned_late: list[str] = []  # the files that were first pinned after trials that may have used them
    models: dict[str, ModelPin]
    tasks: dict[str, TaskPin]
    notes: list[str] = []  # what every report must say, such as a suite's deviations from its published set-up

    @property
    def may_lack_repeats(self) -> bool:
        """Whether a task may have had its first repeats, and not the rest, because of how its trials went."""
        adaptive = self.adaptive and self.repeats > FIRST_REPEATS
        return (adaptive or self.skipped_repeats) and not self.stop_at_first_failure
