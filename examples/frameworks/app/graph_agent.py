"""A support agent on LangGraph. Its tools find the database's URL in a run's config."""

from typing import Literal

from app import desk
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition


@tool
def list_tickets(customer: str, config: RunnableConfig) -> list[dict]:
    """List the tickets of the customer with this email address."""
    return desk.tickets_of(config["configurable"]["database_url"], customer)


@tool
def set_status(ticket_id: int, status: Literal["open", "solved"], config: RunnableConfig) -> list[dict]:
    """Set a ticket's status."""
    return desk.set_status(config["configurable"]["database_url"], ticket_id, status)


def support(model):
    tools = [list_tickets, set_status]

    async def think(state: MessagesState):
        return {"messages": await model.bind_tools(tools).ainvoke([("system", desk.INSTRUCTIONS), *state["messages"]])}

    graph = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
    graph.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
    return graph.compile()
