"""Where a scheduler's clients run and a job's output lies: here, or on a role's host."""

import os
import shlex
import signal
import subprocess
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from typing import IO, TYPE_CHECKING

from clusterctl.errors import Failed, OutcomeUnknown, UsageError, reason
from clusterctl.ssh.command import Command, Completed, Sink

if TYPE_CHECKING:
    from clusterctl.ssh.client import Ssh

PIECE_BYTES = 8 * 2**20
"""How much output one look at a set of files brings back."""
_CLIENT_SECONDS = 120


class Host(ABC):
    role = ""

    @abstractmethod
    def directory(self, *, current: bool) -> str:
        """Where a job starts. Empty is the home on a role's host, where all commands run."""

    @abstractmethod
    def run(self, argv: Sequence[str], stdin: str = "", directory: str = "") -> Completed: ...

    @abstractmethod
    def stream(self, argv: Sequence[str], sink: Sink) -> int:
        """Run a client for as long as it takes."""

    @abstractmethod
    def sizes(self, paths: Sequence[str]) -> dict[str, int]:
        """Of those files that exist."""

    @abstractmethod
    def read(self, offsets: Mapping[str, int]) -> dict[str, bytes]:
        """The next piece of each of these files, which exist."""

    def __str__(self) -> str:
        return f"the host of the role {self.role}" if self.role else "this machine"

    def _missing(self, program: str) -> UsageError:
        return UsageError(
            f"{program} is not in the PATH on {self}; set jobs.role to the role whose host has it,"
            " or choose another --scheduler"
        )


class ThisMachine(Host):
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup

    def directory(self, *, current: bool) -> str:
        return os.getcwd() if current else os.path.expanduser("~")

    def run(self, argv: Sequence[str], stdin: str = "", directory: str = "") -> Completed:
        with self._start(argv, directory) as client:
            try:
                output = client.communicate(os.fsencode(stdin), _CLIENT_SECONDS)
            except subprocess.TimeoutExpired:
                raise OutcomeUnknown(f"{argv[0]} gave no answer in {_CLIENT_SECONDS}s") from None
            finally:
                _end(client)
        return Completed(client.returncode, *output)

    def stream(self, argv: Sequence[str], sink: Sink) -> int:
        def copy(pipe: IO[bytes] | None, write: Callable[[bytes], None]) -> None:
            while pipe and (content := os.read(pipe.fileno(), 2**16)):
                write(content)

        with self._start(argv) as client:
            self._cleanup.callback(_end, client)
            arguments = (client.stderr, lambda content: sink("stderr", content))
            errors = threading.Thread(target=copy, args=arguments, daemon=True)
            errors.start()
            copy(client.stdout, lambda content: sink("stdout", content))
            errors.join()
        return client.returncode

    def _start(self, argv: Sequence[str], directory: str = "") -> "subprocess.Popen[bytes]":
        pipe = subprocess.PIPE
        try:
            # In a session of its own, so that Ctrl-C cannot cost us the id of a job in flight.
            return subprocess.Popen(
                argv,
                stdin=pipe,
                stdout=pipe,
                stderr=pipe,
                cwd=directory or None,
                start_new_session=True,
            )
        except OSError as error:
            if isinstance(error, FileNotFoundError) and error.filename == argv[0]:
                raise self._missing(argv[0]) from None
            raise Failed(f"{error.filename or argv[0]}: {reason(error)}") from None

    def sizes(self, paths: Sequence[str]) -> dict[str, int]:
        found = {}
        for path in paths:
            # Opening a file makes an NFS client ask the server, where a stat may not.
            with suppress(OSError), open(path, "rb") as stream:
                found[path] = os.fstat(stream.fileno()).st_size
        return found

    def read(self, offsets: Mapping[str, int]) -> dict[str, bytes]:
        found = {}
        for path, offset in offsets.items():
            with suppress(OSError), open(path, "rb") as stream:
                stream.seek(offset)
                found[path] = stream.read(PIECE_BYTES // len(offsets))
        return found


def _end(client: "subprocess.Popen[bytes]") -> None:
    if client.poll() is None:
        with suppress(ProcessLookupError):
            os.killpg(client.pid, signal.SIGKILL)


class RoleHost(Host):
    def __init__(self, ssh: "Ssh", role: str) -> None:
        self.role = role
        self._ssh = ssh
        self._destination = ssh.role(role)
        self._mark = f"-- {os.urandom(8).hex()} --"

    def directory(self, *, current: bool) -> str:
        return ""

    def run(self, argv: Sequence[str], stdin: str = "", directory: str = "") -> Completed:
        answer = self._shell(f"printf %s {shlex.quote(stdin)} | {shlex.join(argv)}")
        if answer.exit_code == 127:
            raise self._missing(argv[0])
        return answer

    def stream(self, argv: Sequence[str], sink: Sink) -> int:
        return self._ssh.execute(self._destination, Command.of(argv), sink)

    def sizes(self, paths: Sequence[str]) -> dict[str, int]:
        listing = self._shell(f"wc -c -- /dev/null {shlex.join(paths)}").stdout
        lines = (line.lstrip().partition(" ") for line in os.fsdecode(listing).split("\n")[1:-2])
        return {path: int(size) for size, _, path in lines}

    def read(self, offsets: Mapping[str, int]) -> dict[str, bytes]:
        script = "\n".join(
            f"tail -c +{offset + 1} -- {shlex.quote(path)} | head -c {PIECE_BYTES // len(offsets)}"
            f"; echo '{self._mark}'"
            for path, offset in offsets.items()
        )
        pieces = self._shell(script).stdout.split(f"{self._mark}\n".encode())
        return dict(zip(offsets, pieces[:-1], strict=False))

    def _shell(self, script: str) -> Completed:
        # On standard input, where no other user sees it, and in braces, in case it is cut short.
        whole = f"{{\ncd || exit\necho '{self._mark}'\n{script}\n}} </dev/null\n"
        answer = self._ssh.run(self._destination, ["sh"], stdin=os.fsencode(whole))
        # Before the mark is whatever the login's start-up files print.
        output = answer.stdout.partition(f"{self._mark}\n".encode())[2]
        return Completed(answer.exit_code, output, answer.stderr)
