"""A real Ray cluster of two nodes on this machine, bound to loopback, that reports to nobody.

On Linux the second has an address of its own, and so is another machine to a shard.
"""

import contextlib
import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

SECOND = "127.0.0.2" if sys.platform == "linux" else "127.0.0.1"


class Cluster:
    """Clients need its `address`, and its `env` for the token."""

    def __enter__(self):
        # Not under pytest's folder: the paths of Ray's sockets must be short.
        self.home = Path(tempfile.mkdtemp(prefix="ray"))
        # Without this file the head asks cloud metadata services where it runs, even with reporting off.
        (self.home / "ray_bootstrap_config.yaml").write_text("{}")
        self.env = os.environ | {
            "HOME": str(self.home),
            "RAY_TMPDIR": str(self.home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Makes every process take 127.0.0.1, on any system.
        }
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        self.keeper = subprocess.Popen(
            [sys.executable, __file__], env=self.env, start_new_session=True, **pipes
        )
        self.address = self.keeper.stdout.readline().strip()
        if not self.address:
            self.__exit__()
            raise RuntimeError("Ray did not start.")
        return self

    def kill_second_node(self):
        self._order("kill")

    def start_second_node(self):
        self._order("start")

    def _order(self, order):
        print(order, file=self.keeper.stdin, flush=True)
        assert self.keeper.stdout.readline() == "done\n"

    def __exit__(self, *_):
        with self.keeper, contextlib.suppress(ProcessLookupError):
            os.killpg(self.keeper.pid, signal.SIGKILL)
        shutil.rmtree(self.home, ignore_errors=True)


def keep_cluster():
    import ray.cluster_utils

    node = {"num_cpus": 1, "object_store_memory": 200_000_000, "node_ip_address": "127.0.0.1"}
    checks = {"health_check_initial_delay_ms": 0, "health_check_period_ms": 500}
    cluster = ray.cluster_utils.Cluster()
    cluster.add_node(include_dashboard=False, _system_config=checks, **node)
    node["node_ip_address"] = SECOND
    second = cluster.add_node(**node)
    print(cluster.address, flush=True)
    for order in sys.stdin:
        if order == "kill\n":
            cluster.remove_node(second, allow_graceful=False)
        else:
            second = cluster.add_node(**node)
        print("done", flush=True)


if __name__ == "__main__":
    keep_cluster()
