"""Serve the fake provider until interrupted. Its URL goes to standard output, and GET /stats says what it saw."""

import argparse
import json
import ssl
from contextlib import suppress
from pathlib import Path
from threading import Event

from benchmarks.provider import Provider, Script, flaky, idle, judge, reference, user


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.provider",
        description=__doc__,
        epilog="Models: idle, user and judge; with --tasks, also reference and flaky.",
    )
    parser.add_argument("--tasks", type=Path, help="a file with the output of `statecheck tasks --json`")
    parser.add_argument("--port", type=int, default=0)
    parser.add_argument("--key", help="the only API key to accept")
    parser.add_argument("--delay", type=float, default=0.0, help="seconds before each answer")
    parser.add_argument("--token-seconds", type=float, default=0.0, help="seconds between the events of a stream")
    parser.add_argument(
        "--reply-tokens", type=int, nargs=2, metavar=("LEAST", "MOST"), help="pad replies, with one event a token"
    )
    parser.add_argument("--tls", type=Path, nargs=2, metavar=("CERTIFICATE", "KEY"), help="PEM files, to serve HTTPS")
    parser.add_argument("--rpm", type=int)
    parser.add_argument("--tpm", type=int)
    parser.add_argument("--output-tpm", type=int)
    parser.add_argument("--fault-rate", type=float, default=0.0)
    parser.add_argument("--stall-seconds", type=float, default=5.0)
    parser.add_argument("--no-reasoning", dest="reasoning", action="store_false")
    settings = vars(parser.parse_args())
    port, listing = settings.pop("port"), settings.pop("tasks")
    if settings["reply_tokens"]:
        settings["reply_tokens"] = tuple(settings["reply_tokens"])
    if files := settings["tls"]:
        settings["tls"] = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        try:
            settings["tls"].load_cert_chain(*files)
        except OSError as error:
            parser.error(f"--tls: {error}")
    scripts: dict[str, Script] = {"idle": idle, "user": user, "judge": judge}
    if listing:
        try:
            tasks = json.loads(listing.read_bytes())
        except (OSError, ValueError) as error:
            parser.error(f"{listing}: {error}")
        scripts |= {"reference": reference(tasks), "flaky": flaky(tasks)}
    with Provider(scripts, **settings).in_thread(port) as provider, suppress(KeyboardInterrupt):
        print(provider.url, flush=True)
        Event().wait()


if __name__ == "__main__":
    main()
