"""An agent behind a URL: one POST for each trial."""

from collections.abc import Sequence

import anyio
import httpx
import msgspec

from engine.errors import ModelStopped, ProviderError
from engine.models.transport.network import Network, web_url
from engine.models.transport.pool import Pool
from engine.serve.access import read_token
from engine.serve.command import CRASH_CHARS, MESSAGE_CHARS
from engine.serve.line import Line
from engine.serve.scrub import scrub
from engine.trial.agents import AgentCrash

_OUTAGES = (408, 429, 502, 503, 504)
_NO_TIMEOUT = 1e7  # the trial's own time limit applies


class _Answer(msgspec.Struct):
    message: str | None = None


class Webhook:
    def __init__(self, url: str, token_variable: str | None, where: str, secrets: Sequence[str]) -> None:
        self._url = web_url(url, f"{where}: webhook")
        self._network = Network(self._url, None, None, where)
        token = read_token(token_variable, where, shortest=1) if token_variable else ""
        self._headers = {"authorization": f"Bearer {token}"} if token else {}
        self._secrets = [*secrets, self._url.password, *self._url.params.values()]

    async def __call__(self, line: Line, url: str) -> str | None:
        response = await self._post(line, url)
        status = response.status_code
        if status == 202:
            await anyio.sleep_forever()  # it works on, until it ends the conversation or its time is up
        if response.is_success:
            return scrub(_message(response.content), [url, *self._secrets])[-MESSAGE_CHARS:] or None
        if status in _OUTAGES:
            raise ProviderError(f"The webhook answered {status}.")
        if status < 500 and not line.used:
            kind = ModelStopped if status in (401, 403, 404, 405) or status < 400 else ProviderError
            raise kind(f"The webhook answered {status}. Check its URL and its token.")
        raise AgentCrash(
            f"The webhook answered {status}.\n{scrub(response.text, [url, *self._secrets])[-CRASH_CHARS:]}"
        )

    async def _post(self, line: Line, url: str) -> httpx.Response:
        try:
            # A connection of its own, so that one which breaks was not merely stale.
            async with httpx.AsyncClient(transport=Pool(self._network, _NO_TIMEOUT)) as client:
                return await client.post(self._url, json={"mcp_url": url, **line.briefing}, headers=self._headers)
        except httpx.HTTPError as error:
            reason = scrub(str(error), self._secrets)
            if line.used:
                raise AgentCrash(f"The webhook broke off in mid-trial: {reason}") from None
            raise ProviderError(f"The webhook can't be reached: {reason}") from None


def _message(body: bytes) -> str:
    try:
        return msgspec.json.decode(body, type=_Answer).message or ""
    except (ValueError, RecursionError):
        return ""  # such as "OK": the message is optional
