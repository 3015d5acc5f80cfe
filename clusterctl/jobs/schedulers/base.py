"""What every scheduler can do."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import ClassVar, Protocol

from clusterctl.errors import Failed, OutcomeUnknown, TargetError, Unreachable
from clusterctl.jobs.hosts import Host
from clusterctl.jobs.job import Handle, Job, Progress
from clusterctl.output.text import decoded
from clusterctl.ssh.command import Completed, Stream

JobSink = Callable[[str, Stream, bytes], None]
"""Takes a job's id and a piece of its output."""

_NO_SERVER = re.compile(r"(?i)unable to (contact|connect|send)|cannot connect|connection.* refused")
_NO_ANSWER = re.compile(
    r"(?i)timed out|timeout(:| exceeded)|deadline exceeded|zero bytes|receive failure|EOF$|by peer"
)


class Reader(Protocol):
    """Hands the output of some jobs to a sink."""

    def advance(self, progress: Mapping[str, Progress]) -> bool:
        """Pass on what is new. True if more is waiting."""

    def finish(self, ended: Mapping[str, Progress]) -> dict[str, str]:
        """Pass on the rest. Returns, for each job of which some is missing, why."""


class Scheduler(ABC):
    name: ClassVar[str]
    id_pattern: ClassVar[str]
    """Clients also take names and words such as `all`, which must never pass for an id."""
    longest_pause: ClassVar[float] = 10
    """Between two questions about a job that has been running for long."""
    accounting_delay: ClassVar[float] = 0
    """How long a job that has ended may be in neither the queue nor the accounts."""

    def __init__(self, host: Host) -> None:
        self.host = host

    @abstractmethod
    def render(self, job: Job) -> str:
        """The script or manifest. It asks the scheduler nothing."""

    @abstractmethod
    def submit(self, job: Job) -> Handle: ...

    @abstractmethod
    def progress(self, handles: Sequence[Handle]) -> dict[str, Progress]:
        """By id, for those that the scheduler knows."""

    @abstractmethod
    def cancel(self, handles: Sequence[Handle]) -> None: ...

    @abstractmethod
    def reader(self, handles: Sequence[Handle], sink: JobSink) -> Reader: ...

    @abstractmethod
    def clean_up(self, handles: Sequence[Handle]) -> None:
        """Remove what jobs that have ended, and whose output was shown, have left."""

    @abstractmethod
    def nodes(self) -> list[str]:
        """The scheduler's own names for them."""

    @abstractmethod
    def check(self, job: Job, count: int) -> list[str]:
        """Refuse `count` such jobs if they cannot work. Returns notes for the user."""

    def _ask(self, *argv: str, stdin: str = "", directory: str = "") -> str:
        answer = self.host.run(argv, stdin, directory)
        if answer.exit_code:
            raise client_error(argv[0], answer)
        return decoded(answer.stdout)


def client_error(program: str, answer: Completed) -> TargetError:
    text = decoded(answer.stderr or answer.stdout)
    lines = (line.strip().removeprefix(f"{program}: ") for line in text.splitlines())
    complaint = "; ".join(dict.fromkeys(filter(None, lines))) or f"exit {answer.exit_code}"
    if _NO_ANSWER.search(complaint):
        return OutcomeUnknown(f"{program}: {complaint}")
    return (Unreachable if _NO_SERVER.search(complaint) else Failed)(f"{program}: {complaint}")
