"""Real ClusterShell gateways on loopback, each with an ssh configuration of its own."""

import sys

from tests.lab.programs import require


def gateway_programs(directory, sshd):
    """Returns a `python` for fanout.gateways. Gateways leave their process IDs in `directory`.

    A gateway's ssh reads `directory/ssh_config` and `directory/known_hosts`, and no real home.
    """
    directory.mkdir()
    (directory / "known_hosts").write_text(sshd.known_hosts.read_text())
    (directory / "ssh_config").write_text(
        f"{sshd.ssh_config.read_text()}UserKnownHostsFile {directory}/known_hosts\n"
        "StrictHostKeyChecking no\nKexAlgorithms curve25519-sha256\n"
    )
    scripts = {
        "ssh": f'printf "%s\\n" "$GATEWAY $*" >>{directory}/logins\n'
        f'exec {require("ssh")} -F {directory}/ssh_config "$@"',
        "python": "export GATEWAY=$(echo $SSH_CONNECTION | cut -d' ' -f3)\n"
        f"echo $$ >>{directory}/$GATEWAY.pid\n"
        f'PATH={directory}:$PATH exec {sys.executable} "$@"',
    }
    for name, script in scripts.items():
        (directory / name).write_text(f"#!/bin/sh\n{script}\n")
        (directory / name).chmod(0o755)
    return str(directory / "python")
