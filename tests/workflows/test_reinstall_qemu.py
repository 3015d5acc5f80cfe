"""A virtual machine boots what clusterctl armed, over real DHCP, HTTP and iPXE."""

import shlex

import pytest

from tests.harness import finish
from tests.lab.hosts import SERVER
from tests.lab.programs import require, wait_until
from tests.lab.pxe import MAC, running_boot_network
from tests.lab.rack import running_rack

INSTALLER = "#!ipxe\nimgfetch kernel?for=${hostname}\nreboot\n"


@pytest.mark.parametrize("firmware", ["bios", "uefi"])
def test_a_virtual_machine_is_reinstalled_once(hosts, clusterctl, tmp_path, firmware):
    boot_network = running_boot_network(tmp_path, uefi=firmware == "uefi")
    with boot_network as network, running_rack(tmp_path, hosts, 1) as rack:
        (network.www / "el 9").mkdir()
        (network.www / "el 9/install.ipxe").write_text(INSTALLER)
        (network.www / "el 9/kernel").write_text("a kernel")
        script = network.www / f"nodes/{MAC.replace(':', '-')}.ipxe"
        http = {"root": str(network.www), "ipxePath": "nodes", "logPath": str(network.http_log)}
        dhcp = {"configPath": str(network.dhcp_config), "logPath": str(network.dhcp_log)}
        rack.site(
            clusterctl,
            "el 9/install.ipxe",
            http={"role": "server", **http},
            dhcp={"role": "server", "format": "dnsmasq", **dhcp},
        )
        tcpdump = shlex.join([*network.inside, require("tcpdump")])
        hosts.program("tcpdump", f'exec {tcpdump} "$@" 2>$HOME/tcpdump')
        capture = clusterctl.start("dhcp", "capture", "n1", "--count", "2", "--duration", "10m")
        listening = hosts.folder(SERVER) / "tcpdump"
        wait_until(lambda: listening.exists() and "listening" in listening.read_text(), "tcpdump")
        started = []
        rack.on_boot = lambda machine: started.append(
            network.start_machine(network_first=machine.booted_from[-1] == "Pxe")
        )

        command = clusterctl.start("provision", "reinstall", "n1", "--wait", "-y", "-o", "json")
        assert wait_until(lambda: started, "the reset")[0].wait(240) == 0
        assert f'/nodes/{script.name} HTTP/1.1" 200' in network.http_log.read_text()
        assert '/el%209/kernel?for=n1 HTTP/1.1" 200' in network.http_log.read_text()

        # Even a machine that always tries the network first now gets to its disk.
        wait_until(lambda: "sanboot" in script.read_text(), "the disarming")
        assert network.passes_over_the_network()
        assert network.http_log.read_text().count("install.ipxe") == 1
        assert network.http_log.read_text().count(script.name) == 2
        assert command.poll() is None

        rack.runs("n1", "new")
        result = finish(command)
        assert (result.code, result.by_node("stage")) == (0, {"n1": "done"})
        assert rack.key_of("n1") == hosts.sshd.host_key
        assert f"Request from {MAC}" in finish(capture).out
        assert "DHCPACK" in clusterctl("dhcp", "log", "n1", "--lines", "200").out
