"""The SSH server of the simulated nodes."""

import logging
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

import paramiko
from paramiko.common import AUTH_FAILED, AUTH_SUCCESSFUL, OPEN_SUCCEEDED

from clusterctl.demo.machines import Machine

logging.getLogger("paramiko").addHandler(logging.NullHandler())

_HARMLESS_PROGRAMS = ("sleep", "seq", "tr", "yes", "nproc", "basename")
_NODE_SHELL = Path(__file__).with_name("node.sh")
_BROKEN = (OSError, EOFError, paramiko.SSHException)


class NodeServer:
    def __init__(self, directory: Path, host_key: paramiko.PKey, user_key: paramiko.PKey) -> None:
        self._host_key = host_key
        self.user_key = user_key
        self._programs = directory / "node-programs"
        self._programs.mkdir()
        for name in _HARMLESS_PROGRAMS:
            if path := shutil.which(name):
                (self._programs / name).symlink_to(path)
        self._running: set[subprocess.Popen[bytes]] = set()

    def serve(self, connection: socket.socket, machine: Machine) -> None:
        if not machine.answers:
            return
        machine.sessions.add(connection)
        with paramiko.Transport(connection) as transport, suppress(*_BROKEN):
            transport.add_server_key(self._host_key)
            transport.start_server(server=_Login(self, machine))
            transport.join()
        machine.sessions.discard(connection)

    def run(self, channel: paramiko.Channel, machine: Machine, user: str, command: bytes) -> None:
        environment = {
            "PATH": ":".join(filter(None, (str(self._programs), machine.programs))),
            "SHELL": "bash",
            "USER": user,
            "NODE": machine.name,
            "KERNEL": machine.kernel,
            "UPTIME": str(int(time.time() - machine.booted)),
            "BOOT_ID": machine.boot_id,
            "INSTALLED": str(int(machine.installed)),
            "COMMAND": os.fsdecode(command),
        }
        script = _NODE_SHELL.read_text()
        if machine.runs_for_real(environment["COMMAND"]):
            script, environment = environment["COMMAND"], {"PATH": os.defpath}
        with subprocess.Popen(
            [shutil.which("bash") or "bash", "--norc", "-c", script, "sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            cwd=self._programs,
            env=environment,
            start_new_session=True,
        ) as shell:
            self._running.add(shell)
            _relay(channel, shell)
            self._running.discard(shell)

    def close(self) -> None:
        for shell in list(self._running):
            _kill(shell)


def _kill(shell: subprocess.Popen[bytes]) -> None:
    if shell.returncode is None:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


def _relay(channel: paramiko.Channel, shell: subprocess.Popen[bytes]) -> None:
    def feed(stdin: IO[bytes]) -> None:
        with suppress(ValueError, *_BROKEN), stdin:
            while chunk := channel.recv(2**16):
                stdin.write(chunk)
                stdin.flush()

    def forward(source: IO[bytes] | None, send: Callable[[bytes], None]) -> None:
        assert source
        try:
            while chunk := os.read(source.fileno(), 2**16):
                send(chunk)
        except _BROKEN:
            _kill(shell)

    def end_with_channel() -> None:
        # This stands in for timeout(1), which a shell without `kill` cannot have.
        channel.status_event.wait()
        _kill(shell)

    threading.Thread(target=end_with_channel, daemon=True).start()
    threading.Thread(target=feed, args=(shell.stdin,), daemon=True).start()
    errors = threading.Thread(target=forward, args=(shell.stderr, channel.sendall_stderr))
    errors.start()
    forward(shell.stdout, channel.sendall)
    errors.join()
    with suppress(*_BROKEN):
        code = shell.wait()
        channel.send_exit_status(code if code >= 0 else 128 - code)
        channel.shutdown_write()
        # OpenSSH waits for the close. A round trip keeps it behind our reply to the request.
        channel.get_transport().global_request("keepalive@openssh.com")
        channel.close()


class _Login(paramiko.ServerInterface):
    def __init__(self, server: NodeServer, machine: Machine) -> None:
        self._server = server
        self._machine = machine
        self._user = ""

    def get_allowed_auths(self, username: str) -> str:
        return "publickey"

    def check_auth_publickey(self, username: str, key: paramiko.PKey) -> int:
        self._user = username
        return AUTH_SUCCESSFUL if key == self._server.user_key else AUTH_FAILED

    def check_channel_request(self, kind: str, chanid: int) -> int:
        return OPEN_SUCCEEDED if kind == "session" else super().check_channel_request(kind, chanid)

    def check_channel_exec_request(self, channel: paramiko.Channel, command: bytes) -> bool:
        arguments = (channel, self._machine, self._user, command)
        threading.Thread(target=self._server.run, args=arguments, daemon=True).start()
        return True
