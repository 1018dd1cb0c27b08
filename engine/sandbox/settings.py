"""backend.toml."""

from datetime import UTC, datetime
from typing import Annotated

from msgspec import Meta, Struct, field

from engine.files.cells import SeedOptions
from engine.grading.expectation import Invariant


class BackendSettings(Struct, kw_only=True, forbid_unknown_fields=True):
    now: datetime = datetime(2026, 1, 1, 9, tzinfo=UTC)
    ignore: list[str] = []
    invariants: list[Invariant] = []
    ids: dict[str, str] = {}  # table to the prefix of its generated keys
    foreign_keys: bool = True
    seed: SeedOptions = field(default_factory=SeedOptions)
    max_open: Annotated[int, Meta(ge=1)] | None = None

    def __post_init__(self) -> None:
        self.now = self.now.astimezone(UTC) if self.now.tzinfo else self.now.replace(tzinfo=UTC)
