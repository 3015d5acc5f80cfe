"""A remote command, and what comes back from it."""

import shlex
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec

from clusterctl.errors import Failed
from clusterctl.output.text import decoded

Stream = Literal["stdout", "stderr"]
Sink = Callable[[Stream, bytes], None]
"""Takes output as it arrives."""


class Destination(msgspec.Struct, frozen=True):
    host: str
    user: str | None = None
    port: int | None = None
    role: str = ""
    """The role whose settings apply. Empty for a node."""


class Command(msgspec.Struct, frozen=True):
    line: str
    """What the remote shell is given."""
    stdin: bytes = b""
    timeout: float | None = None

    @classmethod
    def of(
        cls, argv: Sequence[str], *, stdin: bytes = b"", timeout: float | None = None
    ) -> "Command":
        """A command whose arguments arrive exactly as they are here."""
        return cls(shlex.join(argv), stdin, timeout)


class Completed(msgspec.Struct, frozen=True):
    exit_code: int
    stdout: bytes
    stderr: bytes

    def checked(self, what: str) -> str:
        """The output of a command that had to succeed."""
        if self.exit_code:
            complaint = decoded(self.stderr).strip() or f"exit {self.exit_code}"
            raise Failed(f"{what}: {complaint}")
        return decoded(self.stdout)
