import pytest

from tests.lab.sshd import ADDRESSES, USER

PORTS = (
    ("4: ACTIVE", "200 Gb/sec (4X HDR)", "20.39.1002"),
    ("4: ACTIVE", "100 Gb/sec (2X HDR)", "20.39.1002"),
    ("2: INIT", "200 Gb/sec (4X HDR)", "20.31.1014"),
)
MODULE = r"""printf '%b\n' 'Module Info' '-----------' 'Vendor Name     : \033[32mMellanox\033[0m' \
'Vendor Serial Number : MT2001' 'Transfer Distance [m] : 2' 'Temperature [C] : N/A'"""
CONFIG = """case $* in
*--yes*) echo "$*" >>$HOME/written ;;
*BAD*) echo "-E- Unknown Parameter: BAD"; exit 3 ;;
*) printf '%s\n' 'Device #1:' 'Configurations:   Next Boot' '         SRIOV_EN      True(1)' ;;
esac"""


@pytest.fixture
def site(hosts, clusterctl):
    for address, (state, rate, firmware) in zip(ADDRESSES, PORTS, strict=False):
        device = hosts.folder(address) / "sys/class/infiniband/mlx5_0"
        (device / "ports/1").mkdir(parents=True)
        (device.parent.parent / "0000:3b:00.0").mkdir()
        (device / "device").symlink_to("../../0000:3b:00.0")
        facts = {"fw_ver": firmware, "ports/1/state": state, "ports/1/rate": rate}
        for name, text in (facts | {"ports/1/link_layer": "InfiniBand"}).items():
            (device / name).write_text(f"{text}\n")
    nodes = [{"nodes": f"n{n}", "address": ADDRESSES[n - 1]} for n in (1, 2, 3, 4)]
    clusterctl.site(nodes, **hosts.settings())
    return lambda *argv: clusterctl("hca", *argv, "--user", USER)


def test_link(site):
    errors = site("link", "@all", "-o", "json").by_node("error")
    assert errors["n1"] is None
    assert "degraded: 100 Gb/sec" in errors["n2"]
    assert "is Init" in errors["n3"]
    assert "no InfiniBand adapter" in errors["n4"]


def test_firmware_is_grouped(site):
    lines = [line.split() for line in site("firmware", "n[1-3]").out.splitlines()]
    assert lines[1:] == [["20.31.1014", "n3"], ["20.39.1002", "n[1-2]"]]


def test_cable(site, hosts):
    hosts.program("mlxlink", MODULE)
    (cable,) = site("cable", "n1", "-o", "json").by_node("cables")["n1"]
    assert (cable["vendor"], cable["serial"], cable["celsius"]) == ("Mellanox", "MT2001", None)


def test_config(site, hosts):
    hosts.program("mlxconfig", CONFIG)
    written = hosts.folder(ADDRESSES[0]) / "written"
    assert "Unknown Parameter" in site("config", "n1", "--show", "BAD").out
    assert site("config", "n1", "--write", "SRIOV_EN=1").code == 2
    assert not written.exists()
    assert "True(1)" in site("config", "n1", "--write", "SRIOV_EN=1", "-y").out
    assert written.read_text() == "-d 0000:3b:00.0 --yes set SRIOV_EN=1\n"
