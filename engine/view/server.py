"""The HTTP side. It only reads, and only its own page in a browser on this machine can read it."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl

import msgspec

from engine.errors import InputError
from engine.mcp.access import bind, is_loopback
from engine.metrics.summary import summarize
from engine.records.run import Run
from engine.report.html import Page, render_page
from engine.view.index import Index
from engine.view.listing import Filters, list_trials
from engine.view.trial import Address, whole_trial

_SOURCES = Path(__file__).with_name("page")
_PAGE = Page(
    template=_SOURCES / "view.html",
    scripts=[_SOURCES / name for name in ("requests.js", "list.js", "trial.js", "routes.js", "live.js")],
    styles=[_SOURCES / "view.css"],
    connects_to="'self'",
)
_TEXT = "text/plain; charset=utf-8"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "frame-ancestors 'none'",  # the page itself holds the rest of its policy
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class ViewServer(ThreadingHTTPServer):
    """It has threads because browsers keep idle connections open, but works out one answer at a time."""

    def __init__(self, runs: Sequence[Run], port: int) -> None:
        self._index = Index(runs)
        self._lock = threading.Lock()
        self._page, self._page_version = b"", ""
        super().__init__(("127.0.0.1", port), _Handler, bind_and_activate=False)
        self.socket.close()
        self.socket = bind("127.0.0.1", port, "view")

    def answer(self, path: str, query: dict[str, str]) -> tuple[HTTPStatus, str, bytes]:
        with self._lock:
            self._index.refresh()
            found: object
            match path:
                case "/":
                    return HTTPStatus.OK, "text/html; charset=utf-8", self._current_page()
                case "/version":
                    found = self._index.version
                case "/trials":
                    found = list_trials(self._index, msgspec.convert(query, Filters, strict=False))
                case "/trial":
                    found = whole_trial(self._index, msgspec.convert(query, Address, strict=False))
                case _:
                    return HTTPStatus.NOT_FOUND, _TEXT, b"There is nothing at this address."
        return HTTPStatus.OK, "application/json", msgspec.json.encode(found)

    def _current_page(self) -> bytes:
        runs, version = self._index.runs, self._index.version
        if version != self._page_version:
            page = render_page(_PAGE, summarize(runs), runs, version=version)
            self._page, self._page_version = page.encode(errors="replace"), version
        return self._page


class _Handler(BaseHTTPRequestHandler):
    server: ViewServer

    def do_GET(self) -> None:
        path, _, query = self.path.partition("?")
        if self._is_from_another_site(path):
            self._send(HTTPStatus.FORBIDDEN, _TEXT, b"Open this page directly, at 127.0.0.1 or localhost.")
            return
        try:
            self._send(*self.server.answer(path, dict(parse_qsl(query))))
        except msgspec.ValidationError as error:
            self._send(HTTPStatus.BAD_REQUEST, _TEXT, f"This address can't be used: {error}".encode())
        except InputError as error:
            self._send(HTTPStatus.NOT_FOUND, _TEXT, str(error).encode(errors="replace"))

    def _is_from_another_site(self, path: str) -> bool:
        """A site can point its own name at loopback, so the name is checked. Its links may lead to the page."""
        host = self.headers.get("Host", "").rsplit(":", 1)[0].strip("[]")
        own = self.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        followed_link = path == "/" and self.headers.get("Sec-Fetch-Dest") == "document"
        return not (is_loopback(host) and (own or followed_link))

    def _send(self, status: HTTPStatus, content_type: str, body: bytes) -> None:
        self.send_response(status)
        for name, value in (_HEADERS | {"Content-Type": content_type, "Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        with suppress(ConnectionError):  # the reader has moved on
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for each request would fill the terminal, since the page polls."""
