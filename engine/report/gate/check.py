"""What a gate finds."""

from typing import Literal

from msgspec import Struct

Result = Literal["pass", "fail", "skip"]


class Check(Struct):
    kind: Literal["run", "task", "workflow", "regression", "approval"]
    name: str
    result: Result
    message: str
    evidence: str = ""  # failed trials, with their findings
    model: str = ""  # empty for a check of the whole run


class Ruling(Struct):
    checks: list[Check]
    notes: list[str]

    @property
    def passed(self) -> bool:
        return all(check.result != "fail" for check in self.checks)


def holds(condition: bool) -> Result:
    return "pass" if condition else "fail"
