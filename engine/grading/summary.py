"""One mistake made on thousands of rows is told as a few rows and a count."""

from collections import Counter
from collections.abc import Sequence

from engine.records.trial import Finding

MAX_ALIKE = 10


def summarised(findings: Sequence[Finding]) -> list[Finding]:
    """Every kind, table, field and check that is found keeps a finding, so no verdict or count by them changes."""
    seen: Counter[tuple[str, ...]] = Counter()
    totals = Counter(map(_likeness, findings))
    kept = []
    for finding in findings:
        likeness = _likeness(finding)
        seen[likeness] += 1
        if not finding.table or seen[likeness] < MAX_ALIKE or totals[likeness] == MAX_ALIKE:
            kept.append(finding)
        elif seen[likeness] == MAX_ALIKE:
            text = f"has {totals[likeness] - MAX_ALIKE + 1:,} more rows like these"
            kept.append(Finding(finding.kind, text, finding.table, field=finding.field, check=finding.check))
    return kept


def _likeness(finding: Finding) -> tuple[str, ...]:
    return finding.kind, finding.table, finding.field, finding.check
