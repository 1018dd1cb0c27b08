import argparse
import shlex
import shutil
import tempfile
from pathlib import Path

import anyio

from engine.cli import DONE
from engine.cli.scaffold import DOMAIN, write_around_postgres, write_around_sqlite, write_sample
from engine.errors import InputError
from engine.files.writing import as_input_error
from engine.output import print_output
from engine.sandbox.masking import Privacy
from engine.terminal import printable, say

_WARNING = (
    "Warning: whatever rows your tools return will reach the providers of the models you test, and are kept in each "
    "run. To withhold some, run init again with --exclude TABLE or --mask TABLE.COLUMN."
)
_PRIVACY_HELP = """\
--exclude also drops the views, triggers and full-text indexes that depend on
the table. If a kept table refers to it, PostgreSQL loses that foreign key, and
for SQLite backend.toml gets foreign_keys = false.

--mask draws random values of the same kind, and new ones each time. Equal
values stay equal, so how often each occurs still shows. Columns that foreign
keys tie to a masked one are masked too.

A masked value is also replaced where it stands as whole words in other columns:
  - An email address, a code or a number of seven digits or more gets the same
    random value in every column.
  - Several words, such as a full name, get unrelated letters in every column.
  - One word, such as a first name, gets unrelated letters only in related
    tables: its own, those that refer to it, and those that their triggers fill.
In related tables, a text column is masked too if nine-tenths of it repeats a
masked column. Name any other such copy with --mask.

init lists the columns in which it left masked words. --chase and --no-chase
take TABLE.COLUMN, or a glob such as '*'.

Never replaced in other columns: dates, text under four characters, parts of a
value, other spellings, BLOBs, and the text of the schema.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _PRIVACY_HELP, argparse.RawDescriptionHelpFormatter
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument(
        "--from-db", metavar="DATABASE", help="start from a copy of this SQLite file, or this postgresql:// URL"
    )
    parser.add_argument("--server", metavar="URL", help="the PostgreSQL server for trials, if not that of --from-db")
    parser.add_argument("--exclude", action="append", default=[], metavar="TABLE", help="leave it out; may be repeated")
    parser.add_argument(
        "--mask", action="append", default=[], metavar="TABLE.COLUMN", help="replace its values; may be repeated"
    )
    parser.add_argument(
        "--chase", action="append", default=[], metavar="COLUMNS", help="replace masked words here too; a glob"
    )
    parser.add_argument(
        "--no-chase", action="append", default=[], metavar="COLUMNS", help="replace no masked values here; a glob"
    )


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    if (args.exclude or args.mask) and not args.from_db:
        raise InputError("--exclude and --mask apply to a copy of your database. Add --from-db FILE.")
    if (args.chase or args.no_chase) and not args.mask:
        raise InputError("--chase and --no-chase say where masked values are replaced. Add --mask TABLE.COLUMN.")
    if args.server and not _is_url(args.from_db or ""):
        raise InputError("--server is for a copy of a PostgreSQL database. Add --from-db postgresql://…")
    notes: list[str] = []
    with as_input_error(f"{folder} can't be written", "Choose another folder."):
        for path in (folder / "campaign.toml", folder / "backends" / DOMAIN, folder / "tasks" / DOMAIN):
            if path.exists() or path.is_symlink():
                raise InputError(f"{path} exists, and init never overwrites. Choose another folder.")
        # Built aside, so that a failure leaves nothing half-written.
        with tempfile.TemporaryDirectory() as scratch:
            if args.from_db:
                notes = [*anyio.run(_write_around_copy, Path(scratch), args), _WARNING]
            else:
                write_sample(Path(scratch))
            written = _move(Path(scratch), folder)
    print_output(printable("\n".join(map(str, written))))
    campaign = shlex.quote(str(folder / "campaign.toml"))
    notes += ["Next:", f"  statecheck validate {campaign}", f"  statecheck {campaign}"]
    say("\n".join(notes))
    return DONE


async def _write_around_copy(project: Path, args: argparse.Namespace) -> list[str]:
    privacy = Privacy(args.exclude, args.mask, args.chase, args.no_chase)
    if _is_url(args.from_db):
        return await write_around_postgres(project, args.from_db, args.server, privacy)
    return await write_around_sqlite(project, Path(args.from_db), privacy)


def _is_url(source: str) -> bool:
    """A connection string counts too, so that its password is never quoted as the name of a missing file."""
    return "://" in source or "password=" in source


def _move(staged: Path, folder: Path) -> list[Path]:
    moves = {path: folder / path.relative_to(staged) for path in sorted(staged.rglob("*")) if path.is_file()}
    for target in moves.values():
        target.parent.mkdir(parents=True, exist_ok=True)
    for path, target in moves.items():
        shutil.move(path, target)
    return list(moves.values())
