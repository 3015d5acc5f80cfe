"""What became of a command that a gateway ran.

A gateway knows only how its ssh ended, and 255 may be the node's answer or ssh's own. So the node
marks where the command starts, and where it ends with which exit code.
"""

import os
import re
import shlex
import time
from queue import Empty, SimpleQueue

from clusterctl.errors import OutcomeUnknown, TimedOut, Unreachable
from clusterctl.output.text import decoded
from clusterctl.ssh.command import Command, Sink, Stream
from clusterctl.ssh.gateway_channel import Event

_PERHAPS_A_MARK = re.compile(rb"\x1e[0-9a-f]*\Z")
_CUT_AFTER_LOGIN = re.compile(r"closed by remote host|client_loop|not responding|Broken pipe")


class GatewayLost(Exception):
    """The gateway ended while the command was with it."""


class Relayed:
    def __init__(self, command: Command, sink: Sink) -> None:
        self._timeout = command.timeout
        self._sink = sink
        mark = os.urandom(8).hex()
        script = (
            f'mark() {{ printf "\\036{mark}%s\\n" "$1"; }}; mark; mark >&2;'
            ' "${SHELL:-sh}" -c "$1"; code=$?; mark $code; mark $code >&2'
        )
        self.line = shlex.join(["sh", "-c", script, "clusterctl", command.line])
        self._mark = re.compile(b"\x1e" + mark.encode() + rb"([0-9]{0,3})\n")
        self._held: dict[Stream, bytes] = {}
        self._before = b""
        self._started: dict[Stream, float] = {}
        self._ended: dict[Stream, int] = {}

    def follow(self, events: SimpleQueue[Event], silence: float | None = None) -> int:
        """Pass the output on, and return the exit code.

        A gateway that hangs keeps no time limit, so it gets `silence` to start the command.
        """
        while len(self._ended) < 2:
            match event := self._next(events, silence):
                case ("stdout" | "stderr" as stream, bytes(content)):
                    self._take(stream, content)
                case _ if self._ended:
                    break
                case ("lost", _):
                    raise GatewayLost
                case _:
                    raise self._without_end(event)
        return next(iter(self._ended.values()))

    def _next(self, events: SimpleQueue[Event], left: float | None) -> Event:
        if self._timeout and self._started:
            left = min(self._started.values()) + self._timeout - time.monotonic()
        try:
            return events.get(timeout=left) if left is None or left > 0 else ("timeout", None)
        except Empty:
            return ("timeout", None)

    def _take(self, stream: Stream, content: bytes) -> None:
        content = self._held.pop(stream, b"") + content
        if unfinished := _PERHAPS_A_MARK.search(content, max(0, len(content) - 32)):
            content, self._held[stream] = content[: unfinished.start()], unfinished[0]
        if stream not in self._started:
            if not (start := self._mark.search(content)):
                self._before = (self._before + content * (stream == "stderr"))[-2000:]
                return
            self._started[stream] = time.monotonic()
            content = content[start.end() :]
        if stream in self._ended:
            return
        if (end := self._mark.search(content)) and end[1]:
            self._ended[stream] = int(end[1])
            content = content[: end.start()]
        if content:
            self._sink(stream, content)

    def _without_end(self, event: Event) -> Exception:
        if self._started and event[0] == "timeout":
            return TimedOut(f"still running after {self._timeout:g}s")
        said = " ".join(decoded(self._before).strip().splitlines()[-2:])
        if self._started or (_CUT_AFTER_LOGIN.search(said) and "kex_exchange" not in said):
            return OutcomeUnknown("the gateway lost its connection to the node")
        if event[0] == "timeout":
            return OutcomeUnknown("the node did not say that it started the command")
        return Unreachable(said or f"the gateway's ssh ended with exit {event[1]!r}")
