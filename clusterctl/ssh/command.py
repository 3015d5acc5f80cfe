"""A remote command, and what comes back from it."""

import shlex
from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import msgspec

from clusterctl.errors import Failed
from clusterctl.output.text import decoded

Stream = Literal["stdout", "stderr"]
Sink = Callable[[Stream, bytes], None]
"""Takes output as it arrives."""
Input = bytes | Iterable[bytes]
"""Chunks are read once, in another thread, and only after the command was sent."""


class Destination(msgspec.Struct, frozen=True):
    host: str
    user: str | None = None
    port: int | None = None
    role: str = ""
    """The role whose settings apply. Empty for a node."""
    proxy_jump: str = ""
    """Comma-separated roles and hosts to go through. Empty: what ssh_config says."""
    identity: str = ""
    """A private key file, offered before any that ssh_config names."""
    host_key: str = ""
    """`TYPE BASE64`: the only key that is trusted for this call. Nothing is recorded or kept."""


class Command(msgspec.Struct, frozen=True):
    line: str
    """What the remote shell is given."""
    stdin: Input = b""
    timeout: float | None = None

    @classmethod
    def of(
        cls, argv: Sequence[str], *, stdin: Input = b"", timeout: float | None = None
    ) -> "Command":
        """A command whose arguments arrive exactly as they are here."""
        return cls(shlex.join(argv), stdin, timeout)


Sending = Callable[[], None]
Execute = Callable[[Destination, Command, Sink, Sending], int]
"""`Ssh.execute`, or something that stands in for it."""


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
