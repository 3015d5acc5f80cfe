"""The main commands, shown running against the simulated cluster."""

import shlex
import subprocess
from collections.abc import Callable, Iterator

from clusterctl.demo.cluster import Cluster
from clusterctl.errors import ExitCode, Failed


def _stops(cluster: Cluster) -> Iterator[tuple[str, str, ExitCode]]:
    """What each stop shows, its command, and how that must end."""
    first = cluster.machines[0]
    (dead,) = (machine.name for machine in cluster.machines if machine.hung)
    rack = f"-n @rack:{first.rack}"
    guard = f"--set 'safety.protectedHosts=[{first.name}]'"
    survey = "exec -n @all --dedup -- uname -r"
    yield "Check the configuration", "config validate", ExitCode.OK
    yield "Find the rack that holds a node", f"node rack {first.name}", ExitCode.OK
    yield "One kernel is odd, and one node is dead", survey, ExitCode.UNREACHABLE
    yield "Power, SSH and Slurm in one view", "status", ExitCode.UNREACHABLE
    yield "The dead node has power", f"bmc status -n {dead}", ExitCode.OK
    yield "Cycle it", f"bmc power cycle -n {dead} -y", ExitCode.OK
    yield "It is back", f"exec -n {dead} -- hostname", ExitCode.OK
    yield "A protected host is refused", f"bmc power off {rack} {guard}", ExitCode.REFUSED
    yield "Rehearse powering off a rack", f"bmc power off {rack} --dry-run", ExitCode.OK
    yield "Do it", f"bmc power off {rack} -y", ExitCode.OK


def give_tour(cluster: Cluster, show: Callable[[str], None]) -> None:
    for title, command, expected in _stops(cluster):
        show(f"\n# {title}\n$ clusterctl {command}\n")
        ended = subprocess.run(
            ["clusterctl", *shlex.split(command)],
            env=cluster.environment(),
            stdin=subprocess.DEVNULL,
            stderr=subprocess.STDOUT,
            check=False,
        )
        if ended.returncode != expected:
            raise Failed(f"the tour expected exit code {expected}, and got {ended.returncode}")
    show("\nTry it yourself: clusterctl demo\n")
