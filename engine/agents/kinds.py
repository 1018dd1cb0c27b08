"""From one of a campaign's [[models]] to an agent of the kind that it names."""

from engine.agents.command import CommandAgent
from engine.agents.connector import ConnectorAgent
from engine.agents.function import FunctionAgent
from engine.agents.model import ModelAgent
from engine.agents.protocol import Agent, AgentContext
from engine.agents.settings import AgentSettings
from engine.agents.simulated.agent import SimulatedAgent
from engine.agents.webhook import WebhookAgent
from engine.errors import InputError
from engine.usercode import file_named, load_function

_BY_KEY: dict[str, type[Agent]] = {
    "endpoint": ModelAgent,
    "simulated": SimulatedAgent,
    "agent": FunctionAgent,
    "command": CommandAgent,
    "webhook": WebhookAgent,
    "connector": ConnectorAgent,
}
_WITH_MODEL_ADDRESS = {"agent", "command", "webhook"}  # these may have an endpoint as well


def load_agent(settings: AgentSettings, context: AgentContext) -> Agent:
    keys = [key for key in (*_BY_KEY, "kind") if getattr(settings, key) is not None]
    if settings.endpoint and _WITH_MODEL_ADDRESS.intersection(keys):
        keys.remove("endpoint")
    if len(keys) != 1:
        found = f"has both {keys[0]} and {keys[1]}" if keys else "does not say what it is"
        raise InputError(f"{context.where} {found}. Give it one of: {', '.join(_BY_KEY)}.")
    if not settings.endpoint and (settings.model or settings.params):
        raise InputError(f"{context.where}: model and params apply only with an endpoint. Remove them.")
    if settings.kind is None:
        kind = _BY_KEY[keys[0]]
        return kind(settings, context)
    named = load_function(settings.kind, context.folder, f"{context.where}: kind")
    if not (isinstance(named, type) and issubclass(named, Agent)):
        raise InputError(f'{context.where}: kind must name a subclass of Agent. For a function, use agent = "…".')
    agent = named(settings, context)
    agent.code_files = [*agent.code_files, file_named(settings.kind, context.folder)]
    return agent
