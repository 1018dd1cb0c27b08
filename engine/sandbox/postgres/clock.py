"""The frozen clock: functions of our own, which take the place of PostgreSQL's."""

import re
from datetime import datetime

SCHEMA = "_statecheck"

NOT_CODE = r"""\be'(?:[^'\\]|\\.|'')*'|'[^']*'|"[^"]*"|(?P<tag>\$(?!\d)\w*\$).*?(?P=tag)|--[^\n]*|/\*.*?\*/"""
"""A pattern for SQL's strings, quoted names and comments."""

_FUNCTIONS = dict.fromkeys(("now", "transaction_timestamp", "statement_timestamp", "clock_timestamp"), "timestamptz")
_KEYWORDS = {
    "current_timestamp": "timestamptz",
    "current_date": "date",
    "current_time": "timetz",
    "localtimestamp": "timestamp",
    "localtime": "time",
}
_CLOCK = re.compile(
    rf"""(?P<opening>\b(?:as|do)\s*(?P<quote>\$(?!\d)\w*\$))(?P<body>.*?)(?P=quote)  # of a function, which is code
    |(?P<literal>'now'::text)  # as old servers wrote CURRENT_DATE and the like
    |{NOT_CODE}|\bas\s+(?:{"|".join(_KEYWORDS)})\b(?!\s*\()
    |(?<![\w.$])(?:
        (?:pg_catalog\.)?(?P<function>{"|".join(_FUNCTIONS)})\s*\(\s*\)
        |(?P<keyword>{"|".join(_KEYWORDS)})\b(?:\s*\(\s*\d\s*\))?
    )""",
    re.IGNORECASE | re.DOTALL | re.VERBOSE,
)


def definitions(now: datetime) -> str:
    functions = (
        f'create function {SCHEMA}."{name}"() returns {kind} stable parallel safe language sql'
        f" as $$ select timestamptz '{now.isoformat()}'::{kind} $$"
        for name, kind in (_FUNCTIONS | _KEYWORDS).items()
    )
    return ";".join([f"create schema {SCHEMA}", f"grant usage on schema {SCHEMA} to public", *functions])


def frozen(sql: str) -> str:
    """The SQL, with each reading of the clock sent to our functions."""

    def redirect(found: re.Match[str]) -> str:
        if found["opening"]:
            return found["opening"] + frozen(found["body"]) + found["quote"]
        if found["literal"]:
            return f"{SCHEMA}.now()::text"
        name = found["function"] or found["keyword"]
        return f'{SCHEMA}."{name.lower()}"()' if name else found[0]

    return _CLOCK.sub(redirect, sql)
