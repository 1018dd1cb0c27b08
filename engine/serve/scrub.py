"""Keeping secrets out of what is stored of an agent's output."""

import os
import re
from collections.abc import Iterable

_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSW|CREDENTIAL|AUTH|COOKIE", re.I)
_URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/@\s]+)@")
_SHORTEST = 8  # hiding a value such as "1" or "true" would only garble the output


def environment_secrets(variables: Iterable[str]) -> list[str]:
    """The values of these variables and of all that are named like secrets, and the passwords in any URLs."""
    names = {*variables, *filter(_SECRET_NAME.search, os.environ)}
    values = [os.environ.get(name, "").strip() for name in names]
    return values + [password for value in os.environ.values() for password in _URL_PASSWORD.findall(value)]


def scrub(text: str, secrets: Iterable[str]) -> str:
    for secret in sorted(secrets, key=len, reverse=True):
        if len(secret) >= _SHORTEST:
            text = text.replace(secret, "[secret]")
    return text
