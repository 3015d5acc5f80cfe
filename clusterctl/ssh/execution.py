"""One command on many nodes: where its output goes, and what becomes of each node."""

import hashlib
import time
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Literal

from clusterctl.errors import Failed, Skipped, TargetError
from clusterctl.output.text import decoded
from clusterctl.runs.console import Console
from clusterctl.runs.fanout import Attempt
from clusterctl.ssh.capture import Budget, Capture, LiveLines, OutputFiles
from clusterctl.ssh.command import Command, Destination, Execute, Sink, Stream

Output = Literal["shown", "kept", "compared"]
"""As it arrives; in the result; or in the result, and with a fingerprint of the exact bytes."""


class Execution:
    def __init__(
        self,
        execute: Execute,
        command: Command,
        destinations: Mapping[str, Destination],
        console: Console,
        output: Output,
        outdir: Path | None,
    ) -> None:
        self._execute = execute
        self._command = command
        self._destinations = destinations
        self._console = console
        self._output = output
        self._outdir = outdir
        self._budget = Budget()
        self.fingerprints: dict[str, bytes] = {}

    def step(self, attempt: Attempt) -> None:
        try:
            self._run(attempt)
        except TargetError as error:
            if self._output == "shown" and not isinstance(error, Skipped):
                self._console.warn(f"{attempt.node}: {error.status}: {error}")
            raise

    def _run(self, attempt: Attempt) -> None:
        node, details = attempt.node, attempt.details
        details.update(exitCode=None, stdout="", stderr="", seconds=0.0)
        files = OutputFiles(self._outdir, node) if self._outdir else None
        sinks: list[Sink] = [files.write] if files else []
        capture, started = Capture(self._budget), time.monotonic()
        lines = LiveLines(node, self._console)

        def sink(stream: Stream, content: bytes) -> None:
            for write in sinks:
                write(stream, content)

        with ExitStack() as finish:
            finish.callback(lambda: details.update(seconds=round(time.monotonic() - started, 3)))
            if self._output != "shown":
                sinks.append(capture.write)
                attempt.partial = lambda: _texts(capture)
                finish.callback(self._keep, attempt, capture)
            elif not files:
                sinks.append(lines.write)
                finish.callback(lines.flush)
            code = self._execute(self._destinations[node], self._command, sink, attempt.sending)
            details["exitCode"] = code
        if files:
            files.refuse_if_incomplete()
        lines.refuse_if_incomplete()
        if not files or self._output == "compared":
            capture.refuse_if_truncated()
        if code:
            raise Failed(f"exit {code}")

    def _keep(self, attempt: Attempt, capture: Capture) -> None:
        attempt.details.update(_texts(capture))
        attempt.partial = dict
        if capture.truncated:
            attempt.details["truncated"] = True
        if self._output == "compared":
            streams = (capture.stdout, capture.stderr)
            self.fingerprints[attempt.node] = b"".join(hashlib.sha256(s).digest() for s in streams)


def _texts(capture: Capture) -> dict[str, str]:
    return {"stdout": decoded(capture.stdout), "stderr": decoded(capture.stderr)}
