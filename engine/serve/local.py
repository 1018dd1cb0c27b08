"""Episode servers for clients in this process.

They run on a thread of their own. So one server can outlast any loop of its clients, and blocking code can call it.
"""

import atexit
import os
import threading
from concurrent.futures import Future
from pathlib import Path

from anyio.from_thread import BlockingPortal

from engine.config.campaign import Selection, load_campaign
from engine.errors import ungrouped
from engine.running.loop import run_loop
from engine.running.preflight import check_access
from engine.serve.episodes import EpisodeServer
from engine.serve.recorder import Recorder


class LocalServer:
    """Loading a campaign costs far more than an episode, and its episodes must share its quotas and its budget."""

    def __init__(self, selection: Selection) -> None:
        self.campaign = selection.campaign
        self.episodes = EpisodeServer(selection, Recorder())
        started: Future[BlockingPortal] = Future()
        # Not by anyio's start_blocking_portal: a forked child that frees it waits for ever for the thread.
        self._thread = threading.Thread(target=run_loop, args=(self._serve, started), daemon=True)
        self._thread.start()
        with ungrouped():
            self.portal = started.result()

    async def _serve(self, started: Future[BlockingPortal]) -> None:
        try:
            async with BlockingPortal() as portal, self.episodes.started():
                started.set_result(portal)
                await portal.sleep_until_stopped()
        except BaseException as error:
            if started.done():
                raise
            started.set_exception(error)

    def close(self) -> None:
        self.portal.call(self.portal.stop)
        self._thread.join()


_servers: list[LocalServer] = []
_loading = threading.Lock()


def server_for(path: Path) -> LocalServer:
    """The server of this campaign file as it now stands. The first call starts it, and it lasts until Python exits."""
    campaign = load_campaign(path.absolute())
    with _loading:
        for server in _servers:
            if server.campaign == campaign:
                return server
        selection = Selection(campaign=campaign, agents={}, config=campaign.config, cases=campaign.cases)
        check_access(selection)
        _servers.append(LocalServer(selection))
        return _servers[-1]


@atexit.register
def close_servers() -> None:
    """Drop the episodes that are still open, which closes their sandboxes."""
    while _servers:
        _servers.pop().close()


os.register_at_fork(after_in_child=_servers.clear)  # a child has none of their threads
