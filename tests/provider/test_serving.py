import json
import ssl
import subprocess
import sys
from pathlib import Path
from urllib.request import urlopen

import aiohttp
import anyio
import pytest
import trustme

from benchmarks.provider import Provider, Request, Turn, flaky, idle, reference, user
from benchmarks.provider.exchange import Tools

pytestmark = pytest.mark.anyio


async def ask(provider, model="m", **options):
    body = {"model": model, "messages": [{"role": "user", "content": "Hi"}]}
    async with (
        aiohttp.ClientSession() as http,
        http.post(f"{provider.url}/chat/completions", json=body, **options) as reply,
    ):
        return reply.status, reply.headers, await reply.json()


def conversation(*turns, model="m"):
    return Request(model=model, system="", tools=Tools(), messages=list(turns))


def listed(request, booking):
    return {"request": request, "reference": [{"tool": "cancel", "arguments": {"id": booking}}], "reply": "Cancelled."}


@pytest.mark.parametrize("limit_headers", [True, False])
async def test_a_request_over_the_quota_is_told_when_to_return(limit_headers):
    async with Provider(idle, rpm=1, limit_headers=limit_headers).serving() as provider:
        assert (await ask(provider))[0] == 200
        status, headers, body = await ask(provider)
    assert (status, body["error"]["code"]) == (429, "rate_limit_exceeded")
    assert 0 < int(headers["retry-after"]) <= 60
    assert headers.get("x-ratelimit-limit-requests") == ("1" if limit_headers else None)
    assert (provider.stats.total.answered, provider.stats.total.refused) == (1, 1)


async def test_faults_follow_the_seed():
    async def statuses(seed):
        async with Provider(idle, seed=seed, fault_rate=0.5, faults=("server", "rate_limit")).serving() as provider:
            return [(await ask(provider))[0] for _ in range(20)]

    first = await statuses(1)
    assert set(first) == {200, 429, 500}
    assert first == await statuses(1) != await statuses(2)


async def test_trouble_lasts_until_it_is_lifted_and_spares_other_models():
    async with Provider(idle, trouble={"a": "no_credit"}).serving() as provider:
        assert (await ask(provider, "a"))[2]["error"]["type"] == "insufficient_quota"
        assert (await ask(provider, "b"))[0] == 200
        provider.settings.trouble.clear()
        provider.settings.served["a"] = "a-mini"
        assert (await ask(provider, "a"))[2]["model"] == "a-mini"


async def test_requests_are_in_flight_until_their_client_leaves():
    async with Provider(idle, trouble={"*": "stall"}).serving() as provider:
        total = provider.stats.total
        with anyio.fail_after(30):
            async with anyio.create_task_group() as clients:
                for model in "aab":
                    clients.start_soon(ask, provider, model)
                while total.in_flight < 3:
                    await anyio.sleep(0.01)
                clients.cancel_scope.cancel()
            while total.in_flight:
                await anyio.sleep(0.01)
    assert (total.peak, provider.stats.models["a"].peak) == (3, 2)
    assert 0 < total.mean_in_flight <= 3


async def test_it_serves_tls():
    authority = trustme.CA()
    server, client = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), ssl.create_default_context()
    authority.issue_cert("127.0.0.1").configure_cert(server)
    authority.configure_trust(client)
    with Provider(idle, tls=server).in_thread() as provider:
        assert provider.url.startswith("https:")
        assert (await ask(provider, ssl=client))[0] == 200


def test_it_runs_as_a_command(tmp_path):
    authority, client, pem = trustme.CA(), ssl.create_default_context(), tmp_path / "server.pem"
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    authority.configure_trust(client)
    command = [sys.executable, "-m", "benchmarks.provider", "--tls", pem, pem]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, cwd=Path(__file__).parents[2]) as server:
        try:
            url = server.stdout.readline().strip()
            body = b'{"model": "judge", "input": "Is it so?"}'
            reply = json.load(urlopen(f"{url}/responses", body, context=client))
            stats = json.load(urlopen(url.replace("/v1", "/stats"), context=client))
            assert reply["output"][-1]["content"][0]["text"] == "yes"
            assert stats["models"]["judge"]["answered"] == 1
        finally:
            server.kill()


def test_the_reference_asks_the_user_when_two_tasks_open_alike():
    script = reference([listed("Cancel it.", "B-1"), listed("Cancel it.", "B-2")])
    turns = [Turn("user", "Cancel it.")]
    question = script(conversation(*turns))
    assert not question.calls
    told = user(conversation(Turn("user", "<situation>Your booking is B-2.</situation>")))
    turns += [Turn("assistant", question.text), Turn("user", told.text)]
    assert script(conversation(*turns)).calls[0].arguments == {"id": "B-2"}
    assert script(conversation(*turns, Turn("assistant"), Turn("tool"))).text == "Cancelled. <DONE>"


def test_each_flaky_model_gives_up_on_tasks_of_its_own():
    tasks = [listed(f"Cancel {n}.", "B") for n in range(50)]

    def abandoned(model):
        script = flaky(tasks)
        return {t["request"] for t in tasks if not script(conversation(Turn("user", t["request"]), model=model)).calls}

    assert 10 < len(abandoned("a")) < 30
    assert abandoned("a") == abandoned("a") != abandoned("b")
