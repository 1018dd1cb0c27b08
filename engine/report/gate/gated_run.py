"""What a gate needs to know of a run."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice

from engine.metrics.counts import read_statuses
from engine.metrics.summary import summarize
from engine.records.run import Run
from engine.records.trial import Trial
from engine.report.trial_text import verdict_text

_TRIALS_A_TASK = 3
_TRIALS_A_CHECK = 12


class GatedRun:
    """Reads every record, full ones included, so that all damage is known afterwards."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.report = summarize([run], intervals=False)
        self.statuses = read_statuses(run)
        self.unjudged: set[tuple[str, str]] = set()  # each model and task with a trial whose rubrics went unjudged
        self.crashes: dict[str, Counter[str]] = defaultdict(Counter)  # by model and task
        self._failures: dict[tuple[str, str], list[Trial]] = defaultdict(list)
        # When its oldest counted trial finished. Regrading or resuming a run doesn't make it any younger.
        self.started: datetime | None = None
        for trial in run.trials():
            self._add(trial)

    def _add(self, trial: Trial) -> None:
        if trial.finished is not None:
            finished = datetime.fromtimestamp(trial.finished, UTC)
            self.started = min(self.started or finished, finished)
        if "unjudged" in trial.flags:
            self.unjudged.add((trial.model, trial.task))
        if trial.crashed:
            self.crashes[trial.model][trial.task] += 1
        if self.run.is_whole(trial) and (trial.status != "pass" or trial.crashed):
            kept = self._failures[trial.model, trial.task]
            kept[:] = sorted([*kept, trial], key=lambda each: each.repeat)[:_TRIALS_A_TASK]

    def evidence(self, model: str, tasks: Iterable[str]) -> str:
        """The first few trials that crashed or did not pass, each with its findings."""
        trials = (trial for task in tasks for trial in self._failures.get((model, task), ()))
        simulated = self.run.manifest.models[model].simulated
        return "\n".join(
            verdict_text(trial, self.run.detail(trial), simulated=simulated)
            for trial in islice(trials, _TRIALS_A_CHECK)
        )
