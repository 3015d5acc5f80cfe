"""The person in front of a command, as far as the work needs to know."""

from collections.abc import Collection

from clusterctl.errors import Refused


class Console:
    """Nobody is there: notes are dropped and questions refused. Each way in refines this."""

    interactive = False
    """Whether questions can be asked."""
    live = False
    """Whether output is for people, and is shown as it arrives."""

    def note(self, message: str) -> None:
        """Something worth knowing, which -q hides."""

    def warn(self, message: str) -> None:
        """Something that must be seen: a preview, or a safeguard that was passed."""

    def debug(self, message: str) -> None:
        """Something that only -v shows."""

    def show(self, text: str, *, error: bool = False) -> None:
        """Output of a remote command, as it arrives. Safe to call from any thread."""

    def progress(self, done: int, total: int, running: Collection[str]) -> None:
        """Called several times a second during a fan-out, and with `done == total` at its end."""

    def ask(self, question: str, *, secret: bool = False) -> str:
        raise Refused(f"there is no terminal to ask: {question}")

    def read_input(self) -> bytes:
        """All of standard input."""
        raise Refused("there is no standard input to read")
