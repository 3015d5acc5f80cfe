"""A real OpenSSH server that lets the current user in on several loopback addresses."""

import os
import pwd
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.lab.programs import free_port, listening, require, server, wait_until

ADDRESSES = tuple(f"127.70.0.{number}" for number in range(1, 9))
USER = pwd.getpwuid(os.geteuid()).pw_name


def make_key(path, kind="ed25519"):
    """Returns the public key."""
    subprocess.run([require("ssh-keygen"), "-q", "-t", kind, "-N", "", "-f", path], check=True)
    return " ".join(Path(f"{path}.pub").read_text().split()[:2])


@dataclass
class Sshd:
    directory: Path
    port: int
    host_key: str

    @property
    def ssh_config(self):
        return self.directory / "ssh_config"

    @property
    def known_hosts(self):
        return self.directory / "known_hosts"

    def settings(self):
        """A Site's `ssh` section that reaches this server by inventory address."""
        return {
            "include": [str(self.ssh_config)],
            "knownHostsFile": str(self.known_hosts),
            "connectBy": "address",
        }


@contextmanager
def running_sshd(directory, addresses=ADDRESSES, config="", environment=""):
    """`config` lines win over ours. `environment` is NAME=VALUE words for every session."""
    program = require("sshd")
    if os.geteuid() == 0:
        os.makedirs("/run/sshd", exist_ok=True)
    (directory / "home").mkdir(parents=True)
    sshd = Sshd(directory, free_port(addresses[0]), make_key(directory / "host_key"))
    make_key(directory / "id_ed25519")
    lines = [
        *config.splitlines(),
        *(f"ListenAddress {address}:{sshd.port}" for address in addresses),
        f"HostKey {directory}/host_key",
        f"AuthorizedKeysFile {directory}/id_ed25519.pub",
        f"SetEnv HOME={directory}/home {environment}",
        "Subsystem sftp internal-sftp",
        "PidFile none",
        "StrictModes no",
        "UsePAM no",
        "PermitUserRC no",
        "PasswordAuthentication no",
        "MaxStartups 1000",
    ]
    (directory / "sshd_config").write_text("\n".join(lines) + "\n")
    sshd.known_hosts.write_text(f"[127.*]:{sshd.port} {sshd.host_key}\n")
    sshd.ssh_config.write_text(
        f"User {USER}\nPort {sshd.port}\nIdentitiesOnly yes\nIdentityFile {directory}/id_ed25519\n"
    )
    with server([program, "-D", "-e", "-f", directory / "sshd_config"], directory / "log"):
        probe = "127.0.0.1" if addresses[0] == "0.0.0.0" else addresses[0]
        wait_until(lambda: listening(probe, sshd.port), f"sshd, see {directory}/log")
        yield sshd
