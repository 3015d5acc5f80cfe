from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.gateways import gateway_programs
from tests.lab.sshd import running_sshd

HOSTS = "127.70.[1-2].[1-250]"


def rows(directory):
    site = workspace(directory)
    same_exchange = "KexAlgorithms curve25519-sha256,curve25519-sha256@libssh.org"
    with running_sshd(directory / "sshd", ["0.0.0.0"], same_exchange) as sshd:
        python = gateway_programs(directory / "gateways", sshd)
        site.site(
            # With no background process, all of the workstation's work is in the one measured.
            ssh=sshd.settings() | {"keepConnections": "0s"},
            hosts={"a": {"host": "127.70.0.1"}, "b": {"host": "127.70.0.2"}},
            fanout={"gateways": [{"roles": ["a", "b"], "nodes": HOSTS, "python": python}]},
        )

        def run(*options):
            argv = [CLUSTERCTL, "exec", "-n", HOSTS, *options, "--", "echo", "ok"]
            return cost(argv, site.environment)

        relayed, direct = in_turn(run, lambda: run("--set", "fanout.gateways=[]"))
    work = "`exec`, 500 hosts, through two gateways"
    yield Row(work, "Itself, without gateways", relayed.cpu, direct.cpu, 0.5, "s CPU")
