"""What a model that writes tasks is told. It sees a backend and a card, and never a diagnostic task."""

from collections.abc import Iterator
from contextlib import closing

import msgspec

from engine.files.text import read_text
from engine.grading.values import show
from engine.records.transcript import Prompt
from engine.sandbox.layout import quoted
from engine.sandbox.protocol import Backend
from engine.sandbox.sqlite import SqliteBackend
from engine.suites.protocol import Case
from engine.suites.task_file import task_data
from engine.synthesis.candidates import Candidate, backend_folder

_SAMPLE_ROWS = 3
_RECENT_REQUESTS = 10
_DOCUMENT_CHARS = 60_000

_JOB = """\
You write test tasks for an agent that serves users with the tools and policy below. The agent is graded on the rows \
that it changes. Answer with one JSON object and nothing else:

{"request": "the user's first message",
 "facts": "You ... (all that the user knows and wants)",
 "script": ["each later message of the user, if the agent has to ask"],
 "rows": {"TABLE": [{"COLUMN": "a row to add to the database beforehand"}]},
 "reference": [{"tool": "TOOL", "arguments": {}}],
 "reply": "the last message of the right solution",
 "expect": [{"insert": "TABLE", "values": {}},
            {"update": "TABLE", "where": {}, "values": {}},
            {"delete": "TABLE", "where": {}}],
 "must_say": ["an amount or id that the policy requires the agent to state"],
 "tags": []}

- `reference` is every call of a right solution, in order. Add "fails": true to one that the tool is meant to refuse.
- `expect` is exactly what those calls change. Name every changed column, but no generated key or timestamp. For free \
text, write {"any": true} as the value.
- Each expected value must follow from the user's words, the policy or a tool's result, and allow no other reading.
- An agent that does nothing must fail. If the right answer is to decline, add "refusal": true, and expect the record \
or the words that declining leaves.
- Invent the people and records, and put them in `rows`."""

_ANGLES = (
    "the ordinary case",
    "a value on a threshold of the policy, or just past it",
    "a look-alike record that is easily taken for the right one",
    "an exception in the policy",
    "a fact that the user gives only when asked",
    "two requests in one message",
)


def system_prompt(case: Case) -> Prompt:
    """The same for all of a backend's tasks, so that providers can cache it."""
    backend, folder = case.backend, backend_folder(case)
    documents = "\n\n".join(read_text(path) for path in sorted((folder / "documents").glob("[!.]*.md")))
    sections = {
        "The agent's instructions": "\n\n".join(backend.instructions),
        "Documents that the agent can search": documents[:_DOCUMENT_CHARS],
        "Tools": "\n".join(msgspec.json.encode(tool).decode() for tool in backend.tools.values()),
        "Tables": "\n".join(_tables(backend)),
        "Never compared": ", ".join(sorted(backend.ignore)),
    }
    return Prompt((_JOB, *(f"# {title}\n\n{text}" for title, text in sections.items() if text)))


def _tables(backend: Backend) -> Iterator[str]:
    if not isinstance(backend, SqliteBackend):
        yield from (f"{name}({', '.join(table.columns)})" for name, table in backend.schema.items())
        return
    with closing(backend.clone(backend.pages.copy())) as clone:
        db = backend.database(clone)
        for name in backend.schema:
            yield from (row["sql"] for row in db.query("select sql from sqlite_schema where name = ?", name))
            for row in db.query(f"select * from {quoted(name)} limit ?", _SAMPLE_ROWS):
                yield f"-- holds {show(row, 600)}"


def task_prompt(candidate: Candidate) -> str:
    card = candidate.source.card
    parts = [f"The agent under test is weak here:\n{msgspec.json.encode(card).decode()}"]
    if candidate.parent:
        parts.append(
            f"Write variant {candidate.number} of this task. Test the same skill, with other people, records, amounts "
            f"and wording:\n{msgspec.json.encode(task_data(candidate.parent.task)).decode()}"
        )
    else:
        angle = _ANGLES[(candidate.number - 1) % len(_ANGLES)]
        parts.append(f"Write task {candidate.number} for that weakness. If the policy allows, build it on {angle}.")
        if recent := candidate.source.kept[-_RECENT_REQUESTS:]:
            parts.append("Make it unlike these:" + "".join(f"\n- {case.task.request}" for case in recent))
    if card.trait.kind != "backend":
        place = "be true of it, and be among its tags" if card.trait.kind == "tag" else "be called in its reference"
        parts.append(f'The {card.trait.kind} "{card.trait.name}" must {place}.')
    if candidate.rejection:
        parts.append(f"You wrote:\n{candidate.text}\n\nIt was rejected: {candidate.rejection}\nWrite it again, mended.")
    return "\n\n".join(parts)
