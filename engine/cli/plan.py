import argparse
from pathlib import Path

from engine.cli import DONE
from engine.config import estimate
from engine.config.campaign import load_campaign
from engine.config.plan import plan
from engine.records.spend import Spend
from engine.terminal import duration, printable

_ASSUMPTIONS = f"""\
This is an estimate, and nothing was spent. It assumes that:
- every trial is still to run, and an agent makes {estimate.CALL_RATIO:g} calls for each one of the reference solution;
- a token is {estimate.CHARS_PER_TOKEN} characters, a tool result {estimate.RESULT_TOKENS} tokens, and a model's \
answer {estimate.OUTPUT_TOKENS} with its reasoning;
- a model that plays the user replies at least {estimate.USER_TURNS} times;
- a conversation's earlier turns are read from the provider's cache ("uncached" is the cost if they are not);
- a call takes {estimate.SECONDS_PER_CALL:g} s, and only the campaign's concurrency, rpm and tpm hold it back."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("campaign", type=Path, metavar="CAMPAIGN.toml")


def run(args: argparse.Namespace) -> int:
    selection = load_campaign(args.campaign).select()
    settings, planned = selection.campaign.settings, plan(selection)
    models, tasks, repeats = len(selection.agents), len(selection.cases), selection.repeats
    print(f"{models} models x {tasks:,} tasks x {repeats} repeats = {models * tasks * repeats:,} trials\n")
    width = max(map(len, [*planned.spend, "total"]))
    print(f"{'':<{width}} {'calls':>11} {'tokens':>15} {'cost':>12} {'uncached':>12}")
    total = Spend.nothing()
    for name, spend in planned.spend.items():
        _print_row(name.ljust(width), spend)
        total.add(spend)
    _print_row("total".ljust(width), total)
    limit, seconds = max(planned.seconds.items(), key=lambda item: item[1])
    print(printable(f"\nTime: about {duration(seconds)}, set by {limit}."))
    if (budget := settings.budget_usd) and total.usd and total.usd > budget:
        print(f"budget_usd = {budget:g} would stop the run about {budget / total.usd:.0%} of the way.")
    print(f"\n{_ASSUMPTIONS}")
    return DONE


def _print_row(label: str, spend: Spend) -> None:
    cost, uncached = ("unknown" if usd is None else f"${usd:,.2f}" for usd in (spend.usd, spend.list_usd))
    print(printable(f"{label} {spend.calls:>11,} {spend.tokens:>15,} {cost:>12} {uncached:>12}"))
