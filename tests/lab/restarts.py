"""Lets the hosts of a real sshd restart, each by itself, while this machine stays as it is."""

import shutil

from tests.lab.programs import PATH

# The third word of SSH_CONNECTION is the address that was connected to.
_HOST = 'set -- "$@" $SSH_CONNECTION; shift $(($# - 2)); host=$1'
_PROGRAMS = {
    "cat": """[ "$1" = /proc/sys/kernel/random/boot_id ] || exec {cat} "$@"
{host}
echo "boot-$(grep -cxF "$host" {log})"
""",
    "reboot": '{host}\necho "$host" >>{log}\n',
    "this-host": '{host}\necho "$host"\n',
}


class Restarts:
    """`reboot` only changes the host's boot id. `this-host` prints the host's address."""

    def __init__(self, directory):
        self.claims = directory / "claims"
        self._log = directory / "restarts"
        programs = directory / "programs"
        for folder in (self.claims, programs):
            folder.mkdir(parents=True)
        for name, script in _PROGRAMS.items():
            text = script.format(cat=shutil.which("cat"), host=_HOST, log=self._log)
            (programs / name).write_text(f"#!/bin/sh\n{text}")
            (programs / name).chmod(0o755)
        self.options = ("--reboot-command", programs / "reboot")
        """By its whole path, so that no mistake in PATH can reach the real one."""
        self.environment = f"PATH={programs}:{PATH} CLUSTERCTL_CLAIM_DIR={self.claims}"
        self.reset()

    def reset(self):
        self._log.write_text("")
        for claim in self.claims.iterdir():
            claim.unlink()

    def restart(self, address):
        with self._log.open("a") as log:
            print(address, file=log)

    def addresses(self):
        """One entry for each restart."""
        return sorted(self._log.read_text().split())
