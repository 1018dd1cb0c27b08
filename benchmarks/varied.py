"""A workload whose trials differ widely: in their steps, their tokens and their latencies, all with heavy tails."""

from pathlib import Path
from random import Random

from benchmarks.campaigns import Json
from benchmarks.provider import Answer, Call, Request
from benchmarks.provider.exchange import Usage

DOMAINS = {"small": 20, "medium": 100, "large": 250}  # the lines of each one's policy
_FAMILIES = 10  # in each domain

_TOOLS = '''\
from engine import Database, tool


@tool()
def read(db: Database, id: int) -> dict:
    """Return an order."""
    return db.get("orders", id)


@tool(writes=True)
def hold(db: Database, id: int) -> dict:
    """Put an order on hold."""
    return db.update("orders", id, status="hold")
'''

_FAMILY = """\
from random import Random

from engine import Call, Task, Update


def tasks(_):
    random = Random("{name}")
    for n in range({count}):
        reads = random.choice([0, 0, 1, {reads}])
        yield Task(
            name=str(n),
            request=f"{name} {{n}} {{reads}}",
            reference=[Call("read", {{"id": 1}})] * reads + [Call("hold", {{"id": 1}})],
            expect=[Update("orders", {{"id": 1}}, {{"status": "hold"}})],
            rubrics=["Is it polite?"] * (n % 4 == 0),
        )
"""


def write_suite(folder: Path, tasks: int, seed: int, max_open: int | None) -> Json:
    """`max_open` is for the large domain. Returns the suite's entry for a campaign file."""
    files = {"backends/large/backend.toml": f"max_open = {max_open}" if max_open else ""}
    for domain, lines in DOMAINS.items():
        files[f"backends/{domain}/tools.py"] = _TOOLS
        files[f"backends/{domain}/policy.md"] = "Change only what was asked for.\n" * lines
        files[f"backends/{domain}/schema.sql"] = (
            "create table orders(id integer primary key, status text); insert into orders values (1, 'open');"
        )
        for family in range(_FAMILIES):
            count = max(1, round(tasks / len(DOMAINS) / _FAMILIES))
            name = f"{seed}-{domain}-{family}"
            files[f"tasks/{domain}/f{family}.py"] = _FAMILY.format(name=name, count=count, reads=family % 4 + 1)
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {"path": str(folder)}


class VariedModels:
    """The agent, the user and their latencies. Only the length of a task's reference can be known beforehand."""

    def __init__(self, seed: int, pace: float) -> None:
        """A call of 150 tokens typically takes `pace` seconds."""
        self._random, self._pace = Random(seed), pace

    def agent(self, request: Request) -> Answer:
        """Its first answer opens with how the trial will go, so that later requests carry that back."""
        first = next((turn.text for turn in request.messages if turn.role == "assistant"), None)
        course = first.partition("\n")[0] if first else self._course(request)
        steps, wordiness = course.split()
        text = ("" if first else f"{course}\n") + self._words(float(wordiness))
        match steps[request.step]:
            case "r":
                return Answer(text, [Call("read", {"id": 1})])
            case "h":
                return Answer(text, [Call("hold", {"id": 1})])
            case "q":
                return Answer(f"{text}?")
        return Answer(f"{text} <DONE>")

    def user(self, request: Request) -> Answer:
        return Answer(self._words(0.3))

    def latency(self, usage: Usage) -> float:
        return self._pace * (0.5 + usage.output / 300) * self._random.lognormvariate(0, 0.5)

    def _course(self, request: Request) -> str:
        """A letter for each step, and the trial's wordiness. A trial that is going to fail reads more."""
        family, task, random = Random(request.opening.split()[0]), Random(request.opening), self._random
        wordiness = family.lognormvariate(0, 0.25) * task.lognormvariate(0, 0.35) * random.lognormvariate(0, 0.35)
        passes = random.random() < Random(f"{request.model} {request.opening}").betavariate(0.6, 0.4)
        extra = min(int(random.paretovariate(2.5)) - 1, 20) + (not passes)
        reads, questions = int(request.opening.split()[-1]) + extra, random.choice([0, 0, 1])
        return f"{'r' * reads}{'q' * questions}{'h' * passes}. {wordiness:.2f}"

    def _words(self, wordiness: float) -> str:
        return "word " * (1 + round(80 * wordiness * self._random.lognormvariate(0, 0.8)))
