import sys

import pytest

from benchmarks.figures import Figure, Unsound
from benchmarks.processes import Cost, Job, Marginal, measure

BURN = "import time\nwhile time.process_time() < 0.3: pass"


def python(code):
    return sys.executable, "-c", code


def test_a_child_process_is_counted():
    assert measure(python(f"import subprocess; subprocess.run({python(BURN)!r})")).cpu >= 0.3


def test_memory_is_summed_over_processes_and_none_outlives_its_job(tmp_path):
    child = f"import time; held = b'x' * 50_000_000; open({str(tmp_path / 'ready')!r}, 'w'); time.sleep(60)"
    with Job(python(f"import subprocess; held = b'x' * 50_000_000; subprocess.run({python(child)!r})")) as job:
        job.wait(until=(tmp_path / "ready").exists, seconds=60)
        job.sample()
        members = job.survivors()
    assert job.cost.memory > 100_000_000
    assert len(members) == 2
    assert job.outlived_by(seconds=30) == []


def test_a_command_that_fails_gives_no_figure():
    with pytest.raises(Unsound, match="out of cheese"):
        measure(python("raise SystemExit('out of ' + 'cheese')"))


def test_start_up_is_left_out_of_the_cost_of_a_trial():
    cost = Marginal(101, run=Cost(cpu=3, wall=6, memory=70_000_000), start_up=Cost(cpu=2, wall=2, memory=50_000_000))
    assert (cost.cpu_ms, cost.per_second, cost.megabytes_each(10)) == (10, 25, 2)


def test_a_figure_misses_only_past_its_target():
    assert Figure("", 2, at_most=1.5).missed and Figure("", 1, at_least=1.5).missed
    assert not Figure("", 1.5, at_most=1.5).missed and not Figure("", 9).missed
