"""The ten-call workload: the floor's tables and statements, behind 25 tools, in requests of 35 KB.

It is an ordinary suite folder, with 20 tables of 15 rows. A task takes six reads, three writes and a reply.
"""

import json
from pathlib import Path

from benchmarks.campaigns import Json

CALLS = 10
REQUEST_BYTES = 35_000  # the mean, conversation included
PREFIX_BYTES = 33_400  # the policy and the tools
_TABLES = 20
_READ = "select * from t{} where id = ?"
_HOLD = "update t{} set status = 'hold' where id = ? returning *"

POLICY = "Read a record before you change it, and change only what the customer asked for.\n" * 140
TOOLS = {f"read_t{n}": _READ.format(n) for n in range(_TABLES)} | {
    f"hold_t{n}": _HOLD.format(n) for n in range(2, 15, 3)
}
DESCRIPTION = " ".join(["Act on the one record that has this id, and return it as it then stands."] * 5)
PARAMETERS = {
    "id": "The id of the record, exactly as the customer or an earlier result gave it.",
    "reason": "Why the record is needed, in a sentence, for the people who audit access.",
    "ticket": "The ticket that this work belongs to, where the customer has opened one.",
}
_STEPS = [f"hold_t{n}" if n % 3 == 2 else f"read_t{n}" for n in range(CALLS - 1)]
HELD = [step.removeprefix("hold_") for step in _STEPS if step.startswith("hold_")]

_TOOL = '''

@tool(writes={writes})
def {name}(db: Database, id: int, reason: str = "", ticket: str = "") -> list[dict]:
    """{description}

    Args:
{parameters}
    """
    return db.query("{sql}", id)
'''

_FAMILY = """\
from engine import Call, Task, Update


def tasks(random):
    for n in range({count}):
        yield Task(
            name=str(n),
            request=f"Put order {{n}} on hold.",
            reference=[Call(step, {{"id": 3}}) for step in {steps}],
            reply="It is on hold.",
            expect=[Update(table, {{"id": 3}}, {{"status": "hold"}}) for table in {held}],
        )
"""


def schema(rows: int = 15) -> str:
    ids = f"with recursive ids(id) as (values (0) union all select id + 1 from ids where id < {rows - 1})"
    return "".join(
        f"create table t{n}(id integer primary key, status text, note text);\n"
        f"{ids} insert into t{n} select id, 'open', '{'x' * 80}' from ids;\n"
        for n in range(_TABLES)
    )


def write_suite(folder: Path, tasks: int, rows: int = 15) -> Json:
    """An ordinary suite folder. Returns its entry for a campaign file."""
    parameters = "\n".join(f"        {name}: {text}" for name, text in PARAMETERS.items())
    tools = (
        _TOOL.format(name=name, sql=sql, writes=name.startswith("hold"), description=DESCRIPTION, parameters=parameters)
        for name, sql in TOOLS.items()
    )
    files = {
        "backends/orders/schema.sql": schema(rows),
        "backends/orders/policy.md": POLICY,
        "backends/orders/tools.py": "from engine import Database, tool\n" + "".join(tools),
        "tasks/orders/hold.py": _FAMILY.format(count=tasks, steps=_STEPS, held=HELD),
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return {"path": str(folder)}


def write_description(folder: Path, tasks: list[Json]) -> Path:
    """The same workload as a JSON file, for the harnesses that don't read suites."""
    properties = {
        name: {"type": "integer" if name == "id" else "string", "description": text}
        for name, text in PARAMETERS.items()
    }
    description = {
        "schema": schema(),
        "policy": POLICY,
        "tools": TOOLS,
        "description": DESCRIPTION,
        "parameters": {"type": "object", "properties": properties, "required": ["id"]},
        "held": HELD,
        "requests": [task["request"] for task in tasks],
    }
    path = folder / "workload.json"
    path.write_text(json.dumps(description))
    return path
