"""Making candidates and filtering them, a batch at a time, until enough are kept.

Each batch follows from the results before it. So a resume starts from the top, and finds its paid work stored.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from math import ceil

from engine.suites.protocol import Case
from engine.synthesis.band import DifficultyBand
from engine.synthesis.candidates import Candidate, Maker, Rejected, Source
from engine.synthesis.duplicates import DuplicateFinder
from engine.synthesis.validation import validated

GIVE_UP_AFTER = 12  # rejections in a row from one source
_FIRST_BATCH = 3  # from one source; after that, as many as it has had kept
_LARGEST_BATCH = 500


class Batches:
    def __init__(self, sources: Sequence[Source], diagnostic: Sequence[Case], variants: int) -> None:
        self.kept: list[Candidate] = []
        self.rejected: list[Candidate] = []
        self._sources, self._variants = sources, variants
        self._duplicates = DuplicateFinder(diagnostic)
        self._variants_due: deque[Candidate] = deque()

    async def fill(self, count: int, maker: Maker, band: DifficultyBand, say: Callable[[str], None]) -> None:
        """Returns early if every source is given up on. Raises Stopped."""
        while batch := self._next_batch(min(count - len(self.kept), _LARGEST_BATCH)):
            await self._make(maker, batch)
            for candidate in batch:
                if candidate.case and (original := self._duplicates.admit(candidate.case)):
                    candidate.rejection = Rejected("duplicate", f"it is too like {original}.")
            rejections = await band.rejections([c.case for c in batch if c.case and not c.rejection])
            for candidate in batch:
                candidate.rejection = candidate.rejection or rejections.get(candidate.id)
                self._keep_or_reject(candidate)
            say(f"Kept {len(self.kept):,} of the {count:,} wanted, and rejected {len(self.rejected):,}.")

    def _next_batch(self, room: int) -> list[Candidate]:
        self._variants_due = deque(c for c in self._variants_due if c.source.misses < GIVE_UP_AFTER)
        batch = [self._variants_due.popleft() for _ in range(min(room, len(self._variants_due)))]
        # Each original leaves room for its variants.
        originals = ceil((room - len(batch)) / (1 + self._variants))
        return batch + list(islice(self._originals(), originals))

    def _originals(self) -> Iterator[Candidate]:
        """The sources take turns, the least tried first. One that has had few kept gives few more."""
        live = sorted((s for s in self._sources if s.misses < GIVE_UP_AFTER), key=lambda s: s.originals)
        for turn in range(_LARGEST_BATCH):
            for source in live:
                if turn < max(_FIRST_BATCH, len(source.kept)):
                    source.originals += 1
                    yield Candidate(source, f"{source.prefix}_{source.originals}", source.originals)

    async def _make(self, maker: Maker, batch: Sequence[Candidate]) -> None:
        for _ in range(1 + maker.repairs):
            for candidate in batch:
                candidate.attempts += 1
            await maker.make(batch)
            for candidate in batch:
                try:
                    candidate.case, candidate.rejection = await validated(candidate), None
                except Rejected as rejection:
                    candidate.rejection = rejection.with_traceback(None)
            if not (batch := [candidate for candidate in batch if candidate.rejection]):
                return

    def _keep_or_reject(self, candidate: Candidate) -> None:
        source, case = candidate.source, candidate.case
        if candidate.rejection or not case:
            self.rejected.append(candidate)
            source.misses += 1
            return
        self.kept.append(candidate)
        source.misses = 0
        if not candidate.parent:
            source.kept.append(case)
            self._variants_due += (
                Candidate(source, f"{candidate.name}v{n}", n, parent=case) for n in range(1, self._variants + 1)
            )
