"""An agent behind a URL: one POST for each trial.

There is one more POST whenever a guard objects. With a `callback`, the run uses one worker.

- 408, 429, 502, 503, 504 or no connection is an error, unless the conversation is already over.
- Before the agent's first call, a redirect, 401, 403, 404 or 405 stops the entry. Another 4xx or a dropped connection
  is an error.
- Any other failure is the agent's crash, and is graded.
"""

from collections.abc import Collection

import anyio
import httpx
import msgspec

from engine.agents.external import AgentCrash
from engine.agents.over_mcp import CRASH_CHARS, MESSAGE_CHARS, LaunchedAgent
from engine.agents.protocol import AgentContext
from engine.agents.settings import AgentSettings
from engine.errors import ModelStopped, ProviderError
from engine.mcp.access import read_token
from engine.mcp.episode import RemoteEpisode
from engine.models.transport.network import Network, web_url
from engine.models.transport.pool import Pool
from engine.redact import redact
from engine.suites.protocol import Case

_OUTAGES = (408, 429, 502, 503, 504)
_NO_TIMEOUT = 1e7  # the trial's own time limit applies


class _Response(msgspec.Struct):
    message: str | None = None


class WebhookAgent(LaunchedAgent):
    key = "webhook"

    def __init__(self, settings: AgentSettings, context: AgentContext) -> None:
        super().__init__(settings, context)
        self._url = web_url(settings.webhook or "", f"{context.where}: webhook")
        self._network = Network(self._url, None, None, context.where)
        self._secrets = self.secrets(self._url.password, *self._url.params.values())

    def check(self, cases: Collection[Case]) -> None:
        super().check(cases)
        self._headers()

    def _headers(self) -> dict[str, str]:
        if variable := self.settings.webhook_token_env:
            return {"authorization": f"Bearer {read_token(variable, self.context.where, shortest=1)}"}
        return {}

    async def launch(self, remote: RemoteEpisode, url: str) -> str | None:
        response = await self._post(remote, url)
        status = response.status_code
        secrets = [url, *filter(None, [remote.episode.database_url, remote.episode.model_url]), *self._secrets]
        if status == 202:
            await anyio.sleep_forever()  # it works on, until it ends the conversation or its time is up
        if response.is_success:
            return redact(_message(response.content), secrets)[-MESSAGE_CHARS:] or None
        if status in _OUTAGES:
            raise ProviderError(f"The webhook answered {status}.")
        if status < 500 and not await _has_begun(remote):
            kind = ModelStopped if status in (401, 403, 404, 405) or status < 400 else ProviderError
            raise kind(f"The webhook answered {status}. Check its URL and its token.")
        raise AgentCrash(f"The webhook answered {status}.\n{redact(response.text, secrets)[-CRASH_CHARS:]}")

    async def _post(self, remote: RemoteEpisode, url: str) -> httpx.Response:
        try:
            # A connection of its own, so that one which breaks was not merely stale.
            async with httpx.AsyncClient(transport=Pool(self._network, _NO_TIMEOUT)) as client:
                return await client.post(self._url, json={"mcp_url": url, **remote.briefing}, headers=self._headers())
        except httpx.HTTPError as error:
            reason = redact(str(error), self._secrets)
            if await _has_begun(remote):
                raise AgentCrash(f"The webhook broke off in mid-trial: {reason}") from None
            raise ProviderError(f"The webhook can't be reached: {reason}") from None


async def _has_begun(remote: RemoteEpisode) -> bool:
    """An agent with tools of its own may have written without making a call."""
    sandbox = remote.conversation.environment.sandbox
    if remote.used or not sandbox.address:
        return remote.used
    await sandbox.read_state()
    return bool(sandbox.effects)


def _message(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Response).message or ""
    except (ValueError, RecursionError):
        return ""  # such as "OK": the message is optional
