"""Real servers on loopback, and clients for them."""

import json
import socket
import subprocess
import sys
from contextlib import contextmanager

from anyio.from_thread import start_blocking_portal
from websockets.sync.client import connect

from engine.config.campaign import load_campaign
from engine.mcp.access import bind, url_of
from engine.serve.server import serving

LATE = "shop/late"
ONE_TASK = f'[[suites]]\npath = "."\ninclude = ["{LATE}"]\n'
COURIER = "retail/courier_exception/15_days_late"
BUNDLED = f'[[suites]]\nkind = "bundled"\ninclude = ["{COURIER}"]\n'


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def running(*command, **options):
    with subprocess.Popen([sys.executable, *map(str, command)], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def server(project, token=None, idle_seconds=60):
    """In a thread of this process, into the project's output."""
    campaign = load_campaign(project.campaign)
    with bind("127.0.0.1", 0, "test") as listener, start_blocking_portal() as portal:
        url = url_of(listener)
        with portal.wrap_async_context_manager(serving(campaign, project.output, listener, token, idle_seconds)):
            yield url


class Env:
    """An OpenEnv client that gives each answer's data, errors included."""

    def __init__(self, url, **options):
        self._connection = connect(url.replace("http", "ws", 1) + "/ws", proxy=None, **options)

    def __enter__(self):
        self.socket = self._connection.__enter__()
        return self

    def __exit__(self, *exception):
        self._connection.__exit__(*exception)

    def hear(self):
        return json.loads(self.socket.recv(60))["data"]

    def send(self, message):
        self.socket.send(message if isinstance(message, str | bytes) else json.dumps(message))
        return self.hear()

    def reset(self, task_id=LATE):
        return self.send({"type": "reset", "data": {"task_id": task_id}})

    def step(self, kind, **fields):
        return self.send({"type": "step", "data": {"type": kind, **fields}})

    def call(self, name, **arguments):
        return self.step("call_tool", tool_name=name, arguments=arguments)

    def say(self, content="Bye. <DONE>"):
        return self.step("submit_message", content=content)

    def solve_late(self, status="hold"):
        self.call("update_ticket", ticket_id="T-1", status=status)
        self.call("send_email", recipient="ada@example.com", body="About T-1.")
        return self.say()
