"""`bmc status` over Redfish and IPMI. It needs the namespace: one socket serves every address."""

import ipaddress
import socket
import threading
from contextlib import suppress

from clusterctl.demo import keys
from clusterctl.demo.machines import Machine
from clusterctl.demo.redfish import BmcServer
from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab import ipmi

FIRST = ipaddress.ip_address("127.81.0.1")


def rows(directory):
    yield from redfish_rows(directory / "redfish")
    yield from ipmi_rows(directory / "ipmi")


def site(directory, addresses, **bmc):
    """The environment for a site with these BMCs."""
    place = workspace(directory)
    place.site(
        [{"nodes": f"n{index}", "bmcAddress": str(each)} for index, each in enumerate(addresses)],
        credentials={"bmc": {"username": "admin", "password": {"fromEnv": "PASSWORD"}}},
        bmc={"credential": "bmc", **bmc},
    )
    return place.environment | {"PASSWORD": ipmi.PASSWORD}


def serve(listening, server):
    def answer(connection):
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            address = connection.getsockname()[0]
            server.serve(connection, Machine(address, "", 0, "", address))

    with suppress(OSError):
        while True:
            threading.Thread(target=answer, args=[listening.accept()[0]], daemon=True).start()


def redfish_rows(directory):
    directory.mkdir()
    server = BmcServer(keys.certificate(directory / "bmc.pem"), "admin", ipmi.PASSWORD)
    addresses = [FIRST + index for index in range(10_000)]
    status = [CLUSTERCTL, "bmc", "status", "-n", "@all"]
    with socket.create_server(("", 0), backlog=4096) as listening:
        threading.Thread(target=serve, args=[listening, server], daemon=True).start()
        port = listening.getsockname()[1]
        small = site(directory / "small", addresses[:1000], redfish={"port": port})
        large = site(directory / "large", addresses, redfish={"port": port})
        few, many = (cost(status, environment).megabytes for environment in (small, large))
        server.latency = 0.2
        server.requests.clear()
        tenfold = cost(status, large)
        requests = len(server.requests)
        curl = ["curl", "-sfk", "--noproxy", "*", "-u", f"admin:{ipmi.PASSWORD}", "--parallel"]
        curl += ["--parallel-immediate", "--parallel-max", "256"]
        curl += [f"https://{each}:{port}/redfish/v1/Systems/1" for each in addresses[:1000]]
        ours, peer = in_turn(lambda: cost(status, small), lambda: cost(curl, small))
    work = "`bmc status`, 1,000 Redfish BMCs"
    yield Row(work, "`curl --parallel`", ours.wall, peer.wall, 1.3)
    yield Row(work, "`curl --parallel`", ours.cpu, peer.cpu, None, "s CPU")
    work = "`bmc status`, 10,000 Redfish BMCs"
    yield Row(work, "One for each BMC", requests / len(addresses), 1, 1, "requests")
    yield Row(work, "Itself, 1,000", tenfold.wall, ours.wall, 12)
    yield Row(work, "Itself, 1,000", tenfold.cpu, ours.cpu, 12, "s CPU")
    yield Row(work, "Itself, 1,000", many, few, 12, "MB")
    yield Row(work, "The limit", many, 500, 1, "MB")


def ipmi_rows(directory):
    with ipmi.running_ipmi_sim(directory / "bmcs", 64) as bmcs:
        environment = site(directory, bmcs.addresses, order=["ipmi"], ipmi={"port": bmcs.port})
        status = [CLUSTERCTL, "bmc", "status", "-n", "@all"]
        hosts = ",".join(f"{address}:{bmcs.port}" for address in bmcs.addresses)
        peer = ["ipmipower", "-D", "LAN_2_0", "-I", "3", "-W", "opensesspriv", "-h", hosts]
        peer += ["-u", "admin", "-p", ipmi.PASSWORD, "--stat"]
        cost(status, environment)
        ours, alone = in_turn(
            lambda: cost(status, environment), lambda: cost(peer, environment), rounds=7
        )
    yield Row(
        "`bmc status`, 64 IPMI BMCs", "`ipmipower`, plus 0.3 s", ours.wall, alone.wall + 0.3, 1
    )
