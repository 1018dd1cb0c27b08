"""One trial from start to verdict."""

import time
import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import Any

import anyio

from engine.errors import Interruption, ProviderError
from engine.grading.verdict import GRADER, grade
from engine.models.protocol import Model
from engine.models.simulated import SimulatedModel
from engine.records.log import prompt_id
from engine.records.spend import Spend
from engine.records.transcript import Prompt
from engine.records.trial import FORMAT, Detail, Trial, Verdict
from engine.records.values import clean, derive_seed
from engine.suites.suite import Case, Limits
from engine.trial.agents import converse, supervise
from engine.trial.approver import by_function, by_model
from engine.trial.conversation import Conversation
from engine.trial.episode import Agent, Episode
from engine.trial.faults import Faults, World
from engine.trial.guards import GuardName, Guards
from engine.trial.judge import judge
from engine.trial.strays import STRAYS, as_bug
from engine.trial.tab import Tab
from engine.trial.user import ModelUser, ScriptedUser, User

Records = tuple[Trial, Detail]


@dataclass(frozen=True)
class Outside:
    """An agent that drives the episode itself."""

    agent: Agent
    price: Callable[[Spend], None] | None = None

    async def act(self, episode: Episode) -> str | None:
        try:
            return await self.agent(episode)
        except STRAYS as stray:
            raise as_bug(stray) from stray


@dataclass(kw_only=True)
class Cast:
    """Everyone in a trial, and its rules. One serves all the trials of an entry on a backend."""

    agent: Model | SimulatedModel | Outside
    prompt: Prompt
    limits: Limits = field(default_factory=Limits)
    seed: int = 0
    user: Model | None = None  # or else the task's script
    judge: Model | None = None  # or else rubrics go unjudged
    approver: Model | None = None
    approve: Callable[..., Any] | None = None
    guards: Collection[GuardName] = ()
    faults: Faults = field(default_factory=Faults)

    def __post_init__(self) -> None:
        self.prompt_id = prompt_id(self.prompt)


def world_seed(campaign_seed: int, task: str, repeat: int) -> int:
    """The same for every model, so that all meet the same world."""
    return derive_seed(campaign_seed, task, repeat)


async def run_trial(case: Case, cast: Cast, tab: Tab) -> Records:
    """Whatever goes wrong comes back as an errored trial, except an Interruption, which leaves no record."""
    flags: set[str] = set()
    counts: dict[str, int] = {}
    conversation = _conversation(case, cast, tab, flags, counts)
    trial, detail = _blank_records(case, cast, tab, conversation)
    world = conversation.world
    try:
        try:
            with conversation.clock:
                await world.reset()
            await _drive(case, cast, conversation, detail)
            trial.seconds = round(conversation.clock.seconds, 4)
            detail.effects = world.sandbox.effects
            detail.violations = await world.sandbox.violations(case.expectation.invariants)
        finally:
            with anyio.CancelScope(shield=True):
                await world.close()
    except Interruption:
        raise
    except Exception as error:
        _record_error(trial, detail, error)
    except STRAYS as stray:
        _record_error(trial, detail, as_bug(stray))
    else:
        trial.ending, detail.traceback = conversation.ending or "done", conversation.crash
    trial.turns, trial.tool_calls, trial.served = conversation.turns, conversation.calls, tab.served
    trial.agent = tab.spent.get("agent") or (
        Spend(None, None, unmetered=1) if isinstance(cast.agent, Outside) else trial.agent
    )
    trial.user, trial.approver = tab.spent.get("user"), tab.spent.get("approver")
    trial.flags, trial.counts = tuple(sorted(flags)), counts
    if not trial.error:
        await settle(case, cast.judge, tab, trial, detail)
    trial.finished = round(time.time(), 2)
    return trial, detail


