"""An sshuttle that outlives the command which started it.

Locks say what is running, because a process ID may have gone to another program. sshuttle alone
inherits the lock on the record. Its firewall helper and its ssh share the one on the log.
"""

import fcntl
import os
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

import msgspec

from clusterctl import storage
from clusterctl.errors import ClusterctlError, Failed, TimedOut, Unreachable, reason
from clusterctl.output.text import decoded

FORMAT_VERSION = 1
_STOP_SECONDS = 30
_POLL_SECONDS = 0.05


class Record(msgspec.Struct, frozen=True):
    version: int
    pid: int
    started: float
    remote: str
    subnets: Sequence[str]


class TunnelProcess:
    def __init__(self, folder: Path) -> None:
        self._record = folder / "record.json"
        self.log = folder / "log"

    def running(self) -> Record | None:
        if not storage.is_held(self._record):
            return None
        try:
            return msgspec.json.decode(self._record.read_bytes(), type=Record)
        except msgspec.DecodeError as error:
            raise ClusterctlError(f"{self._record} is damaged: {error}") from None

    @property
    def died(self) -> bool:
        return self._record.exists() and not storage.is_held(self._record)

    def last_words(self) -> str:
        with suppress(FileNotFoundError), open(self.log, "rb") as log:
            log.seek(max(0, self.log.stat().st_size - 8000))
            # ssh names the cause. What follows sshuttle's own verdict is general advice.
            cause, fatal, verdict = decoded(log.read()).partition("fatal: ")
            lines = [line.strip() for line in cause.splitlines()[: -1 if fatal else None]]
            return " ".join([*lines[-2:], *verdict.splitlines()[:1]]).strip()
        return ""

    def start(
        self, argv: Sequence[str], remote: str, subnets: Sequence[str], *, seconds: float, ask: bool
    ) -> bool:
        """Returns once traffic is carried, or False if it already was. sudo may `ask`."""
        storage.private_dir(self._record.parent)
        with storage.locked(self._record), tempfile.TemporaryDirectory() as scratch:
            if self.running():
                return False
            self._clear()
            with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as notices:
                notices.bind(f"{scratch}/notify")
                with storage.replacing(self._record) as record, open(self.log, "ab") as log:
                    process = _spawn(argv, record, log, notices.getsockname(), ask)
                    written = Record(FORMAT_VERSION, process.pid, time.time(), remote, subnets)
                    record.write(msgspec.json.encode(written))
                try:
                    self._await_ready(process, notices, None if ask else seconds)
                except BaseException:
                    process.terminate()
                    process.wait()
                    self._record.unlink()
                    raise
        return True

    def _await_ready(
        self, process: subprocess.Popen[bytes], notices: socket.socket, seconds: float | None
    ) -> None:
        """sshuttle tells systemd, whose place we take, when its firewall rules are set."""
        started = time.monotonic()
        notices.settimeout(_POLL_SECONDS)
        while process.poll() is None:
            with suppress(TimeoutError):
                if b"READY=1" in notices.recv(4096):
                    return
            if seconds and time.monotonic() - started > seconds:
                raise TimedOut(f"sshuttle was not ready after {seconds:g}s; see {self.log}")
        said = self.last_words() or f"exit {process.returncode}"
        by_ssh = "ssh session" in said or "error code 255" in said
        raise (Unreachable if by_ssh else Failed)(f"sshuttle ended: {said}")

    def stop(self) -> bool:
        """Returns once the firewall rules are gone, or False if it was not running."""
        if not self._record.exists():
            return False
        with storage.locked(self._record):
            if record := self.running():
                with suppress(ProcessLookupError):
                    os.kill(record.pid, signal.SIGTERM)
                if not _soon(lambda: not storage.is_held(self.log)):
                    raise TimedOut(f"sshuttle or a helper of it has not ended; see {self.log}")
            self._clear()
        return bool(record)

    def _clear(self) -> None:
        self._record.unlink(missing_ok=True)
        self.log.unlink(missing_ok=True)


def _spawn(
    argv: Sequence[str], record: IO[bytes], log: IO[bytes], notices: str, ask: bool
) -> subprocess.Popen[bytes]:
    for file in (record, log):
        fcntl.flock(file, fcntl.LOCK_EX)
    # sudo can only ask in the terminal's own session, whose signals must then be ignored.
    deaf = ["sh", "-c", 'trap "" HUP INT; exec "$@"', "clusterctl"] if ask else []
    try:
        return subprocess.Popen(
            [*deaf, *argv],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[record.fileno()],
            env=os.environ | {"NOTIFY_SOCKET": notices},
            start_new_session=not ask,
        )
    except OSError as error:
        raise Failed(f"cannot run {argv[0]}: {reason(error)}") from None


def _soon(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _STOP_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(_POLL_SECONDS)
    return True
