"""Keeping secrets out of what is shown and stored."""

import os
import re
from collections.abc import Iterable
from urllib.parse import unquote

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_KEY = re.compile(r"\b(?:sk-|gsk_|xai-|hf_|AIza|(?<=Bearer ))[\w.~+/-]{20,}")
SHORTEST_SECRET = 8


def redact(text: str, secrets: Iterable[str], mask: str = "[secret]") -> str:
    for secret in sorted([secret for secret in secrets if secret and secret in text], key=len, reverse=True):
        # A placeholder key such as "x" must not take the letters out of every word.
        edge = "" if len(secret) >= SHORTEST_SECRET else r"\b"
        text = re.sub(edge + re.escape(secret) + edge, mask, text)
    return text


def without_password_of(url: str, text: str) -> str:
    """Only where the text quotes it in a URL, since a test server's password may be an ordinary word."""
    for password in _URL_PASSWORD.findall(url):
        text = text.replace(f":{password}@", ":[secret]@")
    return text


def without_secrets(text: str, known: Iterable[str] = ()) -> str:
    """For what other people's code raised, which may quote any key that it could reach."""
    return _KEY.sub("[secret]", redact(text, [*likely_secrets((), known), *_URL_PASSWORD.findall(text)]))


def likely_secrets(variables: Iterable[str], others: Iterable[str] = ()) -> list[str]:
    """The values of these variables and of all that are named like secrets, the passwords in any URLs, and `others`.

    Short ones are left out, because hiding a value such as "1" or "true" would only garble the text.
    """
    names = {*variables, *filter(_SECRET_NAME.search, os.environ)}
    values = [os.environ.get(name, "").strip() for name in names]
    given = list(others)
    written = [password for value in (*os.environ.values(), *given) for password in _URL_PASSWORD.findall(value)]
    passwords = [*written, *map(unquote, written)]
    return [secret for secret in (*values, *passwords, *given) if len(secret) >= SHORTEST_SECRET]
