"""A workstation and a gateway in network namespaces. Only a tunnel reaches what is behind it."""

import ctypes
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.lab.programs import require, require_root
from tests.lab.sshd import running_sshd

GATEWAY, BEHIND, ALSO_BEHIND = "10.98.1.1", "10.98.2.1", "10.98.2.2"


def _enter(namespace_file):
    assert ctypes.CDLL(None).setns(namespace_file.fileno(), 0) == 0


@contextmanager
def inside(namespace):
    """This thread, and what it starts, is in the namespace meanwhile."""
    with open("/proc/thread-self/ns/net") as before, open(f"/run/netns/{namespace}") as wanted:
        _enter(wanted)
        try:
            yield
        finally:
            _enter(before)


def _ip(words):
    subprocess.run([require("ip"), *words.split()], check=True)


@contextmanager
def tunnel_lab(directory):
    """Yields the gateway's sshd, which listens behind it too, with the caller on the desk."""
    require_root()
    require("sshuttle")
    desk, gateway = (f"clusterctl-{os.getpid()}-{side}" for side in ("desk", "gateway"))
    with ExitStack() as stack:
        for namespace in (desk, gateway):
            _ip(f"netns add {namespace}")
            stack.callback(_ip, f"netns delete {namespace}")
            _ip(f"-n {namespace} link set lo up")
        _ip(f"-n {desk} link add eth0 type veth peer name eth0 netns {gateway}")
        for namespace, address in ((desk, "10.98.1.2"), (gateway, GATEWAY)):
            _ip(f"-n {namespace} address add {address}/24 dev eth0")
            _ip(f"-n {namespace} link set eth0 up")
        for address in (BEHIND, ALSO_BEHIND):
            _ip(f"-n {gateway} address add {address}/32 dev lo")
        # Without a route, connect() fails before sshuttle's rule sees the packet.
        _ip(f"-n {desk} route add 10.98.2.0/24 via {GATEWAY}")
        with inside(gateway):
            reject = "-A INPUT -i eth0 -d 10.98.2.0/24 -j REJECT"
            subprocess.run([require("iptables"), *reject.split()], check=True)
            sshd = stack.enter_context(running_sshd(directory, [GATEWAY, BEHIND, ALSO_BEHIND]))
        sshd.known_hosts.write_text(f"[10.98.*]:{sshd.port} {sshd.host_key}\n")
        with inside(desk):
            yield sshd


def answers(address, port):
    try:
        with socket.create_connection((address, port), 30) as connection:
            return connection.recv(4) == b"SSH-"
    except OSError:
        return False
