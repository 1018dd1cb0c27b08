"""`view`: a live page over every trial of one or more runs."""

import argparse
from pathlib import Path

from engine.cli import DONE
from engine.mcp.access import url_of
from engine.output import print_output
from engine.records.folders import mention_newer_runs
from engine.records.run import Run
from engine.terminal import say
from engine.view.server import ViewServer

_PORT = 8765


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("runs", nargs="+", type=Path, metavar="RUN", help="a run folder, finished or in progress")
    parser.add_argument("--port", type=int, default=_PORT, metavar="N", help=f"0 takes any free one (default: {_PORT})")


def run(args: argparse.Namespace) -> int:
    mention_newer_runs(*args.runs)
    with ViewServer([Run(path) for path in args.runs], args.port) as server:
        say("Open this address in a browser. Ctrl-C stops the server.")
        print_output(url_of(server.socket))
        server.serve_forever()
    return DONE
