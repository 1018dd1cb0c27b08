"""The report as a page with its style and script inside it. The offline one holds its data too, and needs nothing."""

import base64
import gzip
import hashlib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import msgspec

from engine.metrics.figures import ModelReport, Report
from engine.metrics.paired import compare
from engine.records.run import Run
from engine.records.trial import DEFECTS
from engine.report import numbers, scatter, tables
from engine.report.evidence import gather

_SOURCES = Path(__file__).with_name("page")
_SCRIPTS = [_SOURCES / name for name in ("elements.js", "tasks.js", "cards.js")]


class Page(msgspec.Struct, frozen=True):
    """What one kind of page adds to the parts that all share."""

    template: Path  # it extends page.html
    scripts: Sequence[Path]
    styles: Sequence[Path] = ()
    connects_to: str = "'none'"  # as a source of its content security policy


_OFFLINE = Page(_SOURCES / "offline.html", [_SOURCES / "offline.js"])


def render_html(report: Report, runs: Sequence[Run]) -> str:
    evidence = gather(runs)
    exhibits = base64.b64encode(gzip.compress(msgspec.json.encode(evidence.exhibits), 6, mtime=0)).decode()
    return render_page(_OFFLINE, report, runs, evidence=evidence, exhibits=exhibits)


def render_page(page: Page, report: Report, runs: Sequence[Run], **values: object) -> str:
    models = tables.ranked(report)
    style = _joined([_SOURCES / "page.css", *page.styles])
    script = _joined([*_SCRIPTS, *page.scripts])
    return _template(page.template).render(
        values,
        report=report,
        models=models,
        runs=", ".join(dict.fromkeys(run.path.resolve().name for run in runs)),
        scope=tables.scope(report).replace(" x ", " \N{MULTIPLICATION SIGN} "),
        all_n=tables.every_time(models),
        lead=compare(models[1], models[0], report.tasks) if len(models) > 1 else None,  # the best against the next
        dependable_chart=_chart(models, "cost_per_dependable_task", "all_pass_share", "on_dependable_frontier"),
        success_chart=_chart(models, "cost_per_success", "pass_at_1", "on_success_frontier"),
        estimated=any(model.estimated for model in models),
        growing=[model.name for model in models if tables.may_gain_tasks(model)],
        shared=tables.shared(report),
        progress=tables.progress(report),
        endings=tables.endings(report),
        claims=tables.claims(report),
        spend=tables.spend(report),
        grid=_grid(report, models),
        style=style,
        script=script,
        policy=f"default-src 'none'; style-src {_hash(style)}; script-src {_hash(script)}; img-src data:; "
        f"connect-src {page.connects_to}; base-uri 'none'; form-action 'none'",
    )


def _joined(paths: Sequence[Path]) -> str:
    return "\n".join(path.read_text("utf-8") for path in paths)


@cache
def _template(path: Path) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader([path.parent, _SOURCES]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    environment.globals.update(n=numbers, frame=scatter, defects=DEFECTS, signatures=tables.SIGNATURE_NAMES)
    return environment.get_template(path.name)


def _hash(source: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}'"


def _chart(models: list[ModelReport], cost: str, share: str, frontier: str) -> scatter.Chart | None:
    placed = [model for model in models if getattr(model, frontier) is not None]
    return scatter.plot(
        [
            scatter.Point(each.name, getattr(each, cost), getattr(each, share), getattr(each, frontier))
            for each in placed
        ]
    )


def _grid(report: Report, models: list[ModelReport]) -> dict[str, Any]:
    """What the script draws the task map from: for each task, every model's passes, failures and errors."""
    rows = []
    for task, facts in report.tasks.items():
        outcomes = [model.per_task.get(task) for model in models]
        cells = [each and msgspec.structs.astuple(each) for each in outcomes]
        rows.append({"id": task, "domain": facts.domain, "tags": facts.tags, "cells": cells})
    return {
        "models": [{"name": model.name, "repeats": model.repeats, "estimated": model.estimated} for model in models],
        "tasks": rows,
        "signatures": tables.SIGNATURE_NAMES,
        "endings": sorted({ending for model in models for ending in model.endings}),
        "fields": sorted(report.wrong_fields),
    }
