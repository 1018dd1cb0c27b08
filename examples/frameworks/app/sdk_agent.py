"""A support agent on the OpenAI Agents SDK. A run's context is the database's URL."""

from typing import Literal

from agents import Agent, RunContextWrapper, function_tool
from app import desk


@function_tool
def list_tickets(run: RunContextWrapper[str], customer: str) -> list[dict]:
    """List the tickets of the customer with this email address."""
    return desk.tickets_of(run.context, customer)


@function_tool
def set_status(run: RunContextWrapper[str], ticket_id: int, status: Literal["open", "solved"]) -> list[dict]:
    """Set a ticket's status."""
    return desk.set_status(run.context, ticket_id, status)


support = Agent(name="Support", instructions=desk.INSTRUCTIONS, tools=[list_tickets, set_status], model="gpt-4.1-mini")
