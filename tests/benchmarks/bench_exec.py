import json
import os
import subprocess
from contextlib import suppress
from pathlib import Path

from tests.benchmarks.measure import CLUSTERCTL, Cost, Row, cost, in_turn, workspace
from tests.lab.programs import wait_until
from tests.lab.sshd import running_sshd

HOSTS = "127.70.1.[1-250]"
TENFOLD = "127.70.[1-10].[1-250]"
MOST = "127.70.[1-40].[1-250]"
ECHO = ("echo", "ok")
LINES = ("sh", "-c", 'seq -f "%g $SSH_CONNECTION" 1000')


class Ours:
    """Counts the process that keeps the connections, too."""

    def __init__(self, environment):
        self._environment = environment

    def _connections(self, verb):
        argv = [CLUSTERCTL, "connections", verb, "-q", "-o", "json"]
        return json.loads(subprocess.check_output(argv, env=self._environment))

    def _keeper(self):
        """Its CPU seconds and its peak megabytes."""
        for row in self._connections("list")[:1]:
            times = Path(f"/proc/{row['pid']}/stat").read_text().split()[13:17]
            peak = Path(f"/proc/{row['pid']}/status").read_text().partition("VmHWM:")[2].split()[0]
            return sum(map(int, times)) / os.sysconf("SC_CLK_TCK"), int(peak) / 1024
        return 0, 0

    def again(self, hosts=HOSTS, command=ECHO):
        before, _ = self._keeper()
        own = cost([CLUSTERCTL, "exec", "-n", hosts, "--", *command], self._environment)
        after, megabytes = self._keeper()
        return Cost(own.wall, own.cpu + after - before, own.megabytes + megabytes)

    def first(self, hosts=HOSTS, command=ECHO):
        self.close()
        return self.again(hosts, command)

    def close(self):
        self._connections("close")
        home = Path(self._environment["HOME"])
        wait_until(lambda: not list(home.rglob("keeper-*.sock")), "the keeper to end")


def rows(directory):
    site = workspace(directory)
    same_exchange = "KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org"
    with running_sshd(directory / "sshd", ["0.0.0.0"], same_exchange) as sshd:
        site.site(ssh=sshd.settings() | {"connectTimeout": "60s", "keepConnections": "10m"})
        options = f"-F {sshd.ssh_config} -oUserKnownHostsFile={sshd.known_hosts}"
        shared = f"-oControlMaster=auto -oControlPersist=10m -oControlPath={directory}/m-%%h"

        def clush(line="echo ok", more=""):
            argv = ["clush", "-S", "-f64", "-t60", "-o", f"{options} {more}", "-w", HOSTS, line]
            return cost(argv, site.environment)

        ours = Ours(site.environment)
        try:
            yield from _compare(ours, clush, shared)
            _end_masters(directory)
            yield from _tenfold(ours)
        finally:
            _end_masters(directory)
            ours.close()


def _compare(ours, clush, shared):
    first, plain = in_turn(ours.first, clush)
    work = "`exec`, 250 hosts, first contact"
    yield Row(work, "`clush`", first.wall, plain.wall, 0.9)
    yield Row(work, "`clush`", first.cpu, plain.cpu, 0.5, "s CPU")
    clush(more=shared)
    again, warm = in_turn(ours.again, lambda: clush(more=shared), rounds=5)
    work = "`exec`, 250 hosts, repeated"
    yield Row(work, "`clush`, warm ControlMaster", again.wall, warm.wall, 0.5)
    yield Row(work, "`clush`", again.wall, plain.wall, 0.2)
    much, theirs = in_turn(lambda: ours.first(command=LINES), lambda: clush(LINES[2]))
    yield Row("`exec`, 1,000 lines from each of 250 hosts", "`clush`", much.wall, theirs.wall, 1)


def _tenfold(ours):
    small, large = in_turn(ours.first, lambda: ours.first(TENFOLD), rounds=1)
    work, peer = "`exec`, 2,500 hosts, first contact", "Itself on 250"
    yield Row(work, peer, large.wall, small.wall, 12)
    yield Row(work, peer, large.megabytes, small.megabytes, 12, "MB")
    yield Row("`exec`, 10,000 hosts", "The limit", ours.first(MOST).megabytes, 500, 1, "MB")


def _end_masters(directory):
    for path in directory.glob("m-*"):
        with suppress(subprocess.CalledProcessError):
            argv = ["ssh", "-F", os.devnull, "-S", path, "-O", "exit", "master"]
            subprocess.run(argv, check=True, capture_output=True)
