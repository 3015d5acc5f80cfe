from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.hosts import SERVER, running_hosts

MANY = 10_000


def rows(directory):
    site = workspace(directory)
    numbers = range(1, MANY + 1)
    nodes = [
        {
            "nodes": f"exe{n:05}",
            "address": f"10.0.{n // 256}.{n % 256}",
            "macs": [f"02:00:00:00:{n // 256:02x}:{n % 256:02x}"],
        }
        for n in numbers
    ]
    with running_hosts(directory) as hosts:
        root = hosts.folder(SERVER)
        (root / "el9").write_text("#!ipxe\n")
        (root / "dhcpd.conf").write_text(
            "".join(
                f"host {node['nodes']} {{\n  hardware ethernet {node['macs'][0]};\n"
                f"  fixed-address {node['address']}; # in a rack\n}}\n"
                for node in nodes
            )
        )
        services = {
            "pxesrv": {"role": "server", "root": str(root), "bootPath": str(root)},
            "dhcp": {"role": "server", "configPath": f"{root}/dhcpd.conf"},
        }
        site.site(nodes, services=services, **hosts.settings())

        def run(*argv, **variables):
            cold = ("--set", "ssh.keepConnections=0s")
            return cost([CLUSTERCTL, *argv, *cold], site.environment | variables)

        def arm(selection):
            return run("boot", "set", selection, "--boot-path", "el9", "-y")

        arm("exe00001")
        thousand, one = in_turn(lambda: arm("exe[00001-01000]"), lambda: arm("exe00001"))
        caches = (str(directory / f"cache-{n}") for n in numbers)
        parsing, validating = in_turn(
            lambda: run("dhcp", "hosts", "--refresh", "-n", "exe00001"),
            lambda: run("config", "validate", XDG_CACHE_HOME=next(caches)),
        )
    yield Row("`boot set`, 1,000 nodes", "Itself, one node", thousand.wall, one.wall, 3)
    peer = "`config validate`, 10,000 nodes, no cache"
    yield Row("`dhcp hosts`, 10,000 declarations, over SSH", peer, parsing.wall, validating.wall, 1)
