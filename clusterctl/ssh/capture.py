"""Keeps a command's output in memory, within limits."""

import threading

from clusterctl.errors import Failed
from clusterctl.ssh.command import Stream

MAX_STREAM_BYTES = 32 * 2**20
MAX_RUN_BYTES = 512 * 2**20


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
