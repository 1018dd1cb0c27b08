"""The proxy and the certificates by which an endpoint is reached.

A proxy is an http:// or https:// URL. Without one, HTTPS_PROXY, HTTP_PROXY, ALL_PROXY and NO_PROXY apply. Certificates
are always checked: against `ca_file`, or else SSL_CERT_FILE, SSL_CERT_DIR or certifi.
"""

import base64
import functools
import ipaddress
import os
import ssl
import urllib.request

import httpx

from engine.errors import InputError


class Network:
    """Settings come first, and then the environment."""

    def __init__(self, url: httpx.URL, proxy: str | None, ca_file: str | None, where: str) -> None:
        self.url = url
        self._ca_file = ca_file
        self._where = where
        source = "the environment's proxy" if proxy is None else "proxy"
        proxy = _environment_proxy(url) if proxy is None else proxy
        self.proxy = web_url(proxy if "://" in proxy else f"http://{proxy}", f"{where}: {source}") if proxy else None
        self.proxy_headers = b""
        self.secrets: list[str] = []
        if self.proxy and self.proxy.userinfo:
            token = base64.b64encode(f"{self.proxy.username}:{self.proxy.password}".encode())
            self.proxy_headers = b"proxy-authorization: Basic %b\r\n" % token
            self.secrets = [token.decode(), self.proxy.password or self.proxy.username]
        if ca_file or url.scheme == "https" or (self.proxy and self.proxy.scheme == "https"):
            self.tls()

    def tls(self) -> ssl.SSLContext:
        cert_file = os.environ.get("SSL_CERT_FILE")
        try:
            return _context(self._ca_file, cert_file, os.environ.get("SSL_CERT_DIR"))
        except (OSError, ValueError):
            source = f"ca_file {self._ca_file}" if self._ca_file else f"SSL_CERT_FILE {cert_file}"
            raise InputError(f"{self._where}: can't read {source}. Name a file of PEM certificates.") from None


def web_url(text: str, what: str) -> httpx.URL:
    """The message leaves the text out, as it may hold credentials."""
    try:
        url = httpx.URL(text)
        url.raw_host.decode().encode("idna")  # as a look-up would, which fails on an empty or overlong label
        if url.scheme in ("http", "https") and url.host and b"%" not in url.raw_host and 0 < port(url) < 65536:
            return url
    except (httpx.InvalidURL, UnicodeError):
        pass
    raise InputError(f"{what} is not an http:// or https:// URL. Write it like http://127.0.0.1:8000.")


def port(url: httpx.URL) -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


@functools.cache
def _context(ca_file: str | None, *_environment: str | None) -> ssl.SSLContext:
    """Cached, because reading the public authorities takes tens of milliseconds."""
    return ssl.create_default_context(cafile=ca_file) if ca_file else httpx.create_ssl_context()


def _environment_proxy(url: httpx.URL) -> str:
    proxies = urllib.request.getproxies()
    if any(_exempts(rule.strip().lower(), url) for rule in proxies.get("no", "").split(",")):
        return ""
    return proxies.get(url.scheme) or proxies.get("all", "")


def _exempts(rule: str, url: httpx.URL) -> bool:
    """Whether one NO_PROXY entry covers the URL: `*`, an address range, or a domain with an optional port."""
    try:
        return ipaddress.ip_address(url.host) in ipaddress.ip_network(rule.strip("[]"), strict=False)
    except ValueError:
        domain = "." + rule.lstrip("*.")
        return rule == "*" or f".{url.host}".endswith(domain) or f".{url.host}:{port(url)}".endswith(domain)
