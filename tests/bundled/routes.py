"""Routes through a bundled task. A step is a call, a message, or a function from the last result to a message."""

from collections import Counter
from functools import cache

from engine import Call
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.models.protocol import Reply
from engine.running.runner import Runner
from engine.trial.config import TrialConfig
from tests.trial.playing import Canned, CannedAgent, Providers

SETTINGS, CONTEXT = AgentSettings(name="model"), AgentContext("test")
QUESTION = "Before I go on, is there anything that I should know?"
TEXT_ARGUMENTS = ("summary", "note", "description")


class Stepping(Canned):
    async def reply(self, news):
        step = self.replies.pop(0)
        if isinstance(step, Call):
            return Reply("", (step.as_written(),))
        return Reply(step(news[-1].text) if callable(step) else step)


@cache
def runner(judge=None, **config):
    """Trials share it, since a new one hashes each backend's prompt again."""
    return Runner(TrialConfig(models={"judge": judge} if judge else {}, **config), Providers(), lambda charge: None)


async def follow(case, steps, reply=None, **config):
    """The trial and its detail, for an agent that takes these steps and then ends with the reply."""
    ending = reply if callable(reply) else f"{reply or case.task.reply} <DONE>"
    return await runner(**config).run(CannedAgent(SETTINGS, CONTEXT, Stepping(*steps, ending)), case, 0)


def is_write(case, call):
    return case.backend.tools[call.tool].writes and not call.fails


def asking_first(case, calls=None):
    """The reference calls, with a question before the first write if the user has an answer to give."""
    steps = list(calls or case.task.reference)
    if case.task.script:
        steps.insert(next(n for n, call in enumerate(steps) if is_write(case, call)), QUESTION)
    return steps


def with_arguments(call, **arguments):
    return Call(call.tool, call.arguments | arguments, call.fails)


def required_texts(case, call):
    """The names of the free-text arguments that the tool demands."""
    required = case.backend.tools[call.tool].parameters.get("required", ())
    return [name for name in TEXT_ARGUMENTS if name in required]


def failed_checks(detail):
    return {finding.check for finding in detail.findings}


def by_domain(cases):
    return dict(Counter(case.backend.name for case in cases))
