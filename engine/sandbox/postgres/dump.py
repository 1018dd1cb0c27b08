"""Taking a database's schema with pg_dump, and loading it under a role that is no superuser."""

import os
import re
import subprocess

import psycopg

from engine.errors import InputError
from engine.redact import redact
from engine.sandbox.postgres.address import Address, Connection, reason
from engine.sandbox.postgres.script import portable

LOCK_SECONDS = 10

_OPTIONS = (
    "--encoding=UTF8",
    f"--lock-wait-timeout={LOCK_SECONDS}s",
    *(f"--no-{what}" for what in ("password", "owner", "acl", "tablespaces", "security-labels", "comments")),
    *(f"--no-{what}" for what in ("publications", "subscriptions")),
)
_HEADING = re.compile(r"^--\n-- Name: (.*); Type: ([A-Z ]+); Schema: .*\n--$", re.MULTILINE)
# A trial could write to another database through a foreign table, and user mappings hold passwords.
_NEVER_COPIED = {"FOREIGN DATA WRAPPER", "SERVER", "USER MAPPING", "FOREIGN TABLE", "EVENT TRIGGER"}
# Such as pg_stat_statements, which takes a superuser, and what reads it.
_DISPENSABLE = {"EXTENSION", "VIEW", "MATERIALIZED VIEW"}


def dump(database: Address, part: str) -> str:
    password = {"PGPASSWORD": database.password} if database.password else {}  # arguments show in a list of processes
    try:
        done = subprocess.run(
            ["pg_dump", part, *_OPTIONS, f"--dbname={database}"],
            env=os.environ | password,
            capture_output=True,
            encoding="utf-8",
        )
    except FileNotFoundError:
        raise InputError("Copying a PostgreSQL database needs pg_dump. Install PostgreSQL's client programs.") from None
    if done.returncode:
        raise InputError(f"{database} can't be copied: {redact(done.stderr.strip(), password.values())}")
    return done.stdout


def copy_schema(source: Address, copy: Connection) -> list[str]:
    """Gives a note for each thing that was left out."""
    settings, *entries = _HEADING.split(portable(dump(source, "--schema-only")))
    copy.execute(settings)
    notes = []
    for name, kind, sql in zip(entries[::3], entries[1::3], entries[2::3], strict=True):
        what = f"the {kind.lower()} {name}"
        if kind in _NEVER_COPIED:
            notes.append(f"Left out {what}.")
            continue
        try:
            copy.execute(sql)
        except psycopg.Error as error:
            if kind not in _DISPENSABLE:
                refusal = f"The test server refused {what} of {source}: {reason(error)}."
                advice = "Give the server or its role what is lacking, or name another with --server."
                raise InputError(" ".join([*notes, refusal, advice])) from None
            notes.append(f"Left out {what}: {reason(error)}.")
    return notes
