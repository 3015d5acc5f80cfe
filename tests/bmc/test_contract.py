"""What must hold on every BMC: the simulated one, and three that others wrote."""

from contextlib import ExitStack

import pytest

from tests.harness import document
from tests.lab import ipmi, sops, sushy
from tests.lab.programs import require

SERVERS = [
    "simulated redfish",
    "sushy redfish",
    *(f"{s} {b}" for s in ("simulated", "ipmi_sim", "fakebmc") for b in ("ipmipower", "ipmitool")),
]


@pytest.fixture(params=SERVERS)
def server(request, site, tmp_path):
    """exe0001 is off, and has this kind of BMC."""
    kind, client = request.param.split()
    site.switch_off()
    with ExitStack() as stack:
        redfish, over_ipmi = {}, {}
        if kind == "sushy":
            bmc = stack.enter_context(sushy.running_sushy(tmp_path / kind))
            site.nodes[0]["bmcAddress"], redfish["port"] = bmc.address, bmc.port
            site.give(sushy.PASSWORD)
        elif kind != "simulated":
            bmc = stack.enter_context(getattr(ipmi, f"running_{kind}")(tmp_path / kind))
            site.nodes[0]["bmcAddress"], over_ipmi["port"] = bmc.addresses[0], bmc.port
            site.give(ipmi.PASSWORD)
        if client != "redfish":
            require("ipmitool")
            require(client)
            over_ipmi["backend"] = client
        site.write(redfish, over_ipmi, {"order": ["redfish" if client == "redfish" else "ipmi"]})
        yield kind


def test_power_boot_and_login(server, site, cli, tmp_path):
    assert cli.row("bmc ping")["status"] == "ok"
    assert cli.row("bmc status")["state"] == "Off"
    for action, status, state, changed in [
        ("reset", "failed", "Off", False),
        ("off", "ok", "Off", False),
        ("on", "ok", "On", True),
        ("on", "ok", "On", False),
        ("cycle", "ok", "On", True),
        ("reset", "ok", "On", True),
        ("soft", "ok", "Off", True),
        ("cycle", "ok", "On", True),
        ("off", "ok", "Off", True),
        ("boot", "ok", "On", True),
    ]:
        row = cli.row(f"bmc power {action}")
        assert (row["status"], row["state"], row["changed"]) == (status, state, changed), row
        assert row["verified"] or action == "reset"

    row = cli.row("bmc boot set pxe")
    assert (row["status"], row["target"]) == ("ok", "pxe"), row
    if server == "ipmi_sim":
        # It acts on the flags, and reads them back as invalid.
        assert not row["verified"]
        assert (tmp_path / "ipmi_sim/0/boot").read_text() == "pxe\n"
    else:
        assert cli.row("bmc boot show")["target"] == "pxe"
    if server == "sushy":
        # It knows no one-time override, and cannot clear one. Neither may pass as done.
        assert (row["persistent"], row["verified"]) == (True, False)
        assert cli.row("bmc boot unset")["status"] == "failed"
    else:
        assert cli.row("bmc boot unset")["status"] == "ok"
        assert cli.row("bmc boot show")["target"] == "none"

    site.give("wrong")
    row = cli.row("bmc power off")
    assert (row["status"], row["error"]) == ("unreachable", 'it rejected the credential "bmc"')


def test_sushy_with_a_sops_password(clusterctl, tmp_path, home):
    recipient = sops.make_age_key(tmp_path / "age.key")
    secret = clusterctl.write("secret.yaml", document("Secret", data={"bmc": sushy.PASSWORD}))
    sops.encrypt(secret, recipient)
    identities = {"identities": [str(tmp_path / "age.key")]}
    clusterctl.write("workstation.yaml", document("Workstation", spec=identities))
    password = {"secretRef": {"name": "test", "key": "bmc"}}
    with sushy.running_sushy(tmp_path / "sushy") as bmc:
        clusterctl.site(
            [{"nodes": "n1", "bmcAddress": bmc.address}],
            credentials={"bmc": {"username": "admin", "password": password}},
            bmc={"credential": "bmc", "order": ["redfish"], "redfish": {"port": bmc.port}},
        )
        for command in ("power on -y", "identify on -y", "redfish info", "sensors"):
            result = clusterctl("bmc", *command.split(), "-n", "n1", "-o", "json")
            assert result.by_node() == {"n1": "ok"}, result.out
    written = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert written
    assert not any(sushy.PASSWORD.encode() in content for content in written)
