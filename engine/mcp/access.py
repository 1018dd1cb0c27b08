"""What a server needs before it can listen: its libraries, an address and a token."""

import ipaddress
import os
import socket
from importlib.util import find_spec

from engine.errors import InputError

MAX_MESSAGE_BYTES = 2 * 2**20
_SHORTEST_TOKEN = 16


def require_extra(where: str) -> None:
    if not (find_spec("mcp") and find_spec("websockets")):
        raise InputError(f"{where} needs the serve extra. Run: pip install 'statecheck[serve]'")


def read_token(variable: str, where: str, shortest: int = _SHORTEST_TOKEN) -> str:
    token = os.environ.get(variable, "").strip()
    if len(token) < shortest or not (token.isascii() and token.isprintable()):
        length = f" of at least {shortest} characters" if shortest > 1 else ""
        raise InputError(f"{where} needs a token{length}, in ASCII. Set the environment variable {variable} to one.")
    return token


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def bind(host: str, port: int, where: str) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError, TypeError) as error:
        reason = str(getattr(error, "strerror", None) or error).partition(" (")[0].rstrip(".")
        raise InputError(f"{where} can't listen on {host}:{port}: {reason}. Choose another port or host.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def url_of(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
