import pytest

from tests.lab.hosts import SERVER

MAIN = """
key update { algorithm hmac-md5; secret "c2VjcmV0c2VjcmV0"; }
group { filename "undionly.kpxe"; include "%s/racks.conf"; }
"""
RACKS = """
host exe0001 { hardware ethernet 02:00:00:00:00:01; fixed-address 10.0.2.1; }
host exe0002.example.org { hardware ethernet 02:00:00:00:00:02; fixed-address 10.0.2.2; }
host exe0003 { fixed-address 10.0.2.3; }
host EXE0003.example.org { fixed-address 10.0.2.33; }
host exe0004-ib { fixed-address 10.1.2.4; } # exe0004
host exe0005 { fixed-address 10.0.2.6; }
host exe0006 { fixed-address 10.0.2.66; }
"""


@pytest.fixture
def server(hosts, clusterctl):
    folder = hosts.folder(SERVER)
    (folder / "dhcpd.conf").write_text(MAIN % folder)
    (folder / "racks.conf").write_text(RACKS)
    dhcp = {"role": "server", "configPath": f"{folder}/dhcpd.conf", "logPath": f"{folder}/log"}
    clusterctl.site(
        [{"nodes": "exe[0001-0006]"}, {"nodes": "exe0006", "address": "10.0.2.6"}],
        naming={"rules": [{"fqdn": "{name}.example.org"}]},
        services={"dhcp": dhcp, "tftp": {"role": "server", "grubPath": str(folder)}},
        **hosts.settings(),
    )
    return folder


def test_a_boot_address_comes_from_the_inventory_or_the_one_declaration(server, clusterctl):
    result = clusterctl("boot", "grub", "show", "-n", "@all", "-o", "json")
    links, errors = result.by_node("link"), result.by_node("error")
    assert links["exe0001"] == "grub.cfg-0A000201"
    assert links["exe0002"] == "grub.cfg-0A000202"
    assert links["exe0006"] == "grub.cfg-0A000206"
    assert "more than once" in errors["exe0003"]
    assert "no address" in errors["exe0004"]
    assert "the inventory gives to exe0006" in errors["exe0005"]
    assert result.code == 1


def test_hosts_are_listed_cached_and_checked(server, clusterctl, hosts):
    listed = clusterctl("dhcp", "hosts", "-o", "json").json()
    assert len(listed) == 7
    assert listed[0]["filename"] == "undionly.kpxe"
    assert listed[0]["source"] == f"{server}/racks.conf:2"
    asked = hosts.sessions(SERVER)
    checked = clusterctl("dhcp", "hosts", "-n", "exe[1,6]", "-o", "json")
    assert checked.by_node("error") == {
        "exe0001": None,
        "exe0006": "the inventory has the address 10.0.2.6",
    }
    assert hosts.sessions(SERVER) == asked
    (server / "racks.conf").write_text("host exe0001 { fixed-address 10.0.2.99; }")
    assert "0A000263" in clusterctl("boot", "grub", "show", "exe1").out


def test_keys_are_neither_shown_nor_cached(server, clusterctl, home):
    shown = clusterctl("dhcp", "config").out
    assert "host exe0004-ib" in shown
    clusterctl("dhcp", "hosts")
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"exe0004-ib" in stored
    assert b"c2VjcmV0" not in stored + shown.encode()


def test_an_unusable_include_is_an_error(server, clusterctl):
    (server / "racks.conf").write_text(f"# racks{RACKS}".replace("\n", "\r"))
    assert "CR alone" in clusterctl("dhcp", "hosts").err
    (server / "racks.conf").write_text(f'include "{server}/dhcpd.conf";')
    assert "includes itself" in clusterctl("dhcp", "hosts").err
    (server / "racks.conf").unlink()
    result = clusterctl("dhcp", "hosts")
    assert result.code
    assert "racks.conf is missing" in result.err


def test_dnsmasq_directories_and_host_files(server, clusterctl):
    (server / "dhcpd.conf").write_text(f"conf-dir={server}/d,*.conf\ndhcp-hostsfile={server}/h")
    (server / "d").mkdir()
    (server / "d/a.conf").write_text("dhcp-host=exe0001,10.0.2.1")
    (server / "d/a.conf.old").write_text("dhcp-host=exe0001,10.0.9.1")
    (server / "h").write_text("10.0.2.2,exe0002")
    rows = clusterctl("dhcp", "hosts", "--set", "services.dhcp.format=dnsmasq", "-o", "json").json()
    assert [row["address"] for row in rows] == ["10.0.2.1", "10.0.2.2"]


def test_the_log_of_a_node_holds_whole_words_only(server, clusterctl):
    own = "dhcpd: DHCPDISCOVER from 02:00:00:00:00:01\ndhcpd: DHCPACK on 10.0.2.1\n"
    (server / "log").write_text(f"{own}dhcpd: DHCPACK on 10.0.2.17\nsudo: ssh exe0001 dhcpd\n")
    assert clusterctl("dhcp", "log", "-n", "exe1").out == own
