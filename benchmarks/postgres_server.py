"""A PostgreSQL server of our own, on a Unix socket alone, for the tests and the benchmarks."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def find_programs() -> Path | None:
    found = shutil.which("pg_ctl") or max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None)
    return Path(found).resolve().parent if found else None


@contextmanager
def postgres_server(programs: Path) -> Iterator[str]:
    """Gives the socket's folder. The role `postgres` needs no password, and every other needs its own."""
    # PostgreSQL won't run as root, and a socket's path must be short.
    user = "nobody" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        if user:
            shutil.chown(folder, user)

        def run(program: str, *words: str) -> None:
            command = [str(programs / program), *words, "--pgdata=data"]
            subprocess.run(command, check=True, user=user, cwd=folder, env={}, timeout=120, stdout=subprocess.DEVNULL)

        run("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")
        Path(folder, "data", "pg_hba.conf").write_text("local all postgres trust\nlocal all all password\n")
        run("pg_ctl", "start", "--wait", "--log=log", "-o", f"-k {folder} -c listen_addresses= -c fsync=off")
        try:
            yield folder
        finally:
            run("pg_ctl", "stop", "--wait", "--mode=immediate")
