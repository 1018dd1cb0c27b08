"""A strict fake provider on loopback: OpenAI chat, OpenAI Responses and Anthropic Messages, plain and streamed.

It refuses unknown fields, unanswered tool calls and altered reasoning. Its rules come from the official SDKs, whose
types the tests hold it to, and from the vendors' documentation. They do not come from recorded traffic. It counts four
characters as a token, and caches exactly the conversation's previous request, so costs are the same in every run.

What a model says comes from a script: a plain function from a Request to an Answer, which may raise Problem.

    def greet(request: Request) -> Answer:
        return Answer("Hello. <DONE>") if request.step else Answer(calls=[Call("look_up", {"id": 7})])

    provider = Provider({"agent": reference(tasks), "other": greet, "user": user, "judge": judge}, fault_rate=0.2)

    async with provider.serving():      # on the caller's loop
        ...
    with provider.in_thread():          # for sync code, such as a test that runs the engine as a subprocess
        ...                             # base_url = provider.url, which ends in /v1, for every dialect

A single script in place of the dict answers for every model name. Keywords are the fields of Settings, and can be
changed while serving:

    provider.settings.trouble["agent"] = "outage"       # until deleted; "*" is every model
    provider.settings.upcoming += ["reset", "cut"]      # the next two requests
    provider.stats.total.refused, provider.stats.models["agent"].peak, provider.stats.rejections

From a shell: `python -m benchmarks.provider --help`.
"""

from benchmarks.provider.exchange import Answer, Call, Problem, Request, Script, Turn
from benchmarks.provider.scripts import flaky, idle, judge, reference, user
from benchmarks.provider.server import Provider
from benchmarks.provider.settings import FAULTS, Settings

__all__ = [
    "FAULTS",
    "Answer",
    "Call",
    "Problem",
    "Provider",
    "Request",
    "Script",
    "Settings",
    "Turn",
    "flaky",
    "idle",
    "judge",
    "reference",
    "user",
]
