"""OpenEnv over a WebSocket: each connection has one episode at a time."""

import contextlib
from collections.abc import Sequence
from typing import Any

import anyio
import msgspec
from starlette.types import Message as Event
from starlette.websockets import WebSocket, WebSocketDisconnect

from engine.mcp.episode import as_json
from engine.records.transcript import Message, ToolCall
from engine.records.values import clean
from engine.sandbox.protocol import REFERENCE_SQL
from engine.serve import wire
from engine.serve.episodes import EpisodeServer, Refusal, Session
from engine.stalls import STALLS

Frame = dict[str, Any]
_TRY_AGAIN_LATER = 1013


class OpenEnv:
    def __init__(self, server: EpisodeServer, idle_seconds: float) -> None:
        self._server, self._idle_seconds = server, idle_seconds
        self._connections = 0

    async def connect(self, socket: WebSocket) -> None:
        client, limit = _Client(self._server), self._server.queue.concurrency
        self._connections += 1
        full = self._connections > limit
        try:
            with contextlib.suppress(WebSocketDisconnect):
                await socket.accept()
                if full:
                    await _send(socket, _error("CAPACITY_REACHED", f"All {limit} connections are in use."))
                else:
                    await self._converse(socket, client)
                await socket.close(_TRY_AGAIN_LATER if full else 1000)
        finally:
            self._connections -= 1
            await client.leave("disconnected")

    async def _converse(self, socket: WebSocket, client: "_Client") -> None:
        while True:
            if (event := await self._next_event(socket)) is None:
                await client.leave(how := f"was silent for {self._idle_seconds:g} s")
                return await _send(socket, _error("SESSION_ERROR", f"The session expired: its client {how}."))
            if event["type"] == "websocket.disconnect":
                raise WebSocketDisconnect(event["code"])
            try:
                message = wire.parse(event.get("text") or event.get("bytes") or "")
                if isinstance(message, wire.Close):
                    return await client.leave("disconnected")
                answer = await client.answer(message)
            except Refusal as refusal:
                answer = _error(refusal.code, str(refusal))
            await _send(socket, answer)

    async def _next_event(self, socket: WebSocket) -> Event | None:
        """None if the client is silent for too long. Time in which the server stood still does not count."""
        now = STALLS.get().loop_time
        deadline = now() + self._idle_seconds
        while now() < deadline:
            with anyio.move_on_after(deadline - now()):
                return await socket.receive()
        return None


class _Client:
    def __init__(self, server: EpisodeServer) -> None:
        self._server = server
        self._session: Session | None = None
        self._episode_id: str | None = None
        self._told = False  # of the episode's end

    async def leave(self, how: str) -> None:
        if self._session:
            await self._session.abandon(how)
            self._session = None

    async def answer(self, message: wire.Reset | wire.Step | wire.AskState) -> Frame:
        if isinstance(message, wire.AskState):
            return {"type": "state", "data": self._state()}
        if isinstance(message, wire.Reset):
            session, seen = await self._reset(message.data)
        elif self._session is None or self._told:
            problem = "The episode is over" if self._session else "No episode is open"
            raise Refusal("SESSION_ERROR", f"{problem}. Send reset, with a task_id.")
        else:
            session, seen = self._session, await _act(self._session, message.data)
        self._told = session.remote.episode.over or not session.remote.open or seen.kind == "terminal"
        data = await outcome(session, seen) if self._told else {"observation": seen, "reward": None, "done": False}
        return {"type": "observation", "data": data}

    async def _reset(self, choice: wire.Choice) -> tuple[Session, wire.Observation]:
        case = self._server.case(choice.task_id or choice.task_uid)
        if REFERENCE_SQL in case.backend.tools:
            raise Refusal(
                "VALIDATION_ERROR",
                f"{case.id} has no tools, and OpenEnv can't hand out its database. Open it over MCP, or add tools.",
            )
        await self.leave("reset it")
        self._session = session = await self._server.open(case)
        self._episode_id, episode = choice.episode_id or session.id, session.remote.episode
        seen = observation(session, "reset", task=episode.request, system_instructions=episode.instructions)
        seen.tools, seen.messages = _tools(session), [*episode.history, {"role": "user", "content": episode.request}]
        return session, seen

    def _state(self) -> wire.State:
        if (session := self._session) is None:
            return wire.State()
        state = wire.State(self._episode_id, session.remote.conversation.steps, session.task, "active")
        if session.settled.is_set():
            state.status, state.system_error = ("done", False) if session.trial else ("error", True)
        return state


