"""One `sh`, here or on a role's host, that runs many programs at once and pipes each a secret.

An SSH server allows ten sessions on a connection, so the programs share one. A secret travels on
the shell's standard input and through its built-in printf: never in an argument or a variable.
"""

import itertools
import os
import shlex
import subprocess
import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

from clusterctl.errors import ClusterctlError, Failed, TimedOut, Unreachable, reason
from clusterctl.output.text import decoded

Launch = Callable[[Iterable[bytes], Callable[[bytes], None]], None]
"""Runs `sh` on this input until it ends, in a session of its own, and passes its output on."""
Listener = Callable[[str | int | None], None]
"""Takes each line of a program, and then its exit code. None: the shell was lost."""

NOT_FOUND = (126, 127)
_MOST_LINES = 200_000

# Each line is one short write, so the lines of different programs cannot mix.
_PRELUDE = r"""
PATH=$PATH:/usr/sbin:/sbin LC_ALL=C TZ=UTC; export PATH LC_ALL TZ
trap 'trap "" TERM; kill 0' EXIT
job() {
    { printf %%s "$2" | { shift 2; "$@" 2>&1; }; printf '\n%(end)s %%s\n' $?; } |
        while IFS= read -r line; do printf '%%s %%s\n' "$1" "$line"; done &
}
case $(command -v printf) in /*) exit ;; esac
printf '\n%(end)s\n'
"""
# Opening the pipe blocks. In the foreground, a signal that came just before would be missed.
# The shell reports a killed child to a reader that is gone, and SIGPIPE would skip the clean-up.
_PIPE = """
place=$(mktemp -d) && mkfifo -m 600 "$place/pipe" || exit
trap 'rm -r "$place"' EXIT; trap '' PIPE
exec 3<&0; cat <&3 >"$place/pipe" &
trap 'kill -KILL $!; exit' TERM HUP
echo "$place/pipe"; wait
"""


class Shell:
    def __init__(self, launch: Launch, where: str) -> None:
        self.where = where
        self._launch = launch
        self._end = os.urandom(8).hex()
        self._input: SimpleQueue[bytes] = SimpleQueue()
        self._listeners: dict[str, Listener] = {}
        self._numbers = itertools.count()
        self._partial = b""
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._ready = threading.Event()
        self._lost = ""
        self._lock = threading.Lock()

    def connect(self) -> None:
        """Raises Unreachable if no program could start."""
        with self._lock:
            if self._thread.ident is None:
                self._input.put((_PRELUDE % {"end": self._end}).encode())
                self._thread.start()
        self._ready.wait()
        if self._lost:
            raise Unreachable(f"cannot run programs on {self.where}: {self._lost}")

    def close(self) -> None:
        """Ends the programs that still run."""
        self._input.put(b"")
        if self._ready.is_set():
            self._thread.join(2)

    def start(self, argv: Sequence[str], secret: str, listener: Listener) -> None:
        with self._lock:
            if self._lost:
                listener(None)
                return
            number = str(next(self._numbers))
            self._listeners[number] = listener
        self._input.put(os.fsencode(shlex.join(["job", number, secret, *argv]) + "\n"))

    def run(self, argv: Sequence[str], secret: str, seconds: float) -> tuple[int | None, list[str]]:
        """The exit code, or None if the shell was lost, and the lines that are not empty."""
        lines: list[str] = []
        ending: SimpleQueue[int | None] = SimpleQueue()

        def listen(event: str | int | None) -> None:
            if not isinstance(event, str):
                ending.put(event)
            elif len(lines) <= _MOST_LINES:
                lines.append(event)
                if len(lines) > _MOST_LINES:
                    ending.put(None)

        self.start(argv, secret, listen)
        try:
            code = ending.get(timeout=seconds)
        except Empty:
            raise TimedOut(f"{argv[0]} did not finish in {seconds:g}s") from None
        if len(lines) > _MOST_LINES:
            raise Failed(f"{argv[0]} printed more than {_MOST_LINES:,} lines")
        return code, lines

    def offer(self, secret: str) -> str:
        """A named pipe that gives `secret` once, for a program whose input is a terminal."""
        self.connect()
        events: SimpleQueue[str | int | None] = SimpleQueue()
        self.start(["sh", "-c", _PIPE], secret, events.put)
        if not (isinstance(path := events.get(), str) and path.endswith("/pipe")):
            raise Unreachable(f"cannot make a pipe for the password on {self.where}: {path}")
        return path

    def _serve(self) -> None:
        why = "its sh ended, or has no built-in printf"
        try:
            self._launch(iter(self._input.get, b""), self._receive)
        except (ClusterctlError, OSError) as error:
            why = reason(error)
        finally:
            with self._lock:
                self._lost = why
            self._ready.set()
            for listener in list(self._listeners.values()):
                listener(None)

    def _receive(self, chunk: bytes) -> None:
        *lines, self._partial = (self._partial + chunk).split(b"\n")
        for line in lines:
            number, _, text = decoded(line).partition(" ")
            if number == self._end:
                self._ready.set()
            elif number in self._listeners and text.startswith(self._end):
                self._listeners.pop(number)(int(text.split()[1]))
            elif number in self._listeners and text.strip():
                self._listeners[number](text)


def launch_here(script: Iterable[bytes], output: Callable[[bytes], None]) -> None:
    pipe, nowhere = subprocess.PIPE, subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh"], stdin=pipe, stdout=pipe, stderr=nowhere, start_new_session=True
    ) as shell:
        stdin, stdout = shell.stdin, shell.stdout
        assert stdin is not None
        assert stdout is not None

        def feed() -> None:
            with suppress(OSError, ValueError), stdin:
                for chunk in script:
                    stdin.write(chunk)
                    stdin.flush()

        threading.Thread(target=feed, daemon=True).start()
        while chunk := os.read(stdout.fileno(), 2**16):
            output(chunk)