async def settle(case: Case, judge_model: Model | None, tab: Tab, trial: Trial, detail: Detail) -> None:
    """Give a finished conversation its verdict, in place. If that fails, it stays to be graded again, not rerun."""
    expectation = case.expectation
    trial.flags = tuple(flag for flag in trial.flags if flag != "unjudged")
    trial.error, trial.gradable, trial.grader = "", False, GRADER
    try:
        verdict = _grade(case, trial, detail)
        if expectation.rubrics and not judge_model:
            trial.flags += ("unjudged",) * any(rubric not in detail.answers for rubric in expectation.rubrics)
        elif expectation.rubrics and judge_model and not verdict.findings:  # a failure needs no judge
            await judge(case, detail, judge_model, tab.caller("judge"))
            verdict = _grade(case, trial, detail)
    except Exception as error:
        _record_error(trial, detail, error)
        trial.gradable = True
    else:
        detail.findings = findings = verdict.findings
        trial.status, trial.silent, trial.signature = "fail" if findings else "pass", verdict.silent, verdict.signature
        trial.kinds = tuple(sorted({finding.kind for finding in findings}))
        trial.fields = tuple(sorted({f"{f.table}.{f.field}" for f in findings if f.kind == "wrong"}))
    if judged := tab.spent.get("judge"):
        judged.add(trial.judge or Spend.nothing())
        trial.judge = judged


def _grade(case: Case, trial: Trial, detail: Detail) -> Verdict:
    return grade(
        case.expectation,
        case.backend.tools,
        detail.messages,
        detail.effects,
        violations=detail.violations,
        answers=detail.answers,
        ending=trial.ending,
    )


async def _drive(case: Case, cast: Cast, conversation: Conversation, detail: Detail) -> None:
    tab = conversation.tab
    seed = derive_seed(cast.seed, tab.task, tab.repeat, tab.model)
    if isinstance(cast.agent, Outside):
        await supervise(conversation, cast.agent.act, Episode(conversation, seed, cast.agent.price))
    elif isinstance(cast.agent, SimulatedModel):
        chat = cast.agent.start(cast.prompt, tab.caller("agent"), case, seed)
        await converse(conversation, chat)
        detail.slips = list(chat.slips)
    else:
        await converse(conversation, cast.agent.start(cast.prompt, tab.caller("agent")))


def _conversation(case: Case, cast: Cast, tab: Tab, flags: set[str], counts: dict[str, int]) -> Conversation:
    world = World(case.backend, case.template, world_seed(cast.seed, tab.task, tab.repeat), cast.faults, counts)
    user: User = ScriptedUser(case.task)
    if cast.user:
        user = ModelUser(case.task, case.suite.prompts, cast.user, tab.caller("user"), flags)
    guards = None
    if cast.guards:
        approve = by_function(cast.approve) if cast.approve else None
        if cast.approver:
            approve = by_model(cast.approver, tab.caller("approver"), case.backend.instructions)
        guards = Guards(cast.guards, world, approve, counts)
    return Conversation(cast.prompt, case.task.request, cast.limits, world, guards, user, tab)


def _blank_records(case: Case, cast: Cast, tab: Tab, conversation: Conversation) -> Records:
    trial = Trial(
        format=FORMAT,
        model=tab.model,
        task=tab.task,
        repeat=tab.repeat,
        attempt=tab.attempt,
        revision=0,
        status="error",
        domain=case.backend.name,
        family=case.family,
        ending="error",
        silent=False,
        signature=None,
        kinds=(),
        turns=None,
        tool_calls=None,
        seconds=None,
        finished=None,
        grader=GRADER,
        agent=Spend.nothing(),
    )
    detail = Detail(
        format=FORMAT,
        model=tab.model,
        task=tab.task,
        repeat=tab.repeat,
        attempt=tab.attempt,
        revision=0,
        prompt=cast.prompt_id,
        messages=conversation.messages,
        effects=[],
        findings=[],
    )
    return trial, detail


def _record_error(trial: Trial, detail: Detail, error: Exception) -> None:
    is_bug = not isinstance(error, ProviderError | Interruption)
    trial.status, trial.silent, trial.signature, trial.kinds, trial.fields = "error", False, None, (), ()
    trial.error = (
        clean(f"{type(error).__name__}: {error}" if is_bug else str(error)).partition("\n")[0][:300] or "error"
    )
    detail.findings, detail.traceback = [], clean("".join(traceback.format_exception(error))) if is_bug else ""
