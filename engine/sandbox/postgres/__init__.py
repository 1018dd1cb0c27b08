"""Trials on PostgreSQL: each has a database of its own, cloned from a template that the backend's folder fills."""

from importlib.util import find_spec

from engine.errors import InputError

if find_spec("psycopg") is None:
    raise InputError("PostgreSQL needs an extra. Install it with: pip install 'statecheck[postgres]'")
