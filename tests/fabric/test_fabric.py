import pytest

from clusterctl.fabric.cabling import Cabling
from clusterctl.fabric.diagnostics import Diagnostics, Identity
from clusterctl.fabric.links import Links
from tests.lab.ibsim import NAMELESS_MAC, running_fabric
from tests.lab.programs import wait_until


@pytest.fixture
def fabric(hosts, clusterctl, tmp_path):
    nodes = [{"nodes": "n[1-5]"}, {"nodes": "n2", "macs": [NAMELESS_MAC]}]
    clusterctl.site(nodes, services={"fabric": {"role": "server"}}, **hosts.settings())
    with running_fabric(tmp_path) as running:
        for tool in ("iblinkinfo", "perfquery"):
            hosts.program(tool, running.wrapper(tool))
        yield running


def test_state_of_sound_degraded_and_dead_links(fabric, clusterctl):
    guids = clusterctl("fabric", "guid", "n2", "-o", "json").by_node("guids")
    assert guids == {"n2": ["0x0002c90300aabb01"]}
    result = clusterctl("fabric", "state", "@all", "-o", "json")
    assert result.by_node() == {"n1": "ok", "n2": "ok", "n3": "ok", "n4": "failed", "n5": "failed"}
    assert "degraded: 1X" in result.by_node("error")["n4"]
    assert result.by_node("ports")["n2"][0]["switchPort"] == "leaf[2]"
    fabric.console('Unlink "leaf"[3]')
    wait_until(lambda: "n3" not in fabric.tool("iblinkinfo"), "the link to go")
    dead = clusterctl("fabric", "state", "n3")
    assert dead.code == 1
    assert "no link; last seen on leaf[3]" in dead.out


def test_counters_are_read_and_cleared(fabric, clusterctl):
    fabric.console('PerformanceSet "leaf"[1] PortCounters.SymbolErrorCounter=42')
    wait_until(lambda: ".42" in fabric.tool("perfquery", "1", "1"), "the errors")
    result = clusterctl("fabric", "counters", "n[1-2]", "-o", "json")
    assert result.by_node() == {"n1": "failed", "n2": "ok"}
    assert result.by_node("ports")["n1"][1]["raised"] == {"SymbolErrorCounter": 42}
    assert clusterctl("fabric", "counters", "n1", "--clear", "-y").code == 0
    assert clusterctl("fabric", "counters", "n1").code == 0


def line(number, link):
    return (
        f'0x{number:016x} "   n{number} mlx5_0"  {number}  1[  ] ==( {link})==>'
        f'  0x{99:016x}  9  {number}[  ] "leaf" ( )\n'
    )


def test_an_adapter_that_moved_no_longer_speaks_for_its_old_node(tmp_path):
    diagnostics = Diagnostics(None, "host", Cabling(tmp_path / "cabling", "test"))

    def of_n1(name):
        text = line(1, "4X  53.125 Gbps Active/  LinkUp").replace("n1 mlx5_0", name)
        text += line(99, "Down/ Polling").replace("n99 mlx5_0", "leaf")
        identities = {"n1": Identity([], ["n1"])}
        return diagnostics.connections(Links(text), identities, {"n1", "n2"}.__contains__)["n1"]

    assert [len(of_n1(name)) for name in ("n1 mlx5_0", "ConnectX6", "n2 mlx5_0")] == [1, 1, 0]


def test_only_an_active_link_at_the_usual_rate_is_sound():
    fast, slow = "4X  53.125 Gbps Active/  LinkUp", "4X  25.78125 Gbps Active/  LinkUp"
    unmanaged = "4X  53.125 Gbps Initialize/  LinkUp"
    links = Links("".join(map(line, (1, 2, 3, 4), (fast, fast, slow, unmanaged))))
    problems = [links.problem(port, None) for port in links.adapters.values()]
    assert problems[:2] == ["", ""]
    assert "212.5 is usual" in problems[2]
    assert "subnet manager" in problems[3]
    assert not links.problem(links.of([], ["n3"])[0], 100)
