"""A PostgreSQL URL, kept apart from its password."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import quote, urlencode

import psycopg
from psycopg.conninfo import conninfo_to_dict

from engine.errors import InputError
from engine.redact import redact

Connection = psycopg.Connection[tuple[object, ...]]

_SCHEME = re.compile(r"postgres(ql)?(\+\w+)?://")  # SQLAlchemy's URLs also name a driver
_CONNECT_SECONDS = 10


@dataclass(frozen=True)
class Address:
    """Whatever it leaves out comes from PGHOST, PGPASSWORD and the like."""

    parameters: dict[str, str]
    password: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self._url(None)

    @property
    def url(self) -> str:
        """With the password, so it is for clients alone."""
        return self._url(self.password)

    def at(self, database: str) -> "Address":
        return replace(self, parameters=self.parameters | {"dbname": database})

    def as_used_by(self, connection: Connection) -> "Address":
        """With what the environment supplied, which another process may not be given."""
        info = connection.info
        used = {"host": info.host, "port": str(info.port), "user": info.user}
        return Address(self.parameters | used, info.password or None)

    def connect(self) -> Connection:
        try:
            return psycopg.connect(
                self.url,
                autocommit=True,
                cursor_factory=psycopg.RawCursor,
                client_encoding="utf8",
                connect_timeout=self.parameters.get("connect_timeout", _CONNECT_SECONDS),
            )
        except psycopg.OperationalError as error:
            reason = redact(" ".join(str(error).split()), [self.password or ""])
            raise InputError(f"{self} can't be reached: {reason}") from None

    def _url(self, password: str | None) -> str:
        rest = dict(self.parameters)
        user, database = quote(rest.pop("user", ""), safe=""), quote(rest.pop("dbname", ""), safe="")
        if password:
            user += f":{quote(password, safe='')}"
        place = ""
        if re.fullmatch(r"[\w.-]+", rest.get("host", "")):  # a socket's folder, or a list of hosts, is a parameter
            place = rest.pop("host") + (f":{rest.pop('port')}" if "port" in rest else "")
        url = f"postgresql://{user}{'@' if user else ''}{place}/{database}"
        return f"{url}?{urlencode(rest, safe='/', quote_via=quote)}" if rest else url


def read_address(url: str, where: str) -> Address:
    """No message quotes the URL, since one that is misread may have its password in any part."""
    malformed = InputError(
        f"{where} must be a URL such as postgresql://user@host:5432/database. In a password, write @ as %40, / as %2F "
        "and % as %25."
    )
    scheme = _SCHEME.match(url)
    if not scheme:
        raise malformed
    try:
        parsed = conninfo_to_dict(f"postgresql://{url[scheme.end() :]}")
    except (psycopg.ProgrammingError, UnicodeError):
        raise malformed from None
    parameters = {name: str(value) for name, value in parsed.items()}
    if any("@" in parameters.get(name, "") for name in ("host", "port", "dbname")):
        raise malformed
    if "sslpassword" in parameters:
        raise InputError(f"{where} holds an sslpassword. Put that in PostgreSQL's service file, and name the service.")
    password = parameters.pop("password", None)
    return Address(parameters, password)


def reason(error: psycopg.Error) -> str:
    """What went wrong, without the statement or the row."""
    return error.diag.message_primary or str(error)
