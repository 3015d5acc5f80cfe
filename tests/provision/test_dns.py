import pytest

from tests.lab.programs import free_port, listening, require, server, wait_until

RECORDS = """
host-record=n1.lab.test,10.0.2.1
host-record=n2.lab.test,10.0.2.22
address=/n3.lab.test/10.0.2.3
ptr-record=3.2.0.10.in-addr.arpa,old.lab.test
host-record=n1-bmc.lab.test,10.1.2.1
cname=login.lab.test,n1.lab.test
address=/stale.lab.test/10.0.2.3
"""


@pytest.fixture
def site(clusterctl, tmp_path):
    port = free_port()
    conf = tmp_path / "dnsmasq.conf"
    conf.write_text(
        f"port={port}\nlisten-address=127.0.0.1\nbind-interfaces\nno-resolv\nno-hosts\n"
        f"pid-file=\nlocal=/#/\n{RECORDS}"
    )
    dns = {"server": f"127.0.0.1:{port}", "aliases": ["login.lab.test", "stale.lab.test"]}
    clusterctl.site(
        [
            {"nodes": f"n{n}", "address": f"10.0.2.{n}", "bmcAddress": f"10.1.2.{n}"}
            for n in range(1, 5)
        ],
        naming={"rules": [{"fqdn": "{name}.lab.test", "bmc": "{name}-bmc.lab.test"}]},
        services={"dns": dns},
    )
    with server([require("dnsmasq"), "-k", "-C", conf], tmp_path / "log"):
        wait_until(lambda: listening("127.0.0.1", port), "dnsmasq")
        yield clusterctl


def test_forward_against_reverse_against_the_inventory(site):
    result = site("dns", "lookup", "@all", "-o", "json")
    assert result.by_node("error") == {
        "n1": None,
        "n2": "the inventory has 10.0.2.2",
        "n3": "10.0.2.3 leads back to old.lab.test",
        "n4": "the name has no address",
    }
    assert result.code == 1
    bmcs = site("dns", "lookup", "n[1-2]", "--bmc", "-o", "json")
    assert bmcs.by_node() == {"n1": "ok", "n2": "failed"}


def test_aliases(site):
    login, stale = site("dns", "aliases", "-o", "json").json()
    assert (login["status"], login["target"], login["nodes"]) == ("ok", "n1.lab.test", ["n1"])
    assert "does not lead back" in stale["error"]


def test_a_silent_server_is_unreachable(clusterctl):
    clusterctl.site(services={"dns": {"server": f"127.0.0.1:{free_port()}", "timeout": "100ms"}})
    assert clusterctl("dns", "lookup", "n1.lab.test").code == 3
