import os

from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.hosts import running_hosts

HOSTS = "127.70.1.[1-50]"


def rows(directory):
    site = workspace(directory)
    source, content = directory / "payload", os.urandom(10 * 10**6)
    source.write_bytes(content)
    # Each host has a folder of its own. In a shared one, scp would write one file 50 times over.
    with running_hosts(directory, addresses=["0.0.0.0"]) as hosts:
        hosts.program("internal-sftp", "exec /usr/lib/openssh/sftp-server")
        sshd = hosts.sshd
        with open(sshd.ssh_config, "a") as config:
            config.write("KexAlgorithms curve25519-sha256\n")
        site.site(ssh=sshd.settings() | {"keepConnections": "0s"})
        options = f"-F {sshd.ssh_config} -oUserKnownHostsFile={sshd.known_hosts}"
        peer = ["clush", "-S", "-f64", "-o", options, "-w", HOSTS, "--copy", source, "--dest"]

        def afresh(*argv):
            for path in hosts.directory.glob(f"*/{argv[-1]}"):
                path.unlink()
            return cost(argv, site.environment)

        ours, clush = in_turn(
            lambda: afresh(CLUSTERCTL, "copy", "-n", HOSTS, source, "a"), lambda: afresh(*peer, "b")
        )
    assert [path.read_bytes() == content for path in hosts.directory.glob("*/[ab]")] == [True] * 100
    work = "`copy`, 10 MB to 50 hosts, first contact"
    yield Row(work, "`clush`", ours.wall, clush.wall, 1)
    yield Row(work, "`clush`", ours.cpu, clush.cpu, None, "s CPU")
