from contextlib import closing

import pytest

from clusterctl.bmc import switching
from clusterctl.demo import keys
from clusterctl.demo.bmc import resources
from clusterctl.demo.bmc.ipmi import IpmiServer
from clusterctl.demo.machines import Listener, make_machines
from clusterctl.demo.redfish import BmcServer
from tests.lab.programs import require


class Lines:
    """Takes a command line as one string, and runs it in this process."""

    def __init__(self, cli):
        self._cli = cli

    def __call__(self, line, *more):
        return self._cli(*line.split(), *more)

    def rows(self, line, *more):
        return self(line, *more, "-y", "-o", "json").json()

    def row(self, line, *more):
        (row,) = self.rows(line, *more, "-n", "exe1")
        return row


@pytest.fixture
def cli(cli, clusterctl, monkeypatch):
    monkeypatch.setenv("CLUSTERCTL_CONFIG", str(clusterctl.directory))
    monkeypatch.setattr(switching, "_OFF_SECONDS", 0)
    return Lines(cli)


class Site:
    """Simulated BMCs: exe0001 to exe0008 in R01, and four more in R02. All machines are on."""

    password = "s1mulated pass"

    def __init__(self, clusterctl, directory):
        self._clusterctl = clusterctl
        self.machines = make_machines(12)
        self.server = BmcServer(keys.certificate(directory / "bmc.pem"), "admin", self.password)
        self.bmcs = list(map(self.server.of, self.machines))
        self.bmc, self.machine = self.bmcs[0], self.machines[0]
        self.https = Listener({m.bmc_address: m for m in self.machines}, self.server.serve)
        self.ipmi = IpmiServer(self.bmcs, "admin", self.password)
        self.nodes = [
            {"nodes": m.name, "rack": m.rack, "bmcAddress": m.bmc_address} for m in self.machines
        ]

    def write(self, redfish=(), ipmi=(), bmc=(), **spec):
        settings = {
            "credential": "bmc",
            "order": ["redfish"],
            "redfish": {"port": self.https.port, **dict(redfish)},
            "ipmi": {"port": self.ipmi.port, **dict(ipmi)},
        }
        self._clusterctl.site(
            self.nodes,
            credentials={"bmc": {"username": "admin", "password": {"fromEnv": "BMC_PASSWORD"}}},
            bmc=settings | dict(bmc),
            **{"safety": {"powerOnStagger": "0s"}} | spec,
        )

    def give(self, password):
        """The password that clusterctl finds, or None."""
        self._clusterctl.environment.pop("BMC_PASSWORD", None)
        if password:
            self._clusterctl.environment["BMC_PASSWORD"] = password

    def switch_off(self):
        for machine in self.machines:
            machine.power_off()

    def close(self):
        self.https.close()
        self.ipmi.close()


@pytest.fixture
def site(clusterctl, tmp_path):
    with closing(Site(clusterctl, tmp_path)) as running:
        running.write()
        running.give(running.password)
        yield running


@pytest.fixture(params=["ipmipower", "ipmitool"])
def backend(request, site):
    """`site`, with IPMI as its only transport."""
    require("ipmipower")
    require("ipmitool")
    site.write(ipmi={"backend": request.param}, bmc={"order": ["ipmi"]})
    return request.param


@pytest.fixture
def shows(monkeypatch):
    """By path, properties that the simulated BMCs show besides, or instead of, their own."""
    added, find = {}, resources.find
    monkeypatch.setattr(
        resources, "find", lambda bmc, path: (find(bmc, path) or {}) | added.get(path, {}) or None
    )
    return added


@pytest.fixture
def intercept(site, monkeypatch):
    """Takes a function of the machine, method, path and body. What it returns is the reply."""
    answer = site.server.answer

    def install(first):
        def either(machine, method, path, headers, body):
            return first(machine, method, path, body) or answer(
                machine, method, path, headers, body
            )

        monkeypatch.setattr(site.server, "answer", either)

    return install
