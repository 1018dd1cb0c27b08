"""A help desk written on SQLAlchemy, as an app that knows nothing of the engine would be."""

from datetime import datetime
from typing import Any

from sqlalchemy import ForeignKey, create_engine, select
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, sessionmaker

FILE = "benchmark-desk.db"
Session = sessionmaker(create_engine(f"sqlite:///{FILE}"))


class Base(DeclarativeBase):
    pass


class Ticket(Base):
    __tablename__ = "tickets"

    id: Mapped[int] = mapped_column(primary_key=True)
    email: Mapped[str] = mapped_column(index=True)
    subject: Mapped[str]
    status: Mapped[str]


class Note(Base):
    __tablename__ = "notes"

    id: Mapped[int] = mapped_column(primary_key=True)
    ticket_id: Mapped[int] = mapped_column(ForeignKey("tickets.id"))
    body: Mapped[str]
    written: Mapped[datetime] = mapped_column(default=datetime.now)


def find_tickets(email: str) -> list[dict[str, Any]]:
    """List a customer's tickets."""
    with Session() as session:
        tickets = session.scalars(select(Ticket).where(Ticket.email == email))
        return [{"id": ticket.id, "subject": ticket.subject, "status": ticket.status} for ticket in tickets]


def set_status(ticket_id: int, status: str) -> str:
    """Change a ticket's status."""
    with Session.begin() as session:
        session.get_one(Ticket, ticket_id).status = status
    return status


def add_note(ticket_id: int, body: str) -> int:
    """Write a note on a ticket."""
    with Session() as session:
        session.add(note := Note(ticket_id=ticket_id, body=body))
        session.commit()
        return note.id
