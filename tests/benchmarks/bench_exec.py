from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.sshd import running_sshd

HOSTS = "127.70.1.[1-250]"


def rows(directory):
    site = workspace(directory)
    same_exchange = "KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org"
    with running_sshd(directory / "sshd", ["0.0.0.0"], same_exchange) as sshd:
        site.site(ssh=sshd.settings())
        options = f"-F {sshd.ssh_config} -oUserKnownHostsFile={sshd.known_hosts}"
        ours, clush = in_turn(
            lambda: cost([CLUSTERCTL, "exec", "-n", HOSTS, "--", "echo", "ok"], site.environment),
            lambda: cost(
                ["clush", "-S", "-f64", "-o", options, "-w", HOSTS, "echo", "ok"], site.environment
            ),
        )
    work = "`exec`, 250 hosts, first contact"
    yield Row(work, "`clush`", ours.wall, clush.wall, 0.9)
    yield Row(work, "`clush`", ours.cpu, clush.cpu, 0.5, "s CPU")
