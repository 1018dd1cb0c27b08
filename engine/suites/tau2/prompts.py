"""Upstream's prompts, read out of its source. The modules that hold them need packages that we don't."""

import ast
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.records.transcript import Message, Prompt, ToolSpec
from engine.records.values import digest
from engine.suites.prompts import Prompts
from engine.suites.tau2.checkout import Checkout, read
from engine.suites.tau2.upstream import RESTORE
from engine.suites.verdicts import json_object


class UpstreamPrompts(Prompts):
    judge_sees_tools = True

    def __init__(self, checkout: Checkout) -> None:
        super().__init__()
        of_agent = _assignments(checkout.code / "agent" / "llm_agent.py")
        self._agent_template, self._agent_instruction = of_agent("SYSTEM_PROMPT"), of_agent("AGENT_INSTRUCTION")
        of_orchestrator = _assignments(checkout.code / "orchestrator" / "orchestrator.py")
        self.greeting: str = of_orchestrator("DEFAULT_FIRST_AGENT_MESSAGE", AssistantMessage=dict)["content"]

        self._user_template = _assignments(checkout.code / "user" / "user_simulator.py")("SYSTEM_PROMPT")
        of_user = _assignments(checkout.code / "user" / "user_simulator_base.py")
        self.stop_words: list[str] = [of_user(name) for name in ("STOP", "TRANSFER", "OUT_OF_SCOPE")]
        self._guidelines = read(checkout.data / "user_simulator" / "simulation_guidelines.md").decode()
        self._tool_guidelines = read(checkout.data / "user_simulator" / "simulation_guidelines_tools.md").decode()

        self._of_judge = _assignments(checkout.code / "evaluator" / "evaluator_nl_assertions.py")
        self._judge = Prompt((self._of_judge("system_prompt"),))
        for_user = self._user_template, self._guidelines, self._tool_guidelines, self.greeting, self.stop_words
        self.digest = digest(for_user, self.ask_judge("", []))

    def for_agent(self, policy: str) -> str:
        return str(self._agent_template.format(agent_instruction=self._agent_instruction, domain_policy=policy))

    def for_user(self, scenario: str, tools: tuple[ToolSpec, ...]) -> Prompt:
        guidelines = self._tool_guidelines if tools else self._guidelines
        system = self._user_template.format(global_user_sim_guidelines_with_persona=guidelines, instructions=scenario)
        return Prompt((system,), tools)

    def ask_judge(self, rubric: str, transcript: Sequence[Message]) -> tuple[Prompt, str]:
        """As upstream, a message that only calls tools reads "None"."""
        lines = [f"{message.role}: {message.text or None}" for message in transcript if message.role != "guard"]
        return self._judge, self._of_judge("user_prompt", trajectory_str="\n".join(lines), nl_assertions=[rubric])

    def read_judge(self, text: str) -> tuple[bool, str] | None:
        """In upstream's form, or else in ours, which a judge is asked for after an answer that can't be read."""
        match json_object(text):
            case {"results": [{"metExpectation": bool(met)} as result]}:
                return met, str(result.get("reasoning") or "")
        return super().read_judge(text)


def _assignments(file: Path) -> Callable[..., Any]:
    """A function that gives the value first assigned to a name in the file, given the variables that it uses."""
    values: dict[str, ast.expr] = {}
    try:
        for node in ast.walk(ast.parse(read(file), file)):
            match node:
                case ast.Assign(targets=[ast.Name(id=name)]):
                    values.setdefault(name, node.value)
    except SyntaxError as error:
        raise InputError(f"{file} is not valid Python ({error}). {RESTORE}") from None

    def value_of(name: str, /, **variables: Any) -> Any:
        try:
            return eval(compile(ast.Expression(values[name]), file, "eval"), variables)
        except Exception as error:
            raise InputError(f"{name} can't be read from {file} ({error!r}). {RESTORE}") from None

    return value_of
