"""A campaign's tasks as a dataset and environments for TRL's GRPOTrainer. It needs no training library."""

import json
import logging
import subprocess
import sys
from contextlib import ExitStack
from inspect import Parameter, Signature
from typing import Any

import engine

HOW_TO_SPEAK = "Your first message without tool calls is also your last. To ask the user something, call `say`."
TYPES = {"string": str, "integer": int, "number": float, "boolean": bool, "array": list, "object": dict}


class Environment:
    """TRL calls `reset`, and offers every other public method to the model as a tool."""

    def __init__(self):
        self._stack = ExitStack()

    def reset(self, campaign, task_id, **_):
        """Takes a row of the dataset, and gives the user's request."""
        self._stack.close()  # TRL reuses an instance, and never closes it
        self._episode = self._stack.enter_context(engine.open(campaign, task_id))
        return self._episode.request

    def say(self, message: str) -> str:
        """Speak to the user, and get the reply.

        Args:
            message: What to say.
        """
        # A reply without calls ends a rollout, so the user has to be a tool.
        return self._episode.say(message) or "The user has left."

    def _finish(self, last_message):
        with self._stack:
            if last_message["role"] == "assistant" and not last_message.get("tool_calls"):
                self._episode.say(last_message.get("content") or "")
            reward = self._episode.finish()
        if reward is None:
            logging.warning("An episode has no reward: %s", self._episode.explanation)
        return reward


def state_reward(environments, completions, **_):
    """1 or 0 for each rollout. An error gives None, which TRL takes to mean that it can't be scored.

    An environment's own `get_reward` would never hear the rollout's last message, which checks of wording need.
    """
    return [each._finish(completion[-1]) for each, completion in zip(environments, completions, strict=True)]


def load(campaign):
    """Gives a row of the dataset for each task, and an environment class for each backend, by name."""
    listing = subprocess.check_output([sys.executable, "-m", "engine", "tasks", campaign, "--json"])
    rows, classes = [], {}
    for task in json.loads(listing):
        backend = task["domain"]
        with engine.open(campaign, task["id"]) as episode:
            system = {"role": "system", "content": f"{episode.instructions}\n\n{HOW_TO_SPEAK}"}
            if backend not in classes:
                classes[backend] = type(
                    backend, (Environment,), {tool.name: method_for(tool) for tool in episode.tools}
                )
        prompt = [system, {"role": "user", "content": ""}]  # TRL appends what `reset` returns
        rows.append({"prompt": prompt, "environment": backend, "campaign": str(campaign), "task_id": task["id"]})
    return rows, classes


def method_for(tool):
    """TRL builds a tool's schema from a method's signature and docstring, so those are made from the tool's own."""
    if hasattr(Environment, tool.name):
        raise ValueError(f'The tool "{tool.name}" has the name of one of Environment\'s methods. Rename it.')

    def method(self, /, **arguments):
        return self._episode.call_tool(tool.name, arguments).text

    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)]
    lines = [tool.description]
    if definitions := tool.parameters.get("$defs"):  # which the arguments' schemas refer to
        lines.append(f"$defs: {json.dumps(definitions)}")
    lines += ["", "Args:"]
    for name, schema in tool.parameters.get("properties", {}).items():
        hint = TYPES.get(str(schema.get("type")), Any)
        default = Parameter.empty if name in tool.parameters.get("required", ()) else None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=hint))
        method.__annotations__[name] = hint
        lines.append(f"    {name}: {json.dumps(schema)}")  # with the choices and bounds that a hint leaves out
    method.__name__, method.__doc__, method.__signature__ = tool.name, "\n".join(lines), Signature(parameters)
    return method
