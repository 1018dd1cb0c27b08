import argparse
import shlex
import shutil
import tempfile
from pathlib import Path

import anyio

from engine.cli import DONE
from engine.cli.scaffold import DOMAIN, write_around_copy, write_sample
from engine.errors import InputError
from engine.files.writing import as_input_error
from engine.terminal import printable, say

_WARNING = (
    "Warning: whatever rows your tools return will reach the providers of the models you test, and are kept in each "
    "run. To withhold some, run init again with --exclude TABLE or --mask TABLE.COLUMN."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="FOLDER")
    parser.add_argument("--from-db", type=Path, metavar="FILE", help="start from a copy of this SQLite database")
    parser.add_argument("--exclude", action="append", default=[], metavar="TABLE", help="leave it out; may be repeated")
    parser.add_argument(
        "--mask", action="append", default=[], metavar="TABLE.COLUMN", help="replace its values; may be repeated"
    )


def run(args: argparse.Namespace) -> int:
    folder: Path = args.folder
    if (args.exclude or args.mask) and not args.from_db:
        raise InputError("--exclude and --mask apply to a copy of your database. Add --from-db FILE.")
    notes: list[str] = []
    with as_input_error(f"{folder} can't be written", "Choose another folder."):
        for path in (folder / "campaign.toml", folder / "backends" / DOMAIN, folder / "tasks" / DOMAIN):
            if path.exists() or path.is_symlink():
                raise InputError(f"{path} exists, and init never overwrites. Choose another folder.")
        # Built aside, so that a failure leaves nothing half-written.
        with tempfile.TemporaryDirectory() as scratch:
            if args.from_db:
                notes = [*anyio.run(write_around_copy, Path(scratch), args.from_db, args.exclude, args.mask), _WARNING]
            else:
                write_sample(Path(scratch))
            written = _move(Path(scratch), folder)
    print(printable("\n".join(map(str, written))))
    campaign = shlex.quote(str(folder / "campaign.toml"))
    notes += ["Next:", f"  statecheck validate {campaign}", f"  statecheck {campaign}"]
    say("\n".join(notes))
    return DONE


def _move(staged: Path, folder: Path) -> list[Path]:
    moves = {path: folder / path.relative_to(staged) for path in sorted(staged.rglob("*")) if path.is_file()}
    for target in moves.values():
        target.parent.mkdir(parents=True, exist_ok=True)
    for path, target in moves.items():
        shutil.move(path, target)
    return list(moves.values())
