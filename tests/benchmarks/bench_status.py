from contextlib import closing

from clusterctl.demo.cluster import Cluster
from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn

_STATUS_AND_SOURCES = (
    (["status"], 3),
    (["bmc", "status", "-n", "@all"], 0),
    (["exec", "-n", "@all", "--", "cat", "/proc/uptime"], 3),
    (["slurm", "node", "list"], 0),
)


def rows(directory):
    """The simulated servers share the processor, so quick BMCs leave little to overlap."""
    with closing(Cluster(directory, 64)) as cluster:
        environment = cluster.environment()
        commands = [
            lambda argv=argv, code=code: cost([CLUSTERCTL, *argv], environment, code)
            for argv, code in _STATUS_AND_SOURCES
        ]
        commands[0]()
        for seconds in (0.2, 1):
            cluster.bmcs.latency = seconds
            ours, *sources = in_turn(*commands)
            work = f"`status`, 64 nodes, BMCs that answer in {seconds} s"
            yield Row(work, "Its slowest source", ours.wall, max(s.wall for s in sources), 1.2)
