"""Running a trial with its replies saved, and from those that an earlier try left.

The conversation is run again from its start. Users, guards and faults therefore need no saved state, provided that
they depend only on the seed and the replies.

A trial starts again if a tool gives another result, such as a random id, or if the prompt or the model has changed. It
also starts again after two errors at the same call.
"""

from engine.agents.protocol import Agent
from engine.records.values import digest
from engine.running.jobs import Job
from engine.running.runner import Runner
from engine.suites.protocol import Case
from engine.terminal import say
from engine.trial.records import Records
from engine.trial.replies import ReplayDiffers, Save, TrialReplies


class Resumer:
    """One agent's trials in one process."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self._pin = agent, digest(agent.behavior())
        self._reasons_given: set[str] = set()

    async def run(self, runner: Runner, case: Case, job: Job, save: Save) -> Records:
        agent, reason = self._agent, ""
        if job.replies:
            replies = TrialReplies(self._pin, job.replies, save, in_order=agent.repeatable)
            try:
                trial, detail = await runner.run(agent, case, job.repeat, job.attempt, replies)
            except ReplayDiffers as difference:
                reason = str(difference)
            else:
                erred_before = job.attempt > job.replies[-1].attempt
                if trial.conversed or replies.asked or replies.ahead or not erred_before:
                    return trial, detail
                reason = "its saved replies lead to the same error as before"
            if reason not in self._reasons_given:
                self._reasons_given.add(reason)
                say(f"{job.task}   {job.model} #{job.repeat} starts again, because {reason}. So may others.")
        replies = TrialReplies(self._pin, (), save, in_order=agent.repeatable)
        trial, detail = await runner.run(agent, case, job.repeat, job.attempt, replies)
        if reason:
            trial.flags += ("restarted",)
        return trial, detail


def judge_replies(runner: Runner, job: Job, save: Save) -> TrialReplies:
    """For a job that grades a stored trial."""
    assert job.stored
    revision = job.stored[0].revision + 1
    return TrialReplies(runner.config.judge_id, job.replies or (), save, in_order=False, revision=revision)
