"""A run whose failures set a ticket's status wrongly, and whose passes set it rightly."""

import json

from engine.records.log import Log, prompt_id, store_prompt
from engine.records.transcript import Effect, Message, Prompt, ToolCall, ToolSpec
from engine.records.trial import Finding
from tests.metrics.runs import detail, write_run

MARKUP = """</script><img src=x onerror="document.title='ran'"><b id="injected">'&amp;{{ 7 * 7 }}"""
PROMPT = Prompt((f"Hold late tickets. {MARKUP}",), (ToolSpec("update_ticket", f"Change a ticket. {MARKUP}", {}),))
LONG_NOTE = "padding " * 300 + 'Zoë left it by the gate\nat the "cafe\u0301" ' + "-" * 60


def exchange(number, name, arguments, result="{}", error=False):
    call = ToolCall(name, json.dumps(arguments), number)
    return [Message("assistant", calls=(call,)), Message("tool", result, call=number, error=error)]


def ticket_detail(record):
    failed = record.status == "fail"
    status = "solved" if failed else "hold"
    wrong = Finding("wrong", f'is "solved", must be "hold" {MARKUP}', "tickets", {"id": "T-104"}, "status", call=2)
    return detail(
        record,
        prompt=prompt_id(PROMPT),
        messages=[
            Message("user", f"Where is it? {MARKUP}"),
            *exchange(1, "get_ticket", {"id": "T-104"}, json.dumps({"id": "T-104", "note": LONG_NOTE})),
            *exchange(2, "update_ticket", {"id": "T-104", "status": status}, MARKUP),
            Message("assistant", f"Marked {status}, on try {record.repeat}. {MARKUP}<DONE>"),
        ],
        effects=[Effect("tickets", "update", {"id": "T-104"}, {"status": status}, {"status": "open"}, 2)],
        findings=[wrong] if failed else [],
        answers={"It is polite.": True},
        reasons={"It is polite.": f"It was courteous throughout. {MARKUP}"},
    )


def ticket_run(path, records, **pinned):
    run = write_run(path, records, ticket_detail, **pinned)
    store_prompt(path, PROMPT)
    return run


def add_trials(run, records):
    with Log(run.path) as log:
        for record in records:
            log.trial(record, ticket_detail(record))
