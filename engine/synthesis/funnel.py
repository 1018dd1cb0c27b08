"""What became of a round's candidates, what they cover, and what they cost."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec import Struct

from engine.records.run import Run
from engine.synthesis.candidates import Candidate, Filter
from engine.synthesis.cards import Diagnosis

FUNNEL_FORMAT = 1


class Coverage(Struct):
    gaps: int
    made: int
    kept: int


class Funnel(Struct, kw_only=True):
    format: int = FUNNEL_FORMAT
    simulated: list[str]  # the models whose results and costs are simulated
    made: int
    rejected: dict[str, int]
    kept: int
    variants: int  # of those kept
    repaired: int  # of those kept
    scenarios: int  # of those kept: distinct cases of families, or written originals
    families: int
    gaps: int  # in the diagnostic run, on a card or not
    cards: dict[str, Coverage]
    cost_usd: dict[str, float | None]  # by role
    transcripts: int = 0
    left_out: dict[str, int] = {}  # the teacher's passes that are not among the transcripts, by reason
    stopped: str = ""

    def lines(self) -> Iterator[str]:
        yield f"{self.made:>7,}  made"
        yield from (f"{-count:>7,}  {gate}" for gate, count in self.rejected.items() if count)
        yield f"{self.kept:>7,}  kept, of which {self.variants:,} are variants and {self.repaired:,} were repaired"
        yield f"\nScenarios: {self.scenarios:,}. Families: {self.families:,}. Transcripts: {self.transcripts:,}."
        yield from (f"  {count:,} passes are left out, because {reason}." for reason, count in self.left_out.items())
        yield f"Gaps on a card: {sum(card.gaps for card in self.cards.values()):,} of {self.gaps:,}."
        for name, card in self.cards.items():
            yield f"  {name}: gaps {card.gaps:,}, made {card.made:,}, kept {card.kept:,}"
        costs = [f"{role} {'unknown' if usd is None else f'${usd:,.2f}'}" for role, usd in self.cost_usd.items()]
        yield f"Cost: {', '.join(costs) or 'nothing'}."
        if self.simulated:
            yield f"Simulated, in results and cost: {', '.join(self.simulated)}."


def funnel_of(
    diagnosis: Diagnosis, kept: Sequence[Candidate], rejected: Sequence[Candidate], run: Run, *, drawn: bool
) -> Funnel:
    gates = Counter(candidate.rejection.gate for candidate in rejected if candidate.rejection)
    wins, losses = (Counter(candidate.source.card.trait for candidate in group) for group in (kept, rejected))
    variants = sum(candidate.parent is not None for candidate in kept)
    costs: dict[str, float | None] = {}
    for (_, role), total in sorted(run.spend().items()):
        before, usd = costs.get(role, 0.0), total.spend.usd
        costs[role] = None if before is None or usd is None else before + usd
    return Funnel(
        simulated=sorted(name for name, pin in run.manifest.models.items() if pin.simulated),
        made=len(kept) + len(rejected),
        rejected={gate: gates[gate] for gate in get_args(Filter)},
        kept=len(kept),
        variants=variants,
        repaired=sum(candidate.attempts > 1 for candidate in kept),
        scenarios=len({candidate.source for candidate in kept}) if drawn else len(kept) - variants,
        families=len({candidate.source.family for candidate in kept}),
        gaps=diagnosis.gaps,
        cards={
            str(card.trait): Coverage(card.gaps, wins[card.trait] + losses[card.trait], wins[card.trait])
            for card in diagnosis.cards
        },
        cost_usd=costs,
    )
