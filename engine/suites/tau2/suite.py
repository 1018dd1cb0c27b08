"""From a checkout to a Suite.

Task ids are `tau2/<domain>/<upstream's id>`. The base split holds:

  domain             tasks (train, test)  what is graded
  airline            50 (30, 20)          the database, and what the agent said
  retail             114 (74, 40)         the database; in 40 tasks, the judge's answers too
  telecom            114 (74, 40)         assertions about the phone and the line; in 20, certain calls too
  banking_knowledge  97                   the database in 88, one of them with the judge; certain calls alone in 9

The user answers a fixed greeting, calls its own tools in telecom and banking, and ends the conversation.

Retail's `modify_pending_order_items` gives every item the last one's price, so the same items in another order can
fail.
"""

from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from engine.errors import InputError, suggest
from engine.models.protocol import Meter, Model
from engine.records.values import digest
from engine.suites.protocol import Case, Limits, Suite
from engine.suites.settings import SuiteSettings
from engine.suites.task import Call, Task
from engine.suites.tau2.backend import DomainBackend
from engine.suites.tau2.calculator import MAX_CHARS
from engine.suites.tau2.case import Tau2Case
from engine.suites.tau2.checkout import BANKING, DOMAINS, Checkout
from engine.suites.tau2.prompts import UpstreamPrompts
from engine.suites.tau2.user import MAX_STEPS, SimulatedUser
from engine.suites.users import ScriptedUser, User

# Behind upstream's own limits, which its simulated user keeps.
_LIMITS = Limits(turns=MAX_STEPS // 2, steps=MAX_STEPS // 2, seconds=3600.0)

_RELEASE_DIGEST = "0e99aa4258010328"
_RELEASE_NOTE = "tau2-bench 1.0.1. Its published scores have gpt-4.1-2025-04-14 at temperature 0 as the user and judge."
_CHANGED_NOTE = (
    "WARNING: THIS CHECKOUT'S TASKS, TOOLS OR PROMPTS DIFFER FROM THOSE OF TAU2-BENCH 1.0.1, so these results may not "
    "be that benchmark's. Check out the tag v1.0.1."
)
_STANDING_NOTE = (
    "Unlike tau2-bench's own runner: an agent may end the conversation with <DONE>, and its time is capped; its empty "
    "reply fails the trial, and its unparsable arguments get an error; the judge is asked about one assertion at a "
    f"time; calculate refuses huge powers and over {MAX_CHARS:,} characters; a new bill's id is not random; and a "
    "VPN that one task breaks is sound in the others. A scripted user only reads out its scenario, and calls no tool. "
    "Simulated models can't pass a task in which the user must act or a golden call fails."
)
_BANKING_NOTE = (
    "Banking runs as tau2-bench's bm25 variant, but with statecheck's keyword search. Upstream's default, alltools, "
    "adds embeddings and a shell, so banking's pass rates are not comparable with published ones."
)


class _Tau2Suite(Suite):
    def user(self, case: Case, model: Model | None, meter: Meter, nudges: int) -> User:
        if model is None:
            return ScriptedUser(case.task, nudges)
        chat = model.start(cast(Tau2Case, case).user_prompt, meter)
        return SimulatedUser(chat, cast(UpstreamPrompts, self.prompts).stop_words)


class Benchmark:
    """What all the cases of one checkout share."""

    def __init__(self, path: Path) -> None:
        self.checkout = checkout = Checkout(path)
        prompts = UpstreamPrompts(checkout)
        self.backends = {domain: DomainBackend(domain, checkout, prompts) for domain in DOMAINS}
        data = list(checkout.data_digests.values())
        self.digest = digest(checkout.code_digest, data, checkout.tasks_digest(), prompts.digest, prompts.for_agent(""))
        self.suite = _Tau2Suite(
            files=[checkout.code, checkout.data / "user_simulator", *map(checkout.folder, DOMAINS)],
            prompts=prompts,
            limits=_LIMITS,
            notes=(_RELEASE_NOTE if self.digest == _RELEASE_DIGEST else _CHANGED_NOTE, _STANDING_NOTE),
            greeting=prompts.greeting,
            published=True,
            evaluation_only=True,
        )
        self.training_suite = replace(self.suite, evaluation_only=False)
        self.banking_suite = replace(self.suite, notes=(*self.suite.notes, _BANKING_NOTE))


def load(settings: SuiteSettings, beside: Path, where: str) -> Suite:
    benchmark = Benchmark(settings.folder(beside, where))
    splits = {domain: benchmark.checkout.splits(domain) for domain in DOMAINS}
    if settings.split not in (known := {name for each in splits.values() for name in each}):
        raise InputError(f'{where}: tau2-bench has no split "{settings.split}". {suggest(settings.split, known)}')
    for domain, ids in splits.items():
        for file, task in benchmark.checkout.tasks(domain, ids.get(settings.split, set())):
            split = next((name for name in ("train", "test") if task["id"] in ids.get(name, ())), "")
            benchmark.suite.cases.append(case_of(benchmark, domain, task, split=split, source=str(file)))
    return benchmark.suite


def case_of(
    benchmark: Benchmark, domain: str, written: dict[str, Any], *, split: str = "", source: str = ""
) -> Tau2Case:
    """A case from one task's JSON, as a task file or a result file has it. Only the train split may be trained on."""
    if domain not in DOMAINS:
        raise InputError(f'The tau2-bench domain "{domain}" does not run here. {suggest(domain, DOMAINS)}')
    models = benchmark.checkout.modules["data_model.tasks"]
    task_id = f"tau2/{domain}/{written.get('id')}"
    try:
        task = models.Task.model_validate(written)
    except ValueError as error:
        raise InputError(f"{task_id} is not a valid task: {' '.join(str(error).split()):.300}") from None
    if task.initial_state and task.initial_state.message_history:
        raise InputError(f"{task_id} starts in the middle of a conversation, which is not supported.")
    criteria = task.evaluation_criteria or models.EvaluationCriteria()
    scenario = str(task.user_scenario)
    ours = Task(
        name=task.id,
        request=scenario,  # for a scripted user: a model writes its own
        facts=scenario,
        reference=tuple(Call(action.name, action.arguments) for action in criteria.actions or ()),
        reply=" ".join(["I have dealt with your request.", *(criteria.communicate_info or ())]),
        rubrics=tuple(criteria.nl_assertions or ()) if "NL_ASSERTION" in criteria.reward_basis else (),
        tags=(split,) if split else (),
    )
    suite = benchmark.training_suite if split == "train" else benchmark.suite
    return Tau2Case(
        id=task_id,
        family=task_id,
        task=ours,
        backend=benchmark.backends[domain],
        suite=benchmark.banking_suite if domain == BANKING else suite,
        source=source,
        criteria=criteria,
        initial_state=task.initial_state,
        user_tools=task.user_tools,
    )
