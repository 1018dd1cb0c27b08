import threading

import pytest

from engine.mcp.access import url_of
from engine.view.server import ViewServer


@pytest.fixture
def serve():
    """Starts `view` over some runs, and gives its address."""
    servers = []

    def start(*runs):
        server = ViewServer(runs, 0)
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return url_of(server.socket)

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()
