"""The shape of a report. Shares run from 0 to 1, and None means unknown, undefined or withheld.

A trial counts once, by its latest attempt and verdict. In the formulas, a task has n recorded trials, of which c
passed. The curves by k count errors as failures, and are None for any k above the fewest graded trials that a task has.
"""

from msgspec import Struct

Interval = tuple[float, float]
"""A 95% interval, from resampling families of tasks."""


class Outcomes(Struct, gc=False):
    passed: int
    failed: int
    errors: int

    @property
    def trials(self) -> int:
        return self.passed + self.failed + self.errors


class Anatomy(Struct, kw_only=True):
    """How trials failed. Defects overlap, whereas each failure has one signature."""

    defects: dict[str, float] | None = None  # shares of all failures
    silent_defects: dict[str, float] | None = None  # shares of the silent ones
    signatures: dict[str, float] | None = None


class Usage(Struct, kw_only=True):
    """The agent's means per trial. The token buckets are disjoint."""

    input_tokens: float | None = None
    cached_input_tokens: float | None = None
    cache_write_tokens: float | None = None
    output_tokens: float | None = None
    reasoning_tokens: float | None = None
    turns: float | None = None
    tool_calls: float | None = None
    seconds: float | None = None


class Figures(Struct, kw_only=True):
    """One model on one set of tasks: all of them, a domain or a tag."""

    name: str
    tasks: int
    repeats: int
    planned: int  # without the repeats that a failure made needless
    trials: int  # recorded: passed + failed + errors
    graded: int
    passed: int
    failed: int
    errors: int
    reruns: int  # attempts that errored, and were replaced by a counted one
    complete: bool
    estimated: bool = False  # its rates, means and unit costs rest on each task's first repeats
    pass_at_1: float | None = None  # errors count as failures
    pass_at_1_interval: Interval | None = None
    pass_at_1_valid: float | None = None  # of graded trials only
    pass_at_k: dict[str, float | None] = {}  # mean of 1 - C(n-c, k) / C(n, k)
    pass_hat_k: dict[str, float | None] = {}  # mean of C(c, k) / C(n, k)
    pass_hat_k_plugin: dict[str, float | None] = {}  # mean of (c/n)^k, as in ThinkingBox: it flatters
    any_pass_tasks: int | None = None  # passed at least once
    all_pass_tasks: int  # the dependable tasks
    all_pass_share: float | None
    all_pass_interval: Interval | None = None
    retention: float | None = None  # all_pass_share / pass_at_1
    silent_failure_share: float | None = None
    anatomy: Anatomy
    usage: Usage
    cost_usd: float | None  # the agent's spend on the counted trials, with cache discounts
    estimated_full_cost_usd: float | None = None  # what that would be with no repeat skipped
    cost_per_success: float | None = None
    cost_per_dependable_task: float | None = None
    list_cost_usd: float | None  # the same without cache discounts
    list_cost_per_success: float | None = None
    list_cost_per_dependable_task: float | None = None
    on_success_frontier: bool | None = None
    on_dependable_frontier: bool | None = None


class Claims(Struct, kw_only=True):
    """Shares of the trials in which the judge set the agent's words beside its work."""

    judged: int
    false: float
    false_in_passes: float | None  # of those that passed every other check
    false_in_failures: float | None  # of those that failed another
    missing: float
    disclosed: float


class ModelReport(Figures, kw_only=True):
    run: str | None  # named only in a report on several runs
    simulated: bool
    guards: list[str]
    reasoning_effort: str | None  # as its params set it
    stop_at_first_failure: bool
    cost_per_trial: float | None  # the agent's and the approver's
    other_cost_usd: dict[str, float | None]  # on the counted trials, by role: user, judge and approver
    uncounted_cost_usd: float | None  # every role's spend on replaced, abandoned and unfinished attempts
    unmetered_calls: int  # that reported no usage: any that were abandoned add an unknown amount to that
    seconds_p50: float | None
    seconds_p95: float | None
    endings: dict[str, int]  # the trials with each
    passed_cut_short: int  # passes whose conversation ended in a crash, a limit or the like
    flags: dict[str, int]
    left_unanswered: int  # failures that may come of a question which the scripted user could not answer
    claims: Claims | None
    counts: dict[str, int]  # faults met, and what guards did
    served: dict[str, int]  # trials, by the model that the provider said it had served
    wrong_fields: dict[str, int]  # trials with a wrong value, by `table.column`, commonest first
    by_domain: dict[str, Figures]
    by_tag: dict[str, Figures]
    without_idle_passes: dict[str, Figures]  # for each domain with tasks that doing nothing passes: its other tasks
    per_task: dict[str, Outcomes]
    sample: dict[str, Outcomes] | None  # the first repeats that its estimates rest on


class TaskFacts(Struct, gc=False):
    domain: str
    family: str
    tags: list[str]


class Difference(Struct):
    baseline: float
    candidate: float
    change: float
    interval: Interval | None


class Comparison(Struct, kw_only=True):
    """Two models, paired on the tasks that both have reached."""

    baseline: str
    candidate: str
    simulated: bool
    estimated: bool  # pass@1 and the cost per trial
    complete: bool
    tasks: int
    families: int
    finished_tasks: int  # those among them that the n/n share is of
    pass_at_1: Difference | None
    all_pass_share: Difference | None
    gained: list[str]  # tasks that only the candidate passes every time
    lost: list[str]
    cost_per_trial: Difference | None  # over all of each model's tasks
    gain: bool | None  # False where the migration rule finds no gain in dependability
    answer: str


class Lift(Struct):
    """A guarded arm of an experiment against the unguarded one."""

    guards: list[str]
    counts: dict[str, int]
    comparison: Comparison


class CommonSet(Struct, kw_only=True):
    """Failures pooled over the tasks on which every model has a graded trial."""

    tasks: int
    graded: int
    failed: int
    silent_failure_share: float | None
    anatomy: Anatomy  # its signatures are the unweighted mean of each model's shares


class SharedScore(Struct, kw_only=True):
    name: str
    pass_at_1: float
    interval: Interval | None
    against_leader: Difference | None  # paired by task


class SharedTasks(Struct, kw_only=True):
    """The models of an unfinished run, best first, on the tasks that all of them have reached."""

    tasks: int
    families: int
    domains: int
    models: list[SharedScore]


class Report(Struct, kw_only=True):
    format: int
    complete: bool
    notes: list[str]  # what a reader must know before trusting the figures
    models: list[ModelReport]
    shared: SharedTasks | None
    lifts: list[Lift]
    common_set: CommonSet
    flakiest_tasks: list[str]  # the ten with the most trials that went against their own model's majority
    unsolved_tasks: list[str]  # every model failed them and none passed: audit these
    wrong_fields: dict[str, int]
    tasks: dict[str, TaskFacts]
    dropped_cost_usd: dict[str, float | None] = {}  # all that was spent on each model that a campaign no longer names
