"""Served episodes over MCP. These tools are for whoever runs the agent: the agent gets only its own address."""

from typing import Any

import anyio
import msgspec
from anyio.abc import TaskStatus

from engine.mcp.episode import as_json
from engine.mcp.router import McpRouter
from engine.records.transcript import ToolSpec
from engine.sandbox.protocol import ToolResult
from engine.serve.episodes import EpisodeServer, Refusal, Session
from engine.serve.openenv import observation, outcome


def _taking(*names: str) -> dict[str, Any]:
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": list(names)}


class ControlTools:
    tools = (
        ToolSpec("list_tasks", "List the ids of the tasks.", _taking()),
        ToolSpec(
            "reset", "Open an episode. Its tools and its user are at mcp_path, on this server.", _taking("task_id")
        ),
        ToolSpec("finish", "End an episode if it is still going, and get its reward.", _taking("episode_id")),
    )

    def __init__(self, server: EpisodeServer, router: McpRouter, idle_seconds: float) -> None:
        self._server, self._board, self._idle_seconds = server, router, idle_seconds
        self._sessions: dict[str, Session] = {}

    async def call(self, name: str, arguments: dict[str, Any]) -> ToolResult:
        try:
            return ToolResult(as_json(msgspec.to_builtins(await self._answer(name, arguments))))
        except Refusal as refusal:
            return ToolResult(as_json({"error": str(refusal), "code": refusal.code}), error=True)

    async def _answer(self, name: str, arguments: dict[str, Any]) -> Any:
        match name, arguments:
            case "list_tasks", _:
                return list(self._server.cases)
            case "reset", {"task_id": str(task)}:
                session = await self._server.open(self._server.case(task), self._idle_seconds)
                path = await self._server.group.start(self._hold, session)
                return {"episode_id": session.id, "mcp_path": path, **session.remote.briefing}
            case "finish", {"episode_id": str(known)} if known in self._sessions:
                session = self._sessions[known]
                return await outcome(session, observation(session, "terminal"))
            case "finish", {"episode_id": str()}:
                raise Refusal("SESSION_ERROR", "There is no such episode, or it has expired.")
        raise Refusal("VALIDATION_ERROR", "The tools are list_tasks(), reset(task_id) and finish(episode_id).")

    async def _hold(self, session: Session, task_status: TaskStatus[str]) -> None:
        """Its address lasts as long as it does, and its reward a while longer."""
        self._sessions[session.id] = session
        with self._board.address(session.remote) as path:
            task_status.started(path)
            await session.settled.wait()
        await anyio.sleep(self._idle_seconds)
        del self._sessions[session.id]
