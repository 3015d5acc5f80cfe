from contextlib import closing

from clusterctl.demo.cluster import Cluster
from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn

SYSTEM = "/redfish/v1/Systems/1"


def rows(directory):
    with closing(Cluster(directory, 1000)) as cluster:
        cluster.bmcs.latency = 0.2
        environment = cluster.environment()
        status = [CLUSTERCTL, "bmc", "status", "-n", "@all"]
        curl = ["curl", "-sfk", "--noproxy", "*", "-u", f"admin:{cluster.password}", "--parallel"]
        curl += ["--parallel-immediate", "--parallel-max", "256"]
        curl += [f"https://{m.bmc_address}:{cluster.https_port}{SYSTEM}" for m in cluster.machines]
        cost(status, environment)
        ours, peer = in_turn(lambda: cost(status, environment), lambda: cost(curl, environment))
    yield Row("`bmc status`, 1,000 Redfish BMCs", "`curl --parallel`", ours.wall, peer.wall, 1.3)
