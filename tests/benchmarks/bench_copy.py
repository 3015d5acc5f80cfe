import os

from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.sshd import running_sshd

HOSTS = "127.70.1.[1-50]"


def rows(directory):
    site = workspace(directory)
    source, target = directory / "payload", directory / "target"
    source.write_bytes(os.urandom(10 * 10**6))
    target.mkdir()
    same_exchange = "KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org"
    with running_sshd(directory / "sshd", ["0.0.0.0"], same_exchange) as sshd:
        site.site(ssh=sshd.settings() | {"keepConnections": "0s"})
        options = f"-F {sshd.ssh_config} -oUserKnownHostsFile={sshd.known_hosts}"
        peer = ["clush", "-S", "-f64", "-o", options, "-w", HOSTS, "--copy", source, "--dest"]
        ours, clush = in_turn(
            lambda: cost([CLUSTERCTL, "copy", "-n", HOSTS, source, target / "a"], site.environment),
            lambda: cost([*peer, target / "b"], site.environment),
        )
    assert (target / "a").read_bytes() == (target / "b").read_bytes() == source.read_bytes()
    work = "`copy`, 10 MB to 50 hosts, first contact"
    yield Row(work, "`clush`", ours.wall, clush.wall, 1)
    yield Row(work, "`clush`", ours.cpu, clush.cpu, 1, "s CPU")
