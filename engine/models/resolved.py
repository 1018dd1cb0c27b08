"""A model's settings, checked and merged with its endpoint's: all that is needed to call it and to price it.

`params` can't replace the model, the messages, the tools or streaming. `base_url` may have a query, but no credentials.
At OpenRouter, a call costs what its reply says was charged, plus the host's own charge if you brought your own key.
"""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import httpx
import msgspec
from msgspec.structs import replace

from engine.errors import InputError, suggest
from engine.models.dialects import dialect_for
from engine.models.dialects.vertex_messages import VertexMessages
from engine.models.presets import PRESETS, Preset
from engine.models.prices import Billing, ListPrice, look_up
from engine.models.reasoning import reasoning_effort
from engine.models.settings import Endpoint, ModelSettings
from engine.models.transport.network import Network, web_url
from engine.records.spend import Spend
from engine.records.values import storable

_OWN_PARAMS = {"model", "messages", "input", "system", "instructions", "tools", "stream", "stream_options"}
_OWN_HEADERS = {"content-length", "transfer-encoding", "connection"}
_HEADER_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_HEADER_VALUE = re.compile(r"[ -~]*")
_VERTEX_MODEL = re.compile(r"[A-Za-z0-9@._-]+")  # it becomes part of a path
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z0-9_]{0,23}")


class ResolvedModel:
    """The way to one model. Make one with `resolve`."""

    def __init__(self, settings: ModelSettings, endpoint: Endpoint, preset: Preset, folder: Path, where: str) -> None:
        assert endpoint.api and endpoint.base_url
        self.settings = settings
        self.endpoint_name = settings.endpoint
        self.endpoint = endpoint
        self.model = settings.model
        self.folder = folder.absolute()
        self.dialect = dialect_for(endpoint.api, settings.model, endpoint.base_url, preset.seller)
        if preset is PRESETS["vertex"] and endpoint.api == "anthropic-messages":
            if not _VERTEX_MODEL.fullmatch(settings.model):
                raise InputError(f"{where}: {settings.model!r} can't be a model at Vertex. Give its name alone.")
            self.dialect = VertexMessages(self.dialect.rules, settings.model, bool(endpoint.stream))
        self.params = _merged(self.dialect.defaults | preset.params, settings.params)
        self.chosen_fields = {"model": settings.model} | _merged(preset.params, settings.params)  # without the defaults
        base = web_url(endpoint.base_url, f"{where}: base_url")
        if base.userinfo:
            raise InputError(f"{where}: base_url holds credentials. Pass them with api_key_env or headers_env.")
        self.url = base.copy_with(path=self.dialect.path(base.path.rstrip("/")), fragment=None)
        self.address = str(self.url.copy_with(query=None))  # safe to show: a query can hold a key
        self.network = Network(self.url, endpoint.proxy, endpoint.ca_file, where)
        self._where = where
        self._price = settings.price
        self._seller = preset.seller
        self._is_openrouter = preset.seller == "openrouter" or base.host == "openrouter.ai"
        self._list_price: ListPrice | None = None
        # No seller speaks plain HTTP, so a local server never pays for loading the library.
        self.price_pending = settings.price is None and (preset.seller is not None or base.scheme == "https")

    @property
    def reasoning(self) -> str | None:
        """The reasoning effort that the params set, or None where it is left to the provider."""
        return reasoning_effort(self.params)

    @property
    def warnings(self) -> list[str]:
        """What would make the model's results hard to trust, though it can be called."""
        if self._is_openrouter and not _names_one_host(self.params):
            return [
                f'"{self.model}" is not tied to one of OpenRouter\'s hosts, which differ in quality and price. '
                'Set params = { provider = { only = ["HOST"] } }.'
            ]
        return []

    def require_key(self) -> None:
        """A key's command is looked for, and is not run until a call needs it."""
        self.headers()
        if command := self.endpoint.api_key_command:
            program = command[0]
            if not shutil.which(self.folder / program if "/" in program else program):
                raise InputError(f"{self._where}: the program in api_key_command was not found. Check its path.")

    def headers(self, key: str = "") -> httpx.Headers:
        """The headers of every request, keys included. `key` is what the endpoint's command printed."""
        endpoint = self.endpoint
        headers = httpx.Headers({"host": self.url.netloc.decode(), "user-agent": "statecheck"})
        headers.update({"content-type": "application/json", "accept-encoding": "identity", **self.dialect.headers})
        if endpoint.api_key_env:
            key = self._secret(endpoint.api_key_env)
        if key:
            name = endpoint.api_key_header or "authorization"
            headers[name] = f"Bearer {key}" if name.lower() == "authorization" else key
        headers.update(endpoint.headers)
        headers.update({name: self._secret(variable) for name, variable in endpoint.headers_env.items()})
        return headers

    def secrets(self) -> list[str]:
        """What must not be repeated, should a provider's error quote it."""
        variables = filter(None, [self.endpoint.api_key_env, *self.endpoint.headers_env.values()])
        as_sent = [field.partition("=")[2] for field in self.url.query.decode().split("&")]
        maybe = [*self.endpoint.headers.values(), *self.url.params.values(), *as_sent]
        values = [*map(self._secret, variables), *self.network.secrets, *(text for text in maybe if len(text) > 11)]
        return [*values, *(value.split()[-1] for value in values if value.strip())]

    def pin(self) -> dict[str, Any]:
        """What shapes the model's behaviour."""
        return {"api": self.endpoint.api, "model": self.model, "params": storable(self.params)}

    def price_pin(self) -> dict[str, Any] | None:
        """The rates per million tokens and their source, or None for a model without a price."""
        if self._price:
            return {"source": "campaign", **msgspec.to_builtins(self._price)}
        self.load_price()
        if self._list_price is None:
            return None
        *higher, (_, base) = self._list_price.bands()
        tiers = [{"above_input_tokens": above, **msgspec.to_builtins(price)} for above, price in reversed(higher)]
        return {"source": self._list_price.source, **msgspec.to_builtins(base), **({"tiers": tiers} if tiers else {})}

    def load_price(self) -> None:
        """Slow while `price_pending`, so not for the event loop."""
        if self.price_pending:
            self._list_price = look_up(self.model, self._seller, self.address)
            self.price_pending = False

    def cost(self, spend: Spend, service_tier: str = "", usage: dict[str, Any] | None = None) -> None:
        """Price one call's buckets in place. The campaign's own price goes before anything that the reply says."""
        if self._price:
            self._price.charge(spend)
            return
        self.load_price()
        billing = Billing.read(usage)
        if self._list_price:
            self._list_price.charge(spend, service_tier, billing)
        else:
            spend.usd = spend.list_usd = None
        if self._is_openrouter and billing.charged_usd is not None:
            spend.usd = billing.charged_usd

    def _secret(self, variable: str) -> str:
        value = os.environ.get(variable, "").strip()
        if not value:
            raise InputError(f"{self._where} needs a key. Set the environment variable {variable}.")
        if not _HEADER_VALUE.fullmatch(value):
            raise InputError(f"{self._where}: {variable} holds a line break or a non-ASCII character. Set it again.")
        return value


