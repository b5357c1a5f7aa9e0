"""Start two Ray nodes on loopback, with their cloud metadata queries disabled.

Prints the cluster's address and the process ID of the second node's raylet. Exits when stdin is closed.
"""

import sys

from ray._private.node import Node
from ray.cluster_utils import Cluster

# Without an explicit TPU count, a node on a TPU host queries the GCE metadata service.
NODE_OPTIONS = {"node_ip_address": "127.0.0.1", "num_cpus": 1, "num_gpus": 0, "resources": {"TPU": 0}}
FAST_HEALTH_CHECK_CONFIG = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_failure_threshold": 3,
}

# The API server queries cloud metadata services even with the dashboard and usage statistics disabled.
Node.start_api_server = lambda *args, **kwargs: None

cluster = Cluster()
cluster.add_node(
    **NODE_OPTIONS,
    include_dashboard=False,
    no_monitor=True,
    include_log_monitor=False,
    _system_config=FAST_HEALTH_CHECK_CONFIG,
)
worker_node = cluster.add_node(**NODE_OPTIONS)
print(cluster.address, worker_node.all_processes["raylet"][0].process.pid, flush=True)
sys.stdin.read()
cluster.shutdown()
