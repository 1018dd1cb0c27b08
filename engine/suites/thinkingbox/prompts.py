"""How the simulated user and the judge are asked: in upstream's words where its framework is at hand, else in ours."""

import ast
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from engine.errors import InputError
from engine.records.transcript import Message, Prompt
from engine.records.values import digest
from engine.suites.prompts import Prompts
from engine.suites.task import Task
from engine.suites.thinkingbox.checkout import read, syntax

_USER = "SYSTEM_PROMPT", "USER_PROMPT", "_sanitize_content", "_clean_response_content"
_JUDGE = "SYSTEM_TEXT_YESNO", "USER_TEXT_YESNO", "safe_tag_encode", "_parse_yesno", "_PUNCTUATION_TRANSLATION"


class OwnPrompts(Prompts):
    """The rubrics are written about the agent's last message, so the judge sees no more than that."""

    def __init__(self) -> None:
        super().__init__(user_may_end=False)

    def ask_judge(self, rubric: str, transcript: Sequence[Message]) -> tuple[Prompt, str]:
        return super().ask_judge(rubric, [Message("assistant", _last_answer(transcript))])


class FrameworkPrompts(Prompts):
    """Upstream's prompts, with its own functions for escaping what goes in and reading what comes out."""

    def __init__(self, framework: Path) -> None:
        super().__init__(user_may_end=False)
        self._of_user, user_source = _definitions(framework, "user_simulated_answer.py", _USER)
        self._of_judge, judge_source = _definitions(framework, "judge.py", _JUDGE)
        self._user = Prompt((self._of_user["SYSTEM_PROMPT"],))
        self._judge = Prompt((self._of_judge["SYSTEM_TEXT_YESNO"],))
        self.digest = digest(user_source, judge_source)

    def ask_user(self, task: Task, transcript: Sequence[Message]) -> tuple[Prompt, str]:
        escape = self._of_user["_sanitize_content"]
        answered = transcript and transcript[-1].role == "assistant"
        return self._user, self._of_user["USER_PROMPT"].format(
            transcript="\n\n".join(f"{message.role.title()}: {escape(message.text)}" for message in transcript),
            user_context=escape(task.facts or "(none)"),
            last_assistant_message=escape(transcript[-1].text if answered else "(none)"),
        )

    def read_user(self, text: str) -> str:
        return str(self._of_user["_clean_response_content"](text))

    def ask_judge(self, rubric: str, transcript: Sequence[Message]) -> tuple[Prompt, str]:
        message = self._of_judge["safe_tag_encode"](_last_answer(transcript))
        return self._judge, self._of_judge["USER_TEXT_YESNO"].format(message=message, question=rubric)

    def read_judge(self, text: str) -> tuple[bool, str]:
        """To upstream, whatever is not a yes is a no."""
        return bool(self._of_judge["_parse_yesno"](text)), ""


def _last_answer(transcript: Sequence[Message]) -> str:
    return next((message.text for message in reversed(transcript) if message.role == "assistant"), "")


def _definitions(framework: Path, module: str, names: Sequence[str]) -> tuple[dict[str, Any], list[str | None]]:
    """The named constants and functions, and their source. The rest of the module needs packages that we don't."""
    file = framework / "thinkingbox" / "common" / module
    if not file.is_file():
        raise InputError(
            f"{framework} is not a checkout of the ThinkingBox framework: it has no thinkingbox/common/{module}. "
            "Clone https://github.com/microsoft/thinkingbox and set `framework` to that folder."
        )
    source = read(file)
    nodes = {name: node for node in syntax(source, file).body if (name := _defines(node)) in names}
    advice = "Check out the framework's commit dafead8, or remove `framework` to use statecheck's prompts."
    if missing := [name for name in names if name not in nodes]:
        raise InputError(f"{file} does not define {', '.join(missing)}. {advice}")
    namespace: dict[str, Any] = {}
    try:
        exec(compile(ast.Module(list(nodes.values()), []), file, "exec"), namespace)
    except Exception as error:
        raise InputError(f"The prompts in {file} can't be read ({error}). {advice}") from None
    return namespace, [ast.get_source_segment(source, node) for node in nodes.values()]


def _defines(node: ast.stmt) -> str:
    match node:
        case ast.FunctionDef(name=name) | ast.Assign(targets=[ast.Name(id=name)]):
            return name
    return ""