def resolve(settings: ModelSettings, endpoints: Mapping[str, Endpoint], folder: Path, where: str) -> ResolvedModel:
    """Check a model's settings, with no need of its key or the network. Paths are relative to `folder`."""
    name = settings.endpoint
    if name not in endpoints and name not in PRESETS:
        raise InputError(f'{where} names an unknown endpoint "{name}". {suggest(name, {*endpoints, *PRESETS})}')
    _check_params(settings.params, where)
    where = f'{where}: endpoint "{name}"'
    given = endpoints.get(name, Endpoint())
    if given.preset is not None and given.preset not in PRESETS:
        raise InputError(f'{where} names an unknown preset "{given.preset}". {suggest(given.preset, PRESETS)}')
    preset = PRESETS.get(given.preset or name, Preset("openai-chat"))
    inherited = ["api", "base_url", "stream"]
    if not given.api_key_command:
        # A command prints a bearer token, even for a provider whose own keys have another header.
        inherited += ["api_key_env", "api_key_header"]
    elif given.api_key_env:
        raise InputError(f"{where} has both api_key_env and api_key_command. Remove one.")
    elif not given.api_key_command[0] or any("\0" in word for word in given.api_key_command):
        raise InputError(f"{where}: api_key_command must be a program and its arguments, with no NUL character.")
    endpoint = replace(given, **{key: getattr(preset, key) for key in inherited if getattr(given, key) is None})
    if not endpoint.base_url:
        raise InputError(f'{where} has no base_url. Set base_url = "{preset.url_form}" under [endpoints.{name}].')
    if endpoint.ca_file:
        endpoint.ca_file = str((folder / os.path.expanduser(endpoint.ca_file)).absolute())
    _check_headers(endpoint, where)
    return ResolvedModel(settings, endpoint, preset, folder, where)


def _check_params(params: dict[str, Any], where: str) -> None:
    if own := sorted(_OWN_PARAMS.intersection(params)):
        raise InputError(f'{where}: params sets "{own[0]}", which the engine fills in. Remove it.')
    if params.get("n", 1) != 1:
        raise InputError(f'{where}: params sets "n", but only one reply is read. Use repeats instead.')


def _check_headers(endpoint: Endpoint, where: str) -> None:
    for name in [*endpoint.headers, *endpoint.headers_env, endpoint.api_key_header or "authorization"]:
        if not _HEADER_NAME.fullmatch(name) or name.lower() in _OWN_HEADERS:
            raise InputError(f"{where}: {name!r} is not a header that can be set. Rename or remove it.")
    for name, value in endpoint.headers.items():
        if not _HEADER_VALUE.fullmatch(value):
            raise InputError(f"{where}: header {name} holds a line break or a non-ASCII character. Remove that.")
    for variable in [endpoint.api_key_env or "NONE", *endpoint.headers_env.values()]:
        # Not quoted, because the likely mistake is a key pasted in the name's place.
        if not _VARIABLE.fullmatch(variable):
            raise InputError(f"{where}: api_key_env and headers_env take the NAME of a variable, not the key itself.")


def _names_one_host(params: dict[str, Any]) -> bool:
    match params.get("provider"):
        case {"only": [_]} | {"order": [_], "allow_fallbacks": False}:
            return True
    return False


def _merged(defaults: dict[str, Any], given: dict[str, Any]) -> dict[str, Any]:
    """Tables merge, so that choosing an OpenRouter provider does not turn its fallbacks back on."""
    tables = {
        key: defaults[key] | value
        for key, value in given.items()
        if isinstance(value, dict) and isinstance(defaults.get(key), dict)
    }
    return defaults | given | tables
