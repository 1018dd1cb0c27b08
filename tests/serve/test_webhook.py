import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from engine.agents import external
from engine.records.run import Run
from tests.project import OFFLINE
from tests.serve.scripted_agent import call, solve
from tests.serve.serving import ONE_TASK


def write(project, port, more=""):
    entry = f'[[models]]\nname = "hook"\nwebhook = "http://127.0.0.1:{port}/"\nversion = "1"\n{more}\n'
    project.write(OFFLINE + entry, "repeats = 1", ONE_TASK)


@contextmanager
def webhook(project, act, more=""):
    """`act` gets the trial's address, its task and the request's handler."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            act(json.loads(self.rfile.read(int(self.headers["content-length"])))["mcp_url"], task, self)

        def answer(self, status, body=""):
            self.send_response_only(status)
            self.send_header("content-length", str(len(body)))
            self.end_headers()
            self.wfile.write(body.encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        write(project, server.server_port, more)
        [task] = project.listing()
        threading.Thread(target=server.serve_forever, args=(0.02,)).start()
        try:
            yield
        finally:
            server.shutdown()


def test_it_gets_the_token_and_its_answer_is_its_last_message(project, monkeypatch):
    def act(url, task, request):
        solve(url, task)
        request.answer(200, json.dumps({"message": f"Done with {request.headers['authorization']}"}))

    with webhook(project, act, 'webhook_token_env = "HOOK"'):
        assert project.run() == 2 and "HOOK" in project.err
        monkeypatch.setenv("HOOK", "made-up-token")
        assert project.run() == 0
    [trial] = project.trials()
    assert trial.status == "pass"
    assert Run(project.output).detail(trial).messages[-1].text == "Done with Bearer [secret] <DONE>"


def test_it_may_accept_at_once_and_work_afterwards(project, monkeypatch):
    monkeypatch.setattr(external, "GRACE_SECONDS", 0.0)

    def act(url, task, request):
        request.answer(202)
        solve(url, task)
        call(url, "statecheck_say", {"message": "<DONE>"})

    with webhook(project, act):
        assert project.run() == 0
    assert [(t.status, t.ending) for t in project.trials()] == [("pass", "done")]


@pytest.mark.parametrize(
    ("first", "status", "outcomes"),
    [
        (None, 500, [("fail", "agent_crash")]),
        (None, 503, [("error", "error")]),
        (None, 401, []),
        (None, None, [("error", "error")]),
        ("Hello?", None, [("fail", "user_done")]),
        ("get_order", None, [("fail", "agent_crash")]),
        ("<DONE>", 504, [("fail", "done")]),
    ],
)
def test_a_crash_is_graded_and_an_outage_is_not(project, first, status, outcomes):
    def act(url, task, request):
        if first == "get_order":
            call(url, first, {"order_id": "O-1"})
        elif first:
            call(url, "statecheck_say", {"message": first})
        if status:
            request.answer(status)

    with webhook(project, act):
        project.run()
    assert [(t.status, t.ending) for t in project.trials()] == outcomes


def test_one_that_cannot_be_reached_is_an_error(project):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        write(project, deaf.getsockname()[1])
        assert project.run() == 3
    [trial] = project.trials()
    assert trial.status == "error" and "can't be reached" in trial.error


def test_an_outage_when_it_is_called_again_after_an_objection_is_an_error(project):
    posts = []

    def act(url, task, request):
        posts.append(url)
        if len(posts) == 1:
            solve(url, task)
        request.answer(200 if len(posts) == 1 else 409)

    with webhook(project, act, 'guards = ["read_back"]'):
        assert project.run() == 3
    assert [trial.status for trial in project.trials()] == ["error"]
