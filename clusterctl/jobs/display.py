"""Shows the output of jobs as it comes, or keeps it for a format that is printed at the end."""

import codecs
import threading
from collections import defaultdict
from collections.abc import Mapping

from clusterctl.output.text import decoded
from clusterctl.runs.console import Console
from clusterctl.ssh.capture import Budget, Capture
from clusterctl.ssh.command import Stream

_LONGEST_LINE = 2**20
_STREAMS: tuple[Stream, Stream] = ("stdout", "stderr")


class Display:
    def __init__(self, console: Console, labels: Mapping[str, str]) -> None:
        """A job's label, where it has one, starts each of its lines."""
        self._console = console
        self._labels = labels
        self._lock = threading.Lock()
        budget, decoder = Budget(), codecs.getincrementaldecoder("utf-8")
        self._captures = defaultdict[str, Capture](lambda: Capture(budget))
        self._unfinished = defaultdict[tuple[str, Stream], str](str)
        self._decoders = defaultdict[tuple[str, Stream], codecs.IncrementalDecoder](
            lambda: decoder("backslashreplace")
        )

    def write(self, job_id: str, stream: Stream, content: bytes, last: bool = False) -> None:
        with self._lock:
            if not self._console.live:
                self._captures[job_id].write(stream, content)
                return
            text = self._decoders[job_id, stream].decode(content, last)
            if label := self._labels.get(job_id):
                *lines, rest = (self._unfinished[job_id, stream] + text).split("\n")
                if rest and (last or len(rest) > _LONGEST_LINE):
                    lines, rest = [*lines, rest], ""
                self._unfinished[job_id, stream] = rest
                text = "".join(f"{label}: {line}\n" for line in lines)
            if text:
                self._console.show(text, error=stream == "stderr")

    def close(self, job_id: str) -> tuple[dict[str, str], str]:
        """What was kept, by stream, and why it is not all."""
        for stream in _STREAMS:
            self.write(job_id, stream, b"", last=True)
        if self._console.live:
            return {}, ""
        capture = self._captures.pop(job_id)
        kept = {"stdout": decoded(capture.stdout), "stderr": decoded(capture.stderr)}
        return (
            kept,
            f"the output is too long for -o; see: clusterctl job logs {job_id}" * capture.truncated,
        )
