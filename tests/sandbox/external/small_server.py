"""One set of tools, served over MCP or over HTTP with the standard library alone, so that it starts at once."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer


def run(statement):
    with closing(sqlite3.connect(os.environ["DB"], isolation_level=None)) as db:
        db.execute("pragma synchronous = off")
        return db.execute(statement).fetchall()


def later(statement):
    threading.Timer(0.05, run, [statement]).start()


def begin(statement):
    db = sqlite3.connect(os.environ["DB"], check_same_thread=False)
    db.execute(statement)
    threading.Timer(float(os.environ["COMMIT_AFTER"]), db.commit).start()


def about(_):
    child = subprocess.Popen(["sleep", "600"], start_new_session=True)
    return {"pids": [os.getpid(), child.pid], "environment": dict(os.environ)}


def die(words):
    print(words, file=sys.stderr, flush=True)
    os._exit(3)


TOOLS = {"run": run, "later": later, "begin": begin, "about": about, "die": die, "hang": lambda _: time.sleep(600)}
SCHEMA = {"type": "object", "properties": {"text": {"type": "string", "default": ""}}}
VERSION = os.environ.get("VERSION", "2025-06-18")
UNCACHED = {"resultType": "complete", "ttlMs": 0, "cacheScope": "private"}


def answer(name, arguments):
    try:
        return json.dumps(TOOLS[name](arguments.get("text"))), False
    except sqlite3.Error as error:
        return str(error), True


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = {"application/json": {"schema": SCHEMA}}
        paths = {f"/{name}": {"post": {"operationId": name, "requestBody": {"content": content}}} for name in TOOLS}
        self.send(json.dumps({"openapi": "3.1.0", "paths": paths}), self.path != "/openapi.json")

    def do_POST(self):
        os.environ["COOKIE"] = self.headers["cookie"] or ""
        self.send(*answer(self.path[1:], json.loads(self.rfile.read(int(self.headers["content-length"])))))

    def send(self, text, failed):
        self.send_response(500 if failed else 200)
        self.send_header("set-cookie", "user=1")
        self.end_headers()
        self.wfile.write(text.encode())


def reply_to(request):
    match request["method"]:
        case "initialize" if VERSION < "2026-07":
            about_me = {"name": "small", "version": "1"}
            return {"result": {"protocolVersion": VERSION, "capabilities": {"tools": {}}, "serverInfo": about_me}}
        case "server/discover" if VERSION < "2026-07":
            die("as the SDKs of 2025 do")
        case "server/discover":
            return {"result": {"supportedVersions": [VERSION], "capabilities": {"tools": {}}, **UNCACHED}}
        case "tools/list":
            schema = json.loads(os.environ.get("SCHEMA", "null")) or SCHEMA
            return {"result": {"tools": [{"name": name, "inputSchema": schema} for name in TOOLS], **UNCACHED}}
        case "tools/call":
            text, failed = answer(request["params"]["name"], request["params"]["arguments"])
            return {"result": {"content": [{"type": "text", "text": text}], "isError": failed, **UNCACHED}}
    return {"error": {"code": -32601, "message": "No such method"}}


if __name__ == "__main__":
    if "BANNER" in os.environ:
        print(os.environ["BANNER"])
    if "AT_START" in os.environ:
        run(os.environ["AT_START"])
    if sys.argv[1] == "openapi":
        HTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
    for request in map(json.loads, sys.stdin):
        if "id" in request:
            print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **reply_to(request)}), flush=True)
    time.sleep(600)  # as a server with a thread of its own would
