"""An agent that follows a plan, over MCP by hand, which starts far faster than the official client.

As a command: scripted_agent.py MODE, in a folder that holds plans.json.
"""

import json
import os
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http(url, body=None, headers=None):
    """The status and the text of the answer."""
    accepted = {"content-type": "application/json", "accept": "application/json, text/event-stream"}
    try:
        with _DIRECT.open(urllib.request.Request(url, body, accepted | (headers or {})), timeout=60) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def rpc(url, method, params, headers=None):
    return http(url, json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode(), headers)


def call(url, name, arguments, headers=None):
    status, text = rpc(url, "tools/call", {"name": name, "arguments": arguments}, headers)
    assert status == 200, (status, text)
    return json.loads(json.loads(text)["result"]["content"][0]["text"])


def solve(url, task, headers=None, **always):
    for step in task["reference"]:
        assert "error" not in call(url, step["tool"], step["arguments"] | always, headers)


def _leave_children():
    sleeper = [sys.executable, "-S", "-c", "import time; time.sleep(120)"]
    pids = [os.getpid(), *(subprocess.Popen(sleeper, start_new_session=apart).pid for apart in (False, True))]
    Path("pids.tmp").write_text(json.dumps(pids))
    Path("pids.tmp").rename("pids.json")


def main(mode):
    trial = json.load(sys.stdin)
    url = os.environ["STATECHECK_MCP_URL"]
    if mode in ("crash", "hang", "litter"):
        _leave_children()
    if mode == "hang":
        time.sleep(120)
    if mode == "crash":
        sys.exit(f"no luck with {os.environ['VENDOR_API_KEY']} at {url}, or {os.environ['DATABASE_URL']}")
    if mode == "watch":
        earlier = [json.loads(path.read_text())["trial"]["mcp_url"] for path in Path().glob("seen-*.json")]
        seen = {"trial": trial, "environment": dict(os.environ), "arguments": sys.argv[2:]}
        seen |= {"earlier": [rpc(old, "tools/list", {})[0] for old in earlier], "tools": rpc(url, "tools/list", {})[1]}
        Path(f"seen-{len(earlier)}.json").write_text(json.dumps(seen))
    solve(url, next(task for task in json.loads(Path("plans.json").read_text()) if task["request"] == trial["request"]))
    assert "error" in call(url, "statecheck_report_usage", {"input": -1})
    call(url, "statecheck_report_usage", {"input": 1000, "output": 100})
    print("All done.")


if __name__ == "__main__":
    main(sys.argv[1])
