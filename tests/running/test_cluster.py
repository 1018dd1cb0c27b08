import shutil
import subprocess
import sys

import pytest

from tests.project import simulated, wait_for

MODELS = simulated("a", '{ profile = "flaky", latency = 0.02 }', 'instructions = "../prompt.md"')


@pytest.fixture
def cluster(monkeypatch):
    """Two nodes on loopback, each with one core for a worker."""
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # which makes every Ray process use 127.0.0.1
    from ray.cluster_utils import Cluster

    # Even with the dashboard and usage reports off, this process would probe the cloud metadata addresses.
    monkeypatch.setattr("ray._private.node.Node.start_api_server", lambda *_, **__: None)

    node = {"num_cpus": 1, "object_store_memory": 80 << 20, "node_ip_address": "127.0.0.1"}
    cluster = Cluster()

    def start(**more):
        try:
            return cluster.add_node(**node, **more)
        except Exception:  # on a busy machine a node can miss Ray's own deadline, which says nothing about us
            return cluster.add_node(**node, **more)

    try:
        start(include_dashboard=False)
        yield cluster, start()
    finally:
        cluster.shutdown()


def test_a_cluster_gives_the_verdicts_of_one_process_even_when_a_node_dies(project, cluster):
    (cluster, node), top = cluster, "repeats = 120\nconcurrency = 4\n"
    (project.folder.parent / "prompt.md").write_text("Be brief.")
    assert project.write(MODELS, "repeats = 120").run("--output", project.folder / "alone") == 0
    process = project.write(MODELS, f'{top}ray = "{cluster.address}"').start()
    wait_for(lambda: len(list(project.output.glob("trials/*"))) == 2 or process.poll() is not None, 120)
    shutil.rmtree(project.folder / "backends")  # the nodes have what they were sent, and nothing else
    cluster.remove_node(node, allow_graceful=False)
    err = process.communicate(timeout=180)[1]
    assert (process.returncode, "was lost on the cluster" in err) == (0, True), err
    assert project.verdicts() == project.verdicts(project.folder / "alone")
    assert len(project.history()) == 360


def test_one_machine_never_imports_ray(project):
    code = "import sys; from engine.cli import main; sys.exit(main(sys.argv[1:]) or 'ray' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, project.campaign], capture_output=True).returncode == 0
