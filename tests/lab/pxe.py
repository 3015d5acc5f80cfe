"""Real dnsmasq, a web server and QEMU with iPXE, in a network namespace of their own."""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager

from tests.lab.programs import require, require_root, server, unavailable, wait_until

URL = "http://10.99.0.1:8080"
MAC = "52:54:00:00:00:01"
BOOTED_FROM_DISK = 85
"""QEMU's exit code when the disk's boot sector ran."""

# mov al, 42; out 0xf4, al; hlt
_BOOT_SECTOR = bytes.fromhex("b02ae6f4f4").ljust(510, b"\0") + b"\x55\xaa"
_OVMF = "/usr/share/ovmf/OVMF.fd"
_IPXE = "/usr/lib/ipxe"
_LINKS = """
link set lo up
link add br0 type bridge
addr add 10.99.0.1/24 dev br0
addr add fd99::1/64 dev br0 nodad
addr add fe80::1/64 dev br0 nodad
tuntap add tap0 mode tap
link set tap0 master br0 up
link set br0 up
"""
# iPXE waits for an IPv6 router before it goes on, so there is one.
_DNSMASQ = f"""
port=0
interface=br0
bind-interfaces
user=root
pid-file=
log-facility=-
log-dhcp
no-ping
leasefile-ro
dhcp-range=10.99.0.0,static,255.255.255.0
dhcp-host={MAC},10.99.0.101,n1
enable-tftp
tftp-root={_IPXE}
dhcp-userclass=set:ipxe,iPXE
dhcp-boot=tag:!ipxe,snponly.efi
dhcp-boot=tag:ipxe,{URL}/boot.ipxe
enable-ra
dhcp-range=fd99::,ra-only
"""


class BootNetwork:
    def __init__(self, directory, uefi):
        self.uefi = uefi
        self.console = directory / "console"
        self.directory = directory
        self.namespace = f"clusterctl-pxe-{os.getpid()}"
        self.inside = [require("ip"), "netns", "exec", self.namespace]
        self.www = directory / "www"
        self.http_log = directory / "http.log"
        self.dhcp_log = directory / "dhcp.log"
        self.dhcp_config = directory / "dnsmasq.conf"
        self.stack = ExitStack()

    def start_machine(self, *, network_first):
        """The process ends when the machine restarts, or boots from its disk."""
        nic, disk = (1, 2) if network_first else (2, 1)
        firmware = ("-m", "256", "-bios", _OVMF) if self.uefi else ("-m", "64")
        # With no iPXE in the card, the firmware's own client loads it over TFTP.
        rom = ",romfile=" if self.uefi else ""
        argv = [
            *(require("qemu-system-x86_64"), "-accel", "tcg", *firmware, "-nodefaults"),
            *("-nographic", "-serial", "stdio", "-no-reboot"),
            *("-netdev", "tap,id=n,ifname=tap0,script=no,downscript=no"),
            *("-device", f"virtio-net-pci,netdev=n,mac={MAC},bootindex={nic}{rom}"),
            *("-drive", f"id=d,if=none,format=raw,file={self.directory}/disk"),
            *("-device", f"virtio-blk-pci,drive=d,bootindex={disk}"),
            *("-device", "isa-debug-exit,iobase=0xf4"),
        ]
        return self.stack.enter_context(server([*self.inside, *argv], self.console))

    def passes_over_the_network(self):
        """Whether a machine that tries the network first goes on to its other devices."""
        machine = self.start_machine(network_first=True)
        if not self.uefi:
            return machine.wait(240) == BOOTED_FROM_DISK
        # OVMF spends minutes on IPv6 and HTTP boot before it gets to the disk.
        wait_until(lambda: b"Start PXE over IPv6" in self.console.read_bytes(), "the firmware", 240)
        return machine.poll() is None


@contextmanager
def running_boot_network(directory, *, uefi):
    require_root()
    if not all(map(os.path.exists, (_OVMF, f"{_IPXE}/snponly.efi"))):
        unavailable("ovmf or ipxe is not installed")
    network, ip = BootNetwork(directory, uefi), require("ip")
    (network.www / "nodes").mkdir(parents=True)
    (network.www / "boot.ipxe").write_text("#!ipxe\nchain nodes/${netX/mac:hexhyp}.ipxe\n")
    (directory / "disk").write_bytes(_BOOT_SECTOR.ljust(2**20, b"\0"))
    network.dhcp_config.write_text(_DNSMASQ)
    dnsmasq = [require("dnsmasq"), "-k", "-C", network.dhcp_config]
    web = [sys.executable, "-u", "-m", "http.server", "-b", "10.99.0.1", "-d", network.www, "8080"]
    subprocess.run([ip, "netns", "add", network.namespace], check=True)
    with network.stack as stack:
        stack.callback(subprocess.run, [ip, "netns", "delete", network.namespace], check=True)
        subprocess.run([ip, "-n", network.namespace, "-b", "-"], input=_LINKS.encode(), check=True)
        stack.enter_context(server([*network.inside, *dnsmasq], network.dhcp_log))
        stack.enter_context(server([*network.inside, *web], network.http_log))
        wait_until(lambda: "sockets bound" in network.dhcp_log.read_text(), "dnsmasq")
        wait_until(lambda: "Serving" in network.http_log.read_text(), "the web server")
        yield network
