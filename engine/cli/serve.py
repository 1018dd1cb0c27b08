import argparse
import os
import signal
from contextlib import AbstractAsyncContextManager
from pathlib import Path

import anyio

from engine.cli import DONE, INTERRUPTED
from engine.config.campaign import Campaign, load_campaign
from engine.errors import InputError
from engine.mcp.access import bind, is_loopback, read_token, require_extra, url_of
from engine.output import print_output
from engine.records.folders import run_folder
from engine.running.loop import run_loop
from engine.terminal import counted, say

TOKEN_VARIABLE = "STATECHECK_TOKEN"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Ctrl-C stops it with exit status 130, and SIGTERM with 0."
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")
    parser.add_argument("--port", type=int, required=True, metavar="N", help="0 takes any free one, and prints it")
    parser.add_argument("--host", default="127.0.0.1", help=f"any but loopback needs a token in {TOKEN_VARIABLE}")
    parser.add_argument("--output", type=Path, metavar="RUN", help="default: the campaign's output, with -served added")
    parser.add_argument("--fresh", action="store_true", help="start a new run beside the old one")
    parser.add_argument(
        "--idle-seconds", type=float, default=600.0, metavar="S", help="the silence that ends an episode (default: 600)"
    )


def run(args: argparse.Namespace) -> int:
    require_extra("serve")
    if not 0 < args.idle_seconds <= 1e7:
        raise InputError("--idle-seconds must be more than 0, and at most 10,000,000.")
    token = None
    if os.environ.get(TOKEN_VARIABLE) or not is_loopback(args.host):
        token = read_token(TOKEN_VARIABLE, f"Serving on {args.host or 'every address'}")
    campaign = load_campaign(args.campaign)

    from engine.serve.server import serving

    output = run_folder(Path(f"{campaign.output}-served"), args.output, fresh=args.fresh)
    with bind(args.host, args.port, "serve") as listener:
        server = serving(campaign, output, listener, token, args.idle_seconds)
        return run_loop(_serve, server, campaign, output, url_of(listener))


async def _serve(server: AbstractAsyncContextManager[None], campaign: Campaign, output: Path, url: str) -> int:
    async with server:
        with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
            _announce(campaign, output, url)
            return INTERRUPTED if await anext(signals) == signal.SIGINT else DONE


def _announce(campaign: Campaign, output: Path, url: str) -> None:
    tasks = counted(len(campaign.cases), "task")
    say(f"Serving {tasks} over OpenEnv (/ws) and MCP (/mcp), into {output}. Ctrl-C stops it.")
    if campaign.settings.user is None:
        say("There is no [user], so each task's script plays the user.")
    if "judge" not in campaign.config.models and (count := sum(bool(c.rubrics) for c in campaign.cases.values())):
        say(f"No model is the [judge], so the rubrics of {count:,} tasks have no part in their rewards.")
    print_output(url)
