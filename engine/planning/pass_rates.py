"""How pass rates vary over tasks, and so how many repeats are run where a failure ends them."""

from dataclasses import dataclass

import numpy as np

from engine.planning.samples import Array, Sample

# Until trials show otherwise. These are near the middle of ThinkingBox-Bench's published results.
TYPICAL_PASS_RATE = 0.6
_TYPICAL_TRIAL_VARIANCE = 0.12
_PRIOR_TASKS = 2  # how many tasks those count as
_CONCENTRATIONS = 0.02, 50.0  # from tasks that always pass or always fail, to tasks that are all alike


@dataclass(frozen=True)
class PassRates:
    """A beta distribution of the tasks' pass rates."""

    mean: float
    trial_variance: float  # of one trial's outcome about its own task's rate, on average

    @classmethod
    def fit(cls, sample: Sample, kept: Array) -> "PassRates":
        """To the early repeats of the tasks where `kept` is 1."""
        trials, passes = sample.early_trials * kept, sample.early_passes
        once, twice = trials >= 1, trials >= 2
        rates = passes[once] / trials[once]
        variances = (passes * (trials - passes))[twice] / (trials * (trials - 1))[twice]
        return cls(_mean_with(TYPICAL_PASS_RATE, rates), _mean_with(_TYPICAL_TRIAL_VARIANCE, variances))

    def trials_left(self, sample: Sample, repeats: int, certain: int) -> Array:
        """For each task, on average, if it gets `certain` repeats and then more only while all have passed."""
        certain, done = min(certain, repeats), sample.trials.astype(int)
        streak = self._streak_chances(repeats)
        later = np.append(np.cumsum(streak[-2::-1])[::-1], 0.0)  # the sum of those from k passes to the last repeat
        further = later[np.maximum(done, certain)] / streak[done]
        left: Array = np.maximum(certain - done, 0) + np.where(sample.passes == done, further, 0.0)
        return left

    def _streak_chances(self, repeats: int) -> Array:
        """The chance that a task's first k repeats all pass, for each k up to `repeats`."""
        task_variance = max(self.mean * (1 - self.mean) - self.trial_variance, 1e-9)
        concentration = np.clip(self.trial_variance / task_variance, *_CONCENTRATIONS)
        passes = np.arange(repeats)
        return np.cumprod([1.0, *(self.mean * concentration + passes) / (concentration + passes)])


def _mean_with(prior: float, values: Array) -> float:
    return float(values.sum() + _PRIOR_TASKS * prior) / (len(values) + _PRIOR_TASKS)
