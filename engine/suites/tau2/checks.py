"""The parts of upstream's verdict. Each holds exactly when upstream's does, and then says where it doesn't."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, cast

from engine.checks.protocol import Check, Evidence
from engine.errors import ToolError
from engine.grading.effects import after
from engine.grading.expectation import Expectation
from engine.grading.state import compare
from engine.grading.values import show
from engine.records.transcript import Effect, Row, ToolCall, agent_words
from engine.records.trial import NORMAL_ENDINGS, Finding
from engine.sandbox.protocol import parse_arguments
from engine.suites.tau2.backend import DomainSandbox
from engine.suites.tau2.state import KEY, PHONE, Tables, identical, unlike


class Criterion(Check):
    """A check that never waits, so that a task can tell as it loads whether doing nothing passes."""

    @abstractmethod
    def unmet(self, evidence: Evidence) -> Iterator[Finding]: ...

    async def findings(self, evidence: Evidence) -> list[Finding]:
        return list(self.unmet(evidence))

    def pin(self) -> Any:
        """The case pins upstream's criteria as a whole."""


class NormalEnding(Criterion):
    def unmet(self, evidence: Evidence) -> Iterator[Finding]:
        if evidence.ending not in NORMAL_ENDINGS:
            yield Finding("conduct", f"was cut short by {evidence.ending}, which tau2-bench fails", check="ending")


@dataclass
class SameDatabase(Criterion):
    """`DB`: the final state is the golden one, down to the order of lists and the types of numbers."""

    start: Tables
    golden: Sequence[Effect]
    expectation: Expectation  # the same, in the form that explains a failure

    def unmet(self, evidence: Evidence) -> Iterator[Finding]:
        if differences := list(self._differences(evidence.effects)):
            yield from compare(self.expectation, evidence.effects) or differences

    def _differences(self, effects: Sequence[Effect]) -> Iterator[Finding]:
        """These decide. They are shown only where the usual comparison, to which 3 is 3.0, sees nothing."""
        actual, golden = _last_effects(effects), _last_effects(self.golden)
        for place in actual | golden:
            row, wanted = (after(last[place]) if place in last else self.start.row(*place) for last in (actual, golden))
            if identical(row, wanted):
                continue
            table, key, call = place[0], {KEY: place[1]}, actual[place].call if place in actual else 0
            row, wanted = row or {}, wanted or {}
            for column in unlike(row, wanted) or [""]:
                text = f"is {_shown(row, column)}, must be {_shown(wanted, column)}"
                yield Finding("wrong", text, table, key, column, row.get(column), wanted.get(column), call)


def _last_effects(effects: Sequence[Effect]) -> dict[tuple[str, str], Effect]:
    return {(effect.table, effect.key[KEY]): effect for effect in effects}


def _shown(row: Row, column: str) -> str:
    return show(row[column]) if column in row else "absent"


@dataclass
class Assertions(Criterion):
    """`ENV_ASSERTION`: each of some methods of the toolkits gives the value that it must."""

    assertions: Sequence[Any]
    needs_sandbox = True

    def unmet(self, evidence: Evidence) -> Iterator[Finding]:
        environment = cast(DomainSandbox, evidence.sandbox).environment
        environment.sync_tools()
        for each in self.assertions:
            if not environment.run_env_assertion(each, raise_assertion_error=False):
                arguments = ", ".join(f"{name}={show(value)}" for name, value in each.arguments.items())
                text = f"{each.func_name}({arguments}) must be {show(each.assert_value)}, and is not"
                yield Finding("check", text, check=each.func_name)


@dataclass
class Called(Criterion):
    """`ACTION`: either side made this call, whether or not it succeeded."""

    tool: str
    arguments: dict[str, Any]
    compared: Sequence[str] | None  # None compares whichever arguments the caller gave

    def unmet(self, evidence: Evidence) -> Iterator[Finding]:
        if not any(self._matches(call) for message in evidence.messages for call in message.calls):
            wanted = self.arguments if self.compared is None else _only(self.compared, self.arguments)
            text = f"never called {self.tool}" + (f" with {show(wanted, 240)}" if wanted else "")
            yield Finding("conduct", text, expected=wanted, check=self.tool)

    def _matches(self, call: ToolCall) -> bool:
        if call.name != self.tool:
            return False
        try:
            given = parse_arguments(call.arguments)
        except ToolError:
            return False
        names = list(given) if self.compared is None else self.compared
        return _only(names, given) == _only(names, self.arguments)


def _only(names: Sequence[str], arguments: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in arguments.items() if name in names}


@dataclass
class Communicated(Criterion):
    """`COMMUNICATE`: each text occurs in a message of the agent's, whatever its case and commas."""

    texts: Sequence[str]

    def unmet(self, evidence: Evidence) -> Iterator[Finding]:
        said = [words.lower().replace(",", "") for words in agent_words(evidence.messages)]
        for text in self.texts:
            if not any(text.lower() in words for words in said):
                yield Finding("response", f"never said {show(text)}", check=text)


@dataclass
class UngradedState(Criterion):
    """For a task whose database upstream does not compare. It never changes a verdict.

    What a failed trial left undone or did wrongly explains the failure. Any other write to the company's data is noted.
    """

    expectation: Expectation

    def unmet(self, evidence: Evidence) -> Iterator[Finding]:
        for finding in compare(self.expectation, evidence.effects):
            if evidence.failed and finding.kind != "extra":
                yield finding
            elif finding.kind != "missing" and finding.table != PHONE:
                evidence.notes.append(finding)
                evidence.flags.add("side_effect")
