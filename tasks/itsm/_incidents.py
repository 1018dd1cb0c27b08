"""Opening an incident, which a first report and a late recurrence both lead to."""

from engine import Call, Insert

from ._ticket import BLANK, Ticket, stamp


def open_incident(ticket: Ticket, summary: str, priority: str, parent_id: str | None = None) -> None:
    values = {"service_id": ticket.service["id"], "reporter_id": ticket.sender["id"], "priority": priority}
    values |= {"parent_id": parent_id} if parent_id else {}
    ticket.call("open_incident", Insert("incidents", values | {"opened_at": stamp(0)}), summary=summary, **values)
    ticket.must_not_call.append(Call("open_incident", {"summary": BLANK}))
    ticket.reply.append(f"I opened INC-9001 as a {priority}" + (f", linked to {parent_id}." if parent_id else "."))
