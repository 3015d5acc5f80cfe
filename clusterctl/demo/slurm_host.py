"""The simulated login host. Its Slurm clients are small programs that ask this process."""

import os
import shlex
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from clusterctl import storage
from clusterctl.demo.machines import Machine
from clusterctl.demo.slurm import Controller
from clusterctl.demo.slurm_accounting import Accounts
from clusterctl.errors import ClusterctlError

ADDRESS = "127.80.255.1"

_CLIENT = """\
import os, socket, sys
with socket.socket(socket.AF_UNIX) as host:
    host.connect(sys.argv[1])
    host.sendall(os.fsencode("\\0".join(sys.argv[2:])))
    host.shutdown(socket.SHUT_WR)
    answer = host.makefile("rb").read()
(sys.stderr if answer[0] else sys.stdout).buffer.write(answer[1:])
sys.exit(answer[0])
"""


class SlurmHost:
    def __init__(self, directory: Path, machines: Sequence[Machine]) -> None:
        self.controller, accounts = Controller(machines), Accounts()
        self._clients: dict[str, Callable[[Sequence[str]], str]] = {
            "sinfo": self.controller.sinfo,
            "squeue": self.controller.squeue,
            "sacct": self.controller.sacct,
            "scontrol": self.controller.scontrol,
            "sacctmgr": accounts.sacctmgr,
            "sshare": accounts.sshare,
            "getent": accounts.getent,
        }
        programs = storage.private_dir(directory / "slurm")
        self.machine = Machine("login", "", 0, ADDRESS, "", programs=str(programs))
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.bind(str(programs / "s"))
        self._socket.listen()
        client = shlex.join([sys.executable, "-IS", "-c", _CLIENT, str(programs / "s")])
        for name in self._clients:
            script = f'#!/bin/sh\nexec {client} {name} "$@"\n'
            storage.replace_file(programs / name, script.encode(), mode=0o700, durable=False)
        threading.Thread(target=self._serve, daemon=True).start()

    def _serve(self) -> None:
        """One request at a time, so the simulation needs no locks."""
        with suppress(OSError):
            while True:
                connection, _ = self._socket.accept()
                with suppress(OSError), connection, connection.makefile("rb") as request:
                    code, text = self._answer(*os.fsdecode(request.read()).split("\0"))
                    connection.sendall(bytes([code]) + os.fsencode(text))

    def _answer(self, program: str = "", *words: str) -> tuple[int, str]:
        try:
            return 0, self._clients[program](words)
        except ClusterctlError as error:
            return 1, f"{program}: error: {error}\n"
        except (KeyError, ValueError):
            return 1, f"{program}: the simulated Slurm knows only what clusterctl asks it\n"

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
