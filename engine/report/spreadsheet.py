"""The report as CSV: a row for each model, and for each of its domains and tags."""

import csv
import io
from collections.abc import Iterator
from typing import Any

import msgspec

from engine.metrics.failures import SIGNATURES
from engine.metrics.figures import Figures, ModelReport, Report, Usage
from engine.records.trial import DEFECTS
from engine.terminal import printable

_CURVES = ("pass_at_k", "pass_hat_k", "pass_hat_k_plugin")


def render_csv(report: Report) -> str:
    rows = [row for model in report.models for row in _rows(model)]
    columns = list(dict.fromkeys(["model", *(column for row in rows for column in row)]))
    sheet = io.StringIO()
    writer = csv.writer(sheet)
    writer.writerow(columns)
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return sheet.getvalue()


def _rows(model: ModelReport) -> Iterator[dict[str, Any]]:
    who = {"model": model.name, "simulated": model.simulated}
    apart = {f"{role}_cost_usd": usd for role, usd in model.other_cost_usd.items()}
    apart["uncounted_cost_usd"] = model.uncounted_cost_usd
    if model.claims:
        apart |= {f"claims_{name}": share for name, share in msgspec.structs.asdict(model.claims).items()}
    yield who | {"scope": "all", "slice": ""} | _flat(model) | apart
    for scope, parts in (("domain", model.by_domain), ("tag", model.by_tag)):
        for name, figures in parts.items():
            yield who | {"scope": scope, "slice": name} | _flat(figures)


def _flat(figures: Figures) -> dict[str, Any]:
    row: dict[str, Any] = {}
    for name in Figures.__struct_fields__:
        value = getattr(figures, name)
        if name.endswith("_interval"):
            row[name.replace("interval", "low")], row[name.replace("interval", "high")] = value or (None, None)
        elif name in _CURVES:
            row[name.replace("_k", "_n")] = value.get(str(figures.repeats))
        elif isinstance(value, Usage):
            row |= {f"mean_{key}": mean for key, mean in msgspec.structs.asdict(value).items()}
        elif name not in ("name", "anatomy"):
            row[name] = value
    for prefix, keys, shares in (
        ("defect", DEFECTS, figures.anatomy.defects),
        ("silent_defect", DEFECTS, figures.anatomy.silent_defects),
        ("signature", SIGNATURES, figures.anatomy.signatures),
    ):
        row |= {f"{prefix}_{key}": shares[key] if shares else None for key in keys}
    return row


def _inert(value: Any) -> Any:
    """A spreadsheet runs a cell that starts like a formula, unless an apostrophe marks it as text."""
    if not isinstance(value, str):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text
