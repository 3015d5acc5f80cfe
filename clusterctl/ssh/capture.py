"""Where a command's output goes: into memory within limits, onto the screen, or into files."""

import os
import threading
from pathlib import Path

from clusterctl.errors import Failed, reason
from clusterctl.output.text import decoded
from clusterctl.runs.console import Console
from clusterctl.ssh.command import Stream

MAX_STREAM_BYTES = 32 * 2**20
MAX_RUN_BYTES = 512 * 2**20
MAX_LINE_BYTES = 2**20


class Budget:
    """The memory that all the captures of one run share."""

    def __init__(self, size: int = MAX_RUN_BYTES) -> None:
        self._left = size
        self._lock = threading.Lock()

    def take(self, wanted: int) -> int:
        with self._lock:
            granted = min(wanted, self._left)
            self._left -= granted
        return granted


class Capture:
    def __init__(self, budget: Budget | None = None) -> None:
        self._budget = budget or Budget()
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.truncated = False

    def write(self, stream: Stream, content: bytes) -> None:
        kept = self.stdout if stream == "stdout" else self.stderr
        room = self._budget.take(min(len(content), MAX_STREAM_BYTES - len(kept)))
        kept += content[:room]
        self.truncated |= room < len(content)

    def refuse_if_truncated(self) -> None:
        if self.truncated:
            raise Failed(
                f"the output was cut: {MAX_STREAM_BYTES // 2**20} MiB are kept for a stream"
                f" and {MAX_RUN_BYTES // 2**20} MiB for a run"
            )


class LiveLines:
    """Shows a node's output as it arrives, in whole lines that begin with its name."""

    def __init__(self, node: str, console: Console) -> None:
        self._prefix = f"{node}: "
        self._console = console
        self._unfinished: dict[Stream, bytes] = {"stdout": b"", "stderr": b""}
        self._trouble = ""

    def write(self, stream: Stream, content: bytes) -> None:
        lines, newline, rest = (self._unfinished[stream] + content).rpartition(b"\n")
        self._unfinished[stream] = rest
        if newline:
            self._show(stream, lines)
        if len(rest) >= MAX_LINE_BYTES:
            self.flush()

    def flush(self) -> None:
        for stream, rest in self._unfinished.items():
            self._unfinished[stream] = b""
            if rest:
                self._show(stream, rest)

    def _show(self, stream: Stream, lines: bytes) -> None:
        text = decoded(lines).replace("\n", f"\n{self._prefix}")
        try:
            self._console.show(f"{self._prefix}{text}\n", error=stream == "stderr")
        except OSError as error:
            self._trouble = f"its output could not be printed: {reason(error)}"

    def refuse_if_incomplete(self) -> None:
        if self._trouble:
            raise Failed(self._trouble)


class OutputFiles:
    """DIR/NODE.stdout and .stderr. None stays open, so a wide fan-out needs no descriptors."""

    def __init__(self, directory: Path, node: str) -> None:
        self.paths = {stream: directory / f"{node}.{stream}" for stream in ("stdout", "stderr")}
        self._trouble = ""
        for path in self.paths.values():
            self._put(path, b"", os.O_CREAT | os.O_TRUNC)
        self.refuse_if_incomplete()

    def write(self, stream: Stream, content: bytes) -> None:
        # A full disk here is no reason to cut the command off there.
        if not self._trouble:
            self._put(self.paths[stream], content, os.O_APPEND)

    def _put(self, path: Path, content: bytes, flags: int) -> None:
        try:
            with open(os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o666), "wb") as file:
                file.write(content)
        except OSError as error:
            self._trouble = f"cannot write {path}: {reason(error)}"

    def refuse_if_incomplete(self) -> None:
        if self._trouble:
            raise Failed(self._trouble)