def observation(session: Session, kind: Any, **fields: Any) -> wire.Observation:
    return wire.Observation(kind, session.task, session.remote.conversation.steps, False, **fields)


async def outcome(session: Session, seen: wire.Observation) -> Frame:
    """End the episode. An error has no reward, and the findings stay in the run, as they tell what was expected."""
    reward = await session.finish()
    if (trial := session.trial) is None:
        seen.kind, seen.reward_type, seen.system_error, seen.error = "error", "system_error", True, session.error
        return {"observation": seen, "reward": None, "done": True}
    seen.kind, seen.reward_type, seen.finish_reason = "terminal", "pass" if reward else "fail", trial.ending
    metadata = {"repeat": trial.repeat, "flags": trial.flags}
    return {"observation": seen, "reward": reward, "done": True, "metadata": metadata}


async def _act(
    session: Session, action: wire.ListTools | wire.CallTool | wire.SubmitMessage | wire.Finish
) -> wire.Observation:
    match action:
        case wire.ListTools():
            return observation(session, "tools", tools=_tools(session))
        case wire.Finish():
            return observation(session, "terminal")
        case wire.SubmitMessage(content=content, terminal_tool_calls=calls):
            # Those calls are never to be run, which holds only beside a tool that ends the conversation.
            ends = {tool.name for tool in session.remote.episode.tools if tool.ends}.intersection(c.name for c in calls)
            news = await _step(session, content or "", calls[: wire.MAX_BATCH] if ends else ())
            return observation(session, "user", user_message=news[-1].text if news else None)
        case wire.CallTool(tool_name=str(name)):
            call = wire.Submitted(name=name, arguments=action.arguments, call_id=action.call_id)
            results = await _call(session, [call])
            seen = observation(session, "tool", tool_name=name, call_id=action.call_id)
            if results:
                seen.tool_result, seen.tool_error = results[0].content, results[0].tool_error
            return seen
    results = await _call(session, action.parallel_tool_calls)
    return observation(session, "tool_batch", tool_results=results)


async def _call(session: Session, calls: Sequence[wire.Submitted]) -> list[wire.CallResult]:
    known = session.remote.conversation.case.agent_tools
    results = []
    for call, message in zip(calls, await _step(session, "", calls), strict=False):
        results.append(result := wire.CallResult(call.name, call.call_id, message.text))
        if message.error and call.name not in known:
            result.tool_error = "tool_not_found"
        elif message.error:
            result.tool_error = "invalid_args" if call.parse_error else "execution_error"
    return results


async def _step(session: Session, text: str, submitted: Sequence[wire.Submitted]) -> list[Message]:
    """A batch is one message from the agent, as it is in the built-in loop."""
    conversation = session.remote.conversation
    try:
        calls = [
            ToolCall(clean(c.name), clean(f"<unparsed: {c.parse_error}>") if c.parse_error else as_json(c.arguments))
            for c in submitted
        ]
    except RecursionError:
        raise Refusal("VALIDATION_ERROR", "The arguments are nested too deeply.") from None

    async def step() -> list[Message]:
        return [] if conversation.ending else await conversation.step(clean(text), calls)

    return await session.remote.run(step) or []


def _tools(session: Session) -> list[wire.Tool]:
    return [wire.Tool(tool.name, tool.description, tool.parameters) for tool in session.remote.episode.tools]


def _error(code: str, message: str) -> Frame:
    return {"type": "error", "data": {"message": message, "code": code}}


async def _send(socket: WebSocket, frame: Frame) -> None:
    await socket.send_text(as_json(msgspec.to_builtins(frame)))
