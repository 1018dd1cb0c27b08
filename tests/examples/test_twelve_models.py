"""The 12-model example, streamed over TLS from the strict fake provider, with the reference agent as every model."""

import json
import os
import re
import ssl
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import trustme

from benchmarks.provider import Provider, judge, reference, user
from engine.models.presets import PRESETS
from engine.models.prices import Billing, look_up
from engine.models.resolved import resolve
from engine.models.settings import Endpoint, ModelSettings
from engine.records.spend import Spend
from engine.suites.prompts import JUDGE_FORM
from tests.thinkingbox.reference import checkout, framework

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "examples" / "thinkingbox-12-models" / "campaign.toml").read_text()
SETTINGS = tomllib.loads(EXAMPLE)
KEY = "the-fake-provider-s-key"


def on_loopback(text, url):
    """The campaign with one repeat, and with every endpoint at `url`."""
    named = {played["endpoint"] for played in (*SETTINGS["models"], SETTINGS["user"], SETTINGS["judge"])}
    address = f'base_url = "{url}", ca_file = "ca.pem", proxy = ""'
    added = "".join(f"{name} = {{ {address} }}\n" for name in named - SETTINGS["endpoints"].keys())
    text = text.replace("{ preset", f"{{ {address}, preset").replace("[endpoints]\n", f"[endpoints]\n{added}")
    endpoints = tomllib.loads(text)["endpoints"]
    assert {endpoints[name]["base_url"] for name in named} == {url}
    return text.replace("repeats = 20", "repeats = 1")


def engine(*arguments):
    keys = {preset.api_key_env: KEY for preset in PRESETS.values() if preset.api_key_env}
    command = [sys.executable, "-m", "engine", *arguments]
    return subprocess.run(command, cwd=ROOT, env=os.environ | keys, capture_output=True, text=True, timeout=3000)


def run_example(folder, text, budgets=(100,)):
    """Run it under each budget in turn, and give the report's models."""
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(tls)
    authority.cert_pem.write_to_path(folder / "ca.pem")
    campaign, unstreamed = folder / "campaign.toml", set()

    def answer(request):
        if not request.stream:
            unstreamed.add(request.model)
        if request.model != SETTINGS["user"]["model"]:
            return agent(request)
        is_judge = JUDGE_FORM in request.system or "yes or no" in request.system.lower()  # ours, or ThinkingBox's
        return judge(request) if is_judge else user(request)

    with Provider(answer, key=KEY, tls=tls).in_thread() as provider:
        text = on_loopback(text, provider.url)
        campaign.write_text(text)
        listed = engine("tasks", campaign, "--json")
        assert listed.returncode == 0, listed.stderr
        agent = reference(json.loads(listed.stdout))
        for budget in budgets:
            campaign.write_text(text.replace("budget_usd = 100 ", f"budget_usd = {budget} "))
            done = engine(campaign)
    assert done.returncode == 0, done.stderr[-3000:]
    assert not provider.stats.rejections
    assert not unstreamed
    return json.loads(engine("report", folder / SETTINGS["output"], "--json").stdout)["models"]


def standard_cost(model):
    """What an OpenAI model's tokens cost at the standard tier, with cache discounts."""
    buckets = ("input", "cached_input", "cache_write", "output", "reasoning")
    spend = Spend(None, None, **{name: round(model["usage"][f"{name}_tokens"]) for name in buckets})
    look_up(model["name"], "openai", "").charge(spend, "default", Billing())
    return spend.usd * model["trials"]


def assert_all_passed(models, trials):
    counts = {model["name"]: (model["passed"], model["failed"], model["errors"]) for model in models}
    assert counts == {model["name"]: (trials, 0, 0) for model in SETTINGS["models"]}
    assert len(counts) == 12


@pytest.mark.parametrize("model", SETTINGS["models"], ids=lambda model: model["name"])
def test_each_model_reasons_and_has_one_host(model):
    endpoints = {name: Endpoint(**fields) for name, fields in SETTINGS["endpoints"].items()}
    settings = ModelSettings(endpoint=model["endpoint"], model=model["model"], params=model["params"])
    route = resolve(settings, endpoints, ROOT, model["name"])
    assert route.reasoning in ("medium", "high")
    assert route.warnings == []


def test_every_model_passes_a_few_bundled_tasks(tmp_path):
    suite = '[[suites]]\nkind = "bundled"\ninclude = ["retail/courier_exception/*"]\n\n'
    models = run_example(tmp_path, re.sub(r"\[\[suites]]\n.*?\n\n", suite, EXAMPLE, count=1, flags=re.DOTALL))
    assert models[0]["passed"] > 1
    assert_all_passed(models, models[0]["passed"])
    for model in models:
        if model["name"].startswith("gpt-"):
            assert model["cost_usd"] == pytest.approx(standard_cost(model) / 2, rel=0.03)


def test_every_model_passes_all_of_thinkingbox(tmp_path):
    """The first budget is too small, and is raised as the example says."""
    text = EXAMPLE.replace('"../../../thinkingbox-data"', json.dumps(str(checkout().resolve())))
    text = text.replace('"../../../thinkingbox"', json.dumps(str(framework().resolve())))
    if not os.environ.get("STATECHECK_EMBEDDING"):
        text = text.replace('search = "embedding"', 'search = "keyword"')
    assert_all_passed(run_example(tmp_path, text, budgets=(100, 20_000)), 507)
