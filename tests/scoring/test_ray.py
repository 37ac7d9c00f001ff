"""Scoring and serving on one real Ray cluster, which stays on loopback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ..serving.harness import fetch, free_ports, save_lookup_ir, wait_until

# The cluster lasts until this script's input is closed. `ray start` would send a report that
# says that usage statistics are off, which `ray.init` does not.
CLUSTER = """
import sys, ray
context = ray.init("local", num_cpus=2, include_dashboard=False, object_store_memory=100 << 20)
print(context["gcs_address"], flush=True)
for line in sys.stdin:
    exec(line)
"""
SERVE = (
    "from ray import serve; from mo_ext.serving.ray_serve import application; "
    "serve.start(http_options={{'host': '127.0.0.1', 'port': {port}}}); "
    "serve.run(application('m', {path!r}, num_replicas=2)); print('serving', flush=True)\n"
)


class Cluster:
    def __init__(self, process, environment):
        self.process, self.environment = process, environment
        self.address = process.stdout.readline().strip()

    def workers(self, title):
        """The ids of this cluster's processes whose title has these words."""
        listing = subprocess.check_output(["ps", "-A", "-ww", "-o", "pid=,ppid=,args="], text=True)
        rows = [line.split(maxsplit=2) for line in listing.splitlines()]
        family = {str(self.process.pid)}
        for _ in range(3):
            family |= {pid for pid, parent, _ in rows if parent in family}
        return [int(pid) for pid, _, command in rows if pid in family and title in command]

    def score(self, *arguments):
        command = [sys.executable, "-m", "mo_ext.scoring", *arguments, "--ray", self.address]
        return subprocess.Popen(command, env=self.environment, stderr=subprocess.PIPE, text=True)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    # Without this file in its home, Ray asks the clouds' metadata servers where it runs.
    home = tmp_path_factory.mktemp("home")
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),  # kernels
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_worker_niceness": "0",  # or other tests starve the workers
        # On any system, this keeps Ray on loopback. Told 127.0.0.1, it looks for another address.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], env=environment, **pipes) as process:
        running = Cluster(process, environment)
        assert running.address.startswith("127.0.0.1:")
        yield running
        process.communicate(timeout=120)


def test_scores_keep_their_order_when_a_worker_is_killed(cluster, tmp_path):
    xml, data, output = save_lookup_ir(tmp_path / "m.xml", 100), tmp_path / "a", tmp_path / "b"
    keys = range(6000)
    pq.write_table(pa.table({"key": keys, "ids": [k % 16 for k in keys]}), data, row_group_size=500)
    flags = "--keep=key", "--batch_size=1", "--workers=2", "--progress"
    with cluster.score(xml, data, "-o", output, *flags) as command:
        next(line for line in command.stderr if "scoring" in line)
        os.kill(cluster.workers("_Worker")[0], signal.SIGKILL)
        assert not output.exists()
        command.communicate(timeout=300)
    assert command.returncode == 0
    assert pq.read_table(output).to_pydict() == {"key": [*keys], "y": [100 + k % 16 for k in keys]}

    pq.write_table(pa.table({"ids": [1, 2, 16]}), data)
    with cluster.score(xml, data, "-o", output) as command:
        assert f"mo-score: Row 3 of {data}: " in command.communicate(timeout=300)[1]
    assert command.returncode == 1 and pq.read_metadata(output).num_rows == len(keys)


def test_the_rest_api_outlives_a_replica_and_takes_new_versions(cluster, tmp_path):
    def predict(ids):
        return fetch(port, "/v1/models/m:predict", {"instances": ids})

    save_lookup_ir(tmp_path / "1/model.xml", 100)
    (port,) = free_ports(1)
    cluster.process.stdin.write(SERVE.format(port=port, path=str(tmp_path)))
    cluster.process.stdin.flush()
    assert "serving\n" in cluster.process.stdout
    assert predict([1, 2]) == (200, {"predictions": [101, 102]})
    status, body = predict([16])
    assert status == 400 and "out of range" in body["error"]

    victim, _ = cluster.workers("ServeReplica")
    os.kill(victim, signal.SIGKILL)
    wait_until(lambda: victim not in cluster.workers("ServeReplica"))
    assert [predict([k]) for k in range(8)] == [(200, {"predictions": [100 + k]}) for k in range(8)]
    save_lookup_ir(tmp_path / "2/model.xml", 200)
    wait_until(lambda: predict([1]) == (200, {"predictions": [201]}))
    assert fetch(port, "/v1/models/m/versions/9")[0] == 404
