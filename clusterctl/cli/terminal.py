"""Notes, questions and progress on standard error."""

import os
import sys
import threading
import time
from collections.abc import Collection
from contextlib import suppress

from clusterctl.nodeset import fold
from clusterctl.output.text import printable
from clusterctl.runs.console import Console

_CLEAR_LINE = "\r\x1b[K"
_STRAGGLERS = 8


class Terminal(Console):
    def __init__(
        self,
        *,
        live: bool = False,
        quiet: bool = False,
        verbose: bool = False,
        progress: bool = False,
    ) -> None:
        self.interactive = os.isatty(0) and os.isatty(2)
        self.live = live
        self._quiet = quiet
        self._verbose = verbose
        self._redraws = os.isatty(2) and os.environ.get("TERM") != "dumb"
        self._shows_progress = progress or (self._redraws and not quiet)
        self._next_progress = time.monotonic() + 0.5
        self._progress_on_screen = False
        self._lock = threading.Lock()

    def note(self, message: str) -> None:
        if not self._quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        self.show(f"{message}\n", error=True)

    def debug(self, message: str) -> None:
        if self._verbose:
            self.warn(message)

    def show(self, text: str, *, error: bool = False) -> None:
        self.write(printable(text), error=error)

    def write(self, text: str, *, error: bool = False) -> None:
        """Print text that is already safe. A closed pipe or terminal must not stop a change."""
        stream = sys.stderr if error else sys.stdout
        with self._lock, suppress(OSError if error else BrokenPipeError):
            if self._progress_on_screen:
                self._progress_on_screen = False
                with suppress(OSError):
                    print(end=_CLEAR_LINE, file=sys.stderr, flush=True)
            print(end=text, file=stream, flush=True)

    def progress(self, done: int, total: int, running: Collection[str]) -> None:
        if done == total:
            self.write("", error=True)
        elif self._shows_progress and time.monotonic() >= self._next_progress:
            self._next_progress = time.monotonic() + (0.2 if self._redraws else 2)
            waiting = f", waiting for {fold(list(running))}" if len(running) <= _STRAGGLERS else ""
            self._show_progress(f"{done}/{total} done{waiting}")

    def _show_progress(self, line: str) -> None:
        if not self._redraws:
            self.warn(line)
            return
        with suppress(OSError):
            self.write(line[: (os.get_terminal_size(2).columns or 80) - 1], error=True)
            self._progress_on_screen = True

    def ask(self, question: str, *, secret: bool = False) -> str:
        if not self.interactive:
            return super().ask(question)
        if secret:
            from getpass import getpass

            with suppress(EOFError):
                return getpass(printable(question))
            return ""
        self.show(question, error=True)
        return sys.stdin.readline().strip()

    def read_input(self) -> bytes:
        return sys.stdin.buffer.read()
