import pytest

from engine import stalls


class Loop:
    """Beats on a clock that only the test moves."""

    def __init__(self, monkeypatch):
        self.now = 100.0
        monkeypatch.setattr(stalls, "monotonic", lambda: self.now)
        self.stalls = stalls.Stalls()
        self.pause = self.stalls.beat()

    def turn(self, seconds):
        """Gives how many beats that took."""
        end, beats = self.now + seconds, 0
        while self.now < end:
            self.block(self.pause)
            beats += 1
        return beats

    def block(self, seconds):
        self.now += seconds
        self.pause = self.stalls.beat()


@pytest.fixture
def loop(monkeypatch):
    loop = Loop(monkeypatch)
    loop.turn(10)
    return loop


def test_a_calm_loop_is_seldom_woken_and_loses_no_time(loop):
    assert loop.turn(60) <= 301
    assert loop.stalls.loop_time() == loop.stalls.remote_time() == loop.now


def test_a_stall_after_a_calm_counts_for_under_a_quarter_of_a_second(loop):
    before = loop.now
    loop.now += 30
    assert loop.stalls.loop_time() == loop.stalls.remote_time() == pytest.approx(before + 0.225)
    loop.block(0)
    assert loop.stalls.loop_time() == loop.stalls.remote_time() == pytest.approx(before + 0.225)


def test_after_one_stall_shorter_ones_are_left_out_too(loop):
    loop.block(0.3)
    before = loop.stalls.loop_time()
    for _ in range(100):
        loop.block(0.2)
    assert loop.stalls.loop_time() - before == pytest.approx(100 * 0.05)
    assert loop.stalls.remote_time() == loop.now
