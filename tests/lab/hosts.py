"""Nodes and service hosts behind one real sshd. Each address has a folder of its own."""

import shutil
from contextlib import contextmanager

from tests.lab.sshd import running_sshd

SERVER = "127.70.0.8"
OWN = "/proc/self/fd/7"
"""On each host, this path leads to that host's folder."""

_SESSION = """#!/bin/sh
set -- $SSH_CONNECTION
HOME={hosts}/$3
export SYSFS_PATH=$HOME/sys CLUSTERCTL_CLAIM_DIR=$HOME
mkdir -p "$HOME" && cd "$HOME" && exec 7<. || exit
echo "$2" >>"$HOME.sessions"
PATH=$HOME/bin:{hosts}/bin:$PATH:/usr/sbin exec sh -c "$SSH_ORIGINAL_COMMAND"
"""


class Hosts:
    def __init__(self, sshd, directory):
        self.sshd = sshd
        self.directory = directory

    def reset(self):
        shutil.rmtree(self.directory, ignore_errors=True)
        self.directory.mkdir()

    def settings(self):
        """A Site's sections that reach nodes by address, and the role `server`."""
        return {"ssh": self.sshd.settings(), "hosts": {"server": {"host": SERVER}}}

    def folder(self, address):
        path = self.directory / address
        path.mkdir(exist_ok=True)
        return path

    def program(self, name, script, address=""):
        """Put a shell script ahead of the real programs, on one host or on all."""
        path = self.folder(address) / "bin" / name
        path.parent.mkdir(exist_ok=True)
        draft = path.with_suffix(".new")
        draft.write_text(f"#!/bin/sh\n{script}\n")
        draft.chmod(0o755)
        draft.replace(path)

    def sessions(self, address):
        """The client's port for each command that the host has run."""
        log = self.directory / f"{address}.sessions"
        return log.read_text().split() if log.exists() else []


@contextmanager
def running_hosts(directory, **options):
    session = directory / "session"
    session.write_text(_SESSION.format(hosts=directory / "hosts"))
    session.chmod(0o755)
    with running_sshd(directory / "sshd", config=f"ForceCommand {session}", **options) as sshd:
        hosts = Hosts(sshd, directory / "hosts")
        hosts.reset()
        yield hosts
