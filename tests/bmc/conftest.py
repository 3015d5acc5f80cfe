from contextlib import closing

import pytest

from clusterctl.bmc import switching
from clusterctl.cli.main import run
from clusterctl.demo import keys
from clusterctl.demo.bmc.ipmi import IpmiServer
from clusterctl.demo.machines import Listener, make_machines
from clusterctl.demo.redfish import BmcServer
from tests.harness import Result
from tests.lab.programs import require


class InProcess:
    """The whole command line without a process of its own, which most of these tests can spare."""

    def __init__(self, capfd):
        self._capfd = capfd

    def __call__(self, line, *more):
        self._capfd.readouterr()
        code = run([*line.split(), *map(str, more)])
        return Result(code, *self._capfd.readouterr())

    def rows(self, line, *more):
        return self(line, "-y", "-o", "json", *more).json()

    def row(self, line, *more):
        (row,) = self.rows(line, "-n", "exe1", *more)
        return row


@pytest.fixture
def cli(clusterctl, monkeypatch, capfd):
    monkeypatch.setenv("CLUSTERCTL_CONFIG", str(clusterctl.directory))
    monkeypatch.setattr(switching, "_OFF_SECONDS", 0)
    return InProcess(capfd)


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

    def switch_off(self):
        for machine in self.machines:
            machine.power_off()

    def close(self):
        self.https.close()
        self.ipmi.close()


@pytest.fixture
def site(clusterctl, tmp_path, monkeypatch):
    with closing(Site(clusterctl, tmp_path)) as running:
        running.write()
        monkeypatch.setenv("BMC_PASSWORD", running.password)
        clusterctl.environment["BMC_PASSWORD"] = running.password
        yield running


@pytest.fixture(params=["ipmipower", "ipmitool"])
def backend(request, site):
    """`site`, with IPMI as its only transport."""
    require("ipmipower")
    require("ipmitool")
    site.write(ipmi={"backend": request.param}, bmc={"order": ["ipmi"]})
    return request.param
