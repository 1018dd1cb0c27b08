"""A new kind of check: an agent may make only so many calls."""

from engine.checks.protocol import Check
from engine.records.trial import Finding


class CallLimit(Check):
    most = 3

    async def findings(self, evidence):
        beyond = [number for number in evidence.tool_names if number > self.most]
        return [Finding("check", f"made more than {self.most} calls", call=number) for number in beyond[:1]]

    def pin(self):
        return self.most

    def lint(self, backend):
        return [] if self.most > 0 else ["CallLimit allows no call."]
