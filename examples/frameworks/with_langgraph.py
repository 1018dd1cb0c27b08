from app.graph_agent import support
from langchain_openai import ChatOpenAI


async def agent(episode):
    graph = support(ChatOpenAI(base_url=episode.model_url, api_key="unused"))
    config = {"configurable": {"database_url": episode.database_url}}
    state = await graph.ainvoke({"messages": [*episode.history, ("user", episode.request)]}, config)
    return state["messages"][-1].text
