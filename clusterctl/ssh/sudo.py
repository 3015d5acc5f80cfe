"""Runs commands as root through sudo. The password goes to sudo's prompt, and nowhere else."""

import os
import shlex
from collections.abc import Iterator
from queue import SimpleQueue

from msgspec.structs import replace

from clusterctl.errors import Failed, Skipped
from clusterctl.output.text import decoded
from clusterctl.ssh.command import Command, Destination, Execute, Input, Sending, Sink, Stream

_MAX_COMPLAINT = 2**16


class PasswordNeeded(Skipped):
    """sudo wants a password, and none has been tried yet. The command did not start."""


class Sudo:
    def __init__(self, execute: Execute, converse: Execute) -> None:
        """`converse` must deliver input while the command runs."""
        self._execute = execute
        self._converse = converse
        self._password = b""
        self._refusal = ""

    def try_password(self, password: str, to: Destination) -> None:
        """Try the password on one host, so that a wrong one locks the account nowhere."""
        if "\n" in password or "\r" in password:
            # sudo would read one line, and leave the rest to the command.
            self.give_up("the password for sudo has a line break, so it was not tried")
            return
        self._password = password.encode(errors="surrogateescape") + b"\n"
        try:
            self._run(to, Command("true", timeout=60), lambda *_: None, lambda: None, asks=True)
        except _WrongPassword:
            self.give_up(f"sudo on {to.host} refused the password, so it was not tried again")

    def give_up(self, why: str) -> None:
        self._password, self._refusal = b"", why

    def execute(self, to: Destination, command: Command, sink: Sink, sending: Sending) -> int:
        try:
            return self._run(to, command, sink, sending, asks=False)
        except PasswordNeeded:
            if self._refusal:
                raise Failed(self._refusal) from None
            if not self._password:
                raise
        return self._run(to, command, sink, sending, asks=True)

    def _run(
        self, to: Destination, command: Command, sink: Sink, sending: Sending, *, asks: bool
    ) -> int:
        dialogue = _Dialogue(sink)
        mode = ["-S", "-p", dialogue.prompt] if asks else ["-n"]
        announce = ["sh", "-c", 'echo "$1" >&2; shift; exec "$@"', "sh", dialogue.started]
        line = f"{shlex.join(['sudo', *mode, '--', *announce])} {command.line}"
        stdin = dialogue.input(self._password, command.stdin) if asks else command.stdin
        execute = self._converse if asks else self._execute
        try:
            code = execute(to, replace(command, line=line, stdin=stdin), dialogue.hear, sending)
        finally:
            dialogue.end()
        if dialogue.complaint is None:
            return code
        if dialogue.prompts > 1:
            raise _WrongPassword("sudo refused the password")
        if not asks and self._wants_password(to, dialogue.complaint):
            raise PasswordNeeded("sudo needs a password")
        raise Failed(decoded(dialogue.complaint).strip().rpartition("\n")[2] or "sudo failed")

    def _wants_password(self, to: Destination, complaint: bytes) -> bool:
        if b"a password is required" in complaint or b"authentication is required" in complaint:
            return True
        # Its messages follow the node's language. Asked again in English, it runs nothing of ours.
        said: list[bytes] = []
        probe = Command("env LC_ALL=C LANGUAGE=C sudo -n true", timeout=60)
        self._execute(to, probe, lambda _, content: said.append(content), lambda: None)
        return b"a password is required" in b"".join(said)


class _WrongPassword(Failed):
    pass


class _Dialogue:
    """Tells what sudo says from what the command says, and answers only sudo."""

    def __init__(self, sink: Sink) -> None:
        mark = os.urandom(8).hex()
        self.prompt, self.started = f"password-{mark}", f"started-{mark}"
        self.prompts = 0
        self.complaint: bytes | None = b""
        """What sudo has said, until the command starts."""
        self._sink = sink
        self._turns: SimpleQueue[str] = SimpleQueue()

    def hear(self, stream: Stream, content: bytes) -> None:
        if stream == "stdout" or self.complaint is None:
            self._sink(stream, content)
            return
        said, started, rest = (self.complaint + content).partition(f"{self.started}\n".encode())
        for _ in range(said.count(self.prompt.encode())):
            self.prompts += 1
            self._turns.put("password" if self.prompts == 1 else "end")
        self.complaint = (
            None if started else said.replace(self.prompt.encode(), b"")[-_MAX_COMPLAINT:]
        )
        if started:
            self._turns.put("input")
        if rest:
            self._sink(stream, rest)

    def input(self, password: bytes, stdin: Input) -> Iterator[bytes]:
        while (turn := self._turns.get()) == "password":
            yield password
        if turn == "input":
            yield from [stdin] if isinstance(stdin, bytes) else stdin

    def end(self) -> None:
        self._turns.put("end")
