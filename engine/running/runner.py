"""One trial from start to verdict. Every command that runs or grades a trial calls this."""

import time
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager

from msgspec.structs import replace

from engine.agents.protocol import Agent
from engine.checks.claims import ClaimsCheck
from engine.checks.custom import CheckError
from engine.checks.grade import grade, inspect
from engine.errors import Interruption
from engine.models.providers import Providers
from engine.records.log import prompt_id
from engine.records.spend import Spend
from engine.records.transcript import Prompt
from engine.records.trial import Detail, Trial
from engine.suites.protocol import Case
from engine.trial.approver import by_function, by_model
from engine.trial.config import TrialConfig
from engine.trial.conversation import Conversation
from engine.trial.environment import Environment
from engine.trial.guards import Guards
from engine.trial.judge import ModelJudge
from engine.trial.meter import Journal, TrialMeter
from engine.trial.records import (
    UNINSPECTED,
    Records,
    evidence_of,
    next_revision,
    record_error,
    record_evidence,
    record_verdict,
    records_of,
)
from engine.trial.replay import EffectsDiffer, ReplayError, replay
from engine.trial.replies import TrialReplies
from engine.trial.strays import STRAYS, as_error
from engine.trial.supervisor import Supervisor


class Runner:
    """Each charge goes to the journal as its call returns. Storing the records is up to the caller."""

    def __init__(self, config: TrialConfig, providers: Providers, journal: Journal) -> None:
        self.config, self.providers, self.journal = config, providers, journal
        self._models = {role: providers.model(model) for role, model in config.models.items()}
        self._prompts: dict[object, tuple[Prompt, str]] = {}

    async def run(
        self, agent: Agent, case: Case, repeat: int, attempt: int = 1, replies: TrialReplies | None = None
    ) -> Records:
        """Whatever goes wrong comes back as an errored trial, except an Interruption, which leaves no record."""
        prompt, name = self._prompt(agent, case)
        meter = TrialMeter(agent.name, case.id, repeat, attempt, self.journal)
        meter.replies = replies
        conversation = self._conversation(agent, case, prompt, meter)
        try:
            with Supervisor(conversation):
                trial, detail = await _in_sandbox(agent, conversation, name)
        except Interruption:
            raise
        except (Exception, *STRAYS) as caught:
            error = as_error(caught)
            trial, detail = records_of(conversation, name)
            trial.ending, trial.seconds = "error", None
            record_error(trial, detail, error, secrets=agent.secrets())
        if not trial.error:
            await self._grade(case, trial, detail, meter)
        if not (agent.metered or "agent" in meter.spent):
            trial.agent = Spend(None, None, unmetered=1)
        trial.finished = round(time.time(), 2)
        return trial, detail

    async def regrade(self, case: Case, trial: Trial, detail: Detail, replies: TrialReplies | None = None) -> Records:
        """The next revision of a stored trial. The judge may be asked, and the agent never is."""
        trial, detail = next_revision(trial, detail)
        try:
            if UNINSPECTED in trial.flags:
                detail = await replay(case, detail, self.config.world_seed(trial.task, trial.repeat))
        except ReplayError as error:
            record_error(trial, detail, error, gradable=not isinstance(error, EffectsDiffer))
        else:
            meter = TrialMeter(trial.model, trial.task, trial.repeat, trial.attempt, self.journal)
            meter.replies = replies
            await self._grade(case, trial, detail, meter)
        return trial, detail

    async def _grade(self, case: Case, trial: Trial, detail: Detail, meter: TrialMeter) -> None:
        """Give a finished conversation its verdict. If that fails, it stays to be graded again, and not rerun."""
        model, claims = self._models.get("judge"), self.config.claims
        evidence = evidence_of(case, trial, detail, ModelJudge(model, meter.role("judge"), case) if model else None)
        try:
            checks = (*case.checks, ClaimsCheck()) if claims else case.checks
            record_verdict(trial, detail, await grade(checks, case.backend.tools, evidence))
        except Exception as error:
            record_error(trial, detail, error, gradable=True)
        record_evidence(trial, detail, evidence, claims=claims)
        if judged := meter.spent.get("judge"):
            judged.add(trial.judge or Spend.nothing())
            trial.judge, detail.judge = judged, self.config.judge_id

    def _conversation(self, agent: Agent, case: Case, prompt: Prompt, meter: TrialMeter) -> Conversation:
        config = self.config
        environment = Environment(case.backend, case.template, config.world_seed(case.id, meter.repeat), config.faults)
        approve = by_function(config.approve) if config.approve else None
        if approver := self._models.get("approver"):
            approve = by_model(approver, meter.role("approver"), case.backend.instructions)
        return Conversation(
            case=case,
            prompt=prompt,
            limits=replace(case.suite.limits, **config.limits),
            environment=environment,
            guards=Guards(agent.settings.guards, environment, approve),
            user=case.suite.user(case, self._models.get("user"), meter.role("user"), config.nudges),
            meter=meter,
            seed=config.agent_seed(agent.name, case.id, meter.repeat),
        )

    def _prompt(self, agent: Agent, case: Case) -> tuple[Prompt, str]:
        """With its id. Trials that share a prompt share its encodings."""
        key = agent.instructions, case.backend, case.suite
        if key not in self._prompts:
            prompt = case.prompt(agent.instructions)
            self._prompts[key] = prompt, prompt_id(prompt)
        return self._prompts[key]


async def _in_sandbox(agent: Agent, conversation: Conversation, prompt_name: str) -> Records:
    """From opening the sandbox to closing it."""
    case, environment = conversation.case, conversation.environment
    try:
        await conversation.start()
        await agent.act(conversation)
        trial, detail = records_of(conversation, prompt_name)
        detail.effects = environment.sandbox.effects
        try:
            detail.violations = await inspect(
                case.checks, case.backend, environment.sandbox, detail.messages, detail.history
            )
        except CheckError as error:
            record_error(trial, detail, error, gradable=True)
            trial.flags += (UNINSPECTED,)
        return trial, detail
    finally:
        await environment.close()


@asynccontextmanager
async def open_runner(
    config: TrialConfig,
    journal: Journal,
    agents: Collection[Agent] = (),
    cases: Collection[Case] = (),
    share: float = 1.0,
) -> AsyncIterator[Runner]:
    """A runner with this process's connections, and its `share` of each quota. The agents are started with it."""
    async with Providers(share) as providers, AsyncExitStack() as stack:
        for agent in agents:
            await stack.enter_async_context(agent.started(providers, cases))
        yield Runner(config, providers, journal)
