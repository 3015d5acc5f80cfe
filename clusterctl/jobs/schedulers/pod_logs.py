"""Reads the output of Pods. A stream that breaks off is taken up where it stopped."""

import re
import threading
import time
from collections.abc import Callable, Mapping, Sequence

from clusterctl.errors import ClusterctlError
from clusterctl.jobs.hosts import Host
from clusterctl.jobs.job import Handle, Progress, State
from clusterctl.jobs.manifest import CONTAINER
from clusterctl.jobs.schedulers.base import JobSink, client_error
from clusterctl.ssh.command import Completed, Stream

_MOST_STREAMS = 8
"""Each is a kubectl. The other Pods' output waits in their logs."""
_RETRY_SECONDS = 1
_STALL_SECONDS = 120
_STAMP = re.compile(rb"(?m)^(\d{4}-\d\d-\d\dT[0-9:.]+(?:Z|[-+][0-9:]+)) ")


class PodLogs:
    def __init__(self, host: Host, handles: Sequence[Handle], sink: JobSink) -> None:
        self._host = host
        self._namespaces = {handle.id: handle.namespace for handle in handles}
        self._sink = sink
        self._logs: dict[str, _Log] = {}

    def advance(self, progress: Mapping[str, Progress]) -> bool:
        free = _MOST_STREAMS - sum(log.streaming for log in self._logs.values())
        for job_id, each in progress.items():
            for pod in each.pods[:-1]:
                self._log(job_id, pod).complete()
            if each.pods and free > 0:
                free -= self._log(job_id, each.pods[-1]).follow()
        return False

    def finish(self, ended: Mapping[str, Progress]) -> dict[str, str]:
        return {
            job_id: problem
            for job_id, each in ended.items()
            for pod in each.pods
            if each.state is not State.CANCELLED and (problem := self._log(job_id, pod).complete())
        }

    def _log(self, job_id: str, pod: str) -> "_Log":
        if pod not in self._logs:
            argv = ["kubectl", "logs", pod, f"--container={CONTAINER}", "--timestamps"]
            if namespace := self._namespaces[job_id]:
                argv.append(f"--namespace={namespace}")
            self._logs[pod] = _Log(
                self._host, argv, lambda text: self._sink(job_id, "stdout", text)
            )
        return self._logs[pod]


class _Log:
    def __init__(self, host: Host, argv: list[str], write: Callable[[bytes], None]) -> None:
        self._host = host
        self._argv = argv
        self._write = write
        self._thread: threading.Thread | None = None
        self._next_try = 0.0
        self._problem: str | None = None
        self._unprintable: OSError | None = None
        self._stamp = b""
        self._repeats = 0
        self._with_stamp = 0
        """How many lines with the latest stamp have been passed on."""

    @property
    def streaming(self) -> bool:
        return bool(self._thread and self._thread.is_alive())

    def follow(self) -> bool:
        self._raise_if_unprintable()
        if self.streaming or time.monotonic() < self._next_try:
            return False
        self._next_try = time.monotonic() + _RETRY_SECONDS
        self._thread = threading.Thread(target=self._stream, daemon=True)
        self._thread.start()
        return True

    def _stream(self) -> None:
        try:
            self._read("--follow")
        except OSError as error:
            self._unprintable = error

    def _raise_if_unprintable(self) -> None:
        if self._unprintable:
            raise self._unprintable

    def complete(self) -> str:
        """A stream can end early without an error, so the log is always read once more."""
        if self._problem is None:
            before = None
            while self._thread and self.streaming and before != self._stamp:
                before = self._stamp
                self._thread.join(_STALL_SECONDS)
            self._raise_if_unprintable()
            self._problem = "its node stopped sending the log" if self.streaming else self._read()
        return self._problem

    def _read(self, *options: str) -> str:
        since = [f"--since-time={self._stamp.decode()}"] * bool(self._stamp)
        unfinished, complaint = bytearray(), bytearray()
        # The server rounds --since-time down to the second, so some lines come again.
        self._repeats = self._with_stamp

        def sink(stream: Stream, content: bytes) -> None:
            (unfinished if stream == "stdout" else complaint).extend(content)
            if stream == "stdout" and b"\n" in content:
                end = unfinished.rindex(b"\n") + 1
                self._pass_on(bytes(unfinished[:end]))
                del unfinished[:end]

        try:
            code = self._host.stream([*self._argv, *since, *options], sink)
        except ClusterctlError as error:
            return str(error)
        if code:
            return str(client_error("kubectl", Completed(code, b"", bytes(complaint))))
        if not options:
            self._pass_on(bytes(unfinished))
        return ""

    def _pass_on(self, lines: bytes) -> None:
        # What comes before the first stamp is not the Pod's: a login's greeting, say.
        _, *parts = _STAMP.split(lines)
        fresh = []
        for stamp, line in zip(parts[::2], parts[1::2], strict=True):
            if self._repeats and stamp <= self._stamp:
                self._repeats -= stamp == self._stamp
                continue
            self._repeats = 0
            self._with_stamp = self._with_stamp + 1 if stamp == self._stamp else 1
            self._stamp = stamp
            fresh.append(line)
        self._write(b"".join(fresh))
