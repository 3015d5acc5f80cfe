import pytest

from tests.harness import document
from tests.lab import sops
from tests.lab.sushy import PASSWORD, running_sushy


@pytest.fixture
def site(clusterctl, tmp_path):
    recipient = sops.make_age_key(tmp_path / "age.key")
    secret = clusterctl.write("secret.yaml", document("Secret", data={"bmc": PASSWORD}))
    sops.encrypt(secret, recipient)
    identities = {"identities": [str(tmp_path / "age.key")]}
    clusterctl.write("workstation.yaml", document("Workstation", spec=identities))
    password = {"secretRef": {"name": "test", "key": "bmc"}}
    with running_sushy(tmp_path / "sushy") as sushy:
        clusterctl.site(
            [{"nodes": "n1", "bmcAddress": sushy.address}],
            credentials={"bmc": {"username": "admin", "password": password}},
            bmc={"credential": "bmc", "order": ["redfish"], "redfish": {"port": sushy.port}},
        )
        yield clusterctl


def test_power_on_the_emulator_with_a_sops_password(site, home):
    assert site("bmc", "status", "-n", "n1", "-o", "json").by_node("state") == {"n1": "Off"}
    for action, state, changed in [
        ("on", "On", True),
        ("on", "On", False),
        ("reset", "On", True),
        ("soft", "Off", True),
        ("off", "Off", False),
    ]:
        (row,) = site("bmc", "power", action, "-n", "n1", "-y", "-o", "json").json()
        assert (row["status"], row["state"], row["changed"]) == ("ok", state, changed)
    written = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    assert written
    assert not any(PASSWORD.encode() in content for content in written)


def test_a_changed_certificate_gets_no_request(demo, cluster):
    demo("bmc", "status", "-n", "exe1")
    pins = cluster.directory / "state/clusterctl/pins.json"
    pins.write_text(pins.read_text().replace('.1": "', '.1": "0'))
    cluster.bmcs.requests.clear()
    assert demo("bmc", "status", "-n", "exe1").code == 3
    assert cluster.bmcs.requests == []
