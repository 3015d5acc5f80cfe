"""Programs for the simulated hosts' shells. Each only hands its arguments to this process."""

import os
import shlex
import socket
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from clusterctl import storage
from clusterctl.errors import ClusterctlError

Program = Callable[[Sequence[str]], str]
"""Takes the arguments and returns the output. It fails by raising."""

_CLIENT = """\
import os, socket, sys
with socket.socket(socket.AF_UNIX) as host:
    os.chdir(sys.argv[1])
    host.connect("s")
    host.sendall(os.fsencode("\\0".join(sys.argv[2:])))
    host.shutdown(socket.SHUT_WR)
    answer = host.makefile("rb").read()
(sys.stderr if answer[0] else sys.stdout).buffer.write(answer[1:])
sys.exit(answer[0])
"""


class Programs:
    def __init__(self, directory: Path, programs: Mapping[str, Program]) -> None:
        self._programs = programs
        self._socket = socket.socket(socket.AF_UNIX)
        # A socket's path holds about 100 bytes, and $TMPDIR may be longer.
        opened = os.open(storage.private_dir(directory), os.O_RDONLY)
        try:
            self._socket.bind(f"/proc/self/fd/{opened}/s")
        finally:
            os.close(opened)
        self._socket.listen()
        client = shlex.join([sys.executable, "-IS", "-c", _CLIENT, str(directory)])
        for name in programs:
            script = f'#!/bin/sh\nexec {client} {name} "$@"\n'
            storage.replace_file(directory / name, script.encode(), mode=0o700, durable=False)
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
            return 0, self._programs[program](words)
        except ClusterctlError as error:
            return 1, f"{program}: error: {error}\n"
        except (KeyError, ValueError):
            return 1, f"{program}: the simulation knows only what clusterctl asks of it\n"

    def close(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)
        self._socket.close()
