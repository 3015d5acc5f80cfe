"""What can go wrong, and the exit code that each kind earns."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum, StrEnum


class ExitCode(IntEnum):
    """Ordered so that the larger of two codes is the one to report."""

    OK = 0
    FAILED = 1
    REFUSED = 2
    UNREACHABLE = 3
    INTERRUPTED = 130


class Status(StrEnum):
    """What happened to one node."""

    OK = "ok"
    FAILED = "failed"
    TIMEOUT = "timeout"
    UNREACHABLE = "unreachable"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"

    @property
    def exit_code(self) -> ExitCode:
        if self is Status.OK:
            return ExitCode.OK
        return ExitCode.UNREACHABLE if self is Status.UNREACHABLE else ExitCode.FAILED


class ClusterctlError(Exception):
    """An error whose message is meant for the administrator."""

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.REFUSED


class UsageError(ClusterctlError):
    """The command line, or a file that it names, is wrong."""


class ConfigError(ClusterctlError):
    """The configuration is wrong. Holds every mistake that was found."""

    def __init__(self, *problems: str) -> None:
        self.problems = tuple(dict.fromkeys(problems))
        super().__init__("\n".join(self.problems))


class Refused(ClusterctlError):
    """The gate said no. Nothing was sent."""


class Declined(ClusterctlError):
    """The administrator said no. Nothing was sent."""

    @property
    def exit_code(self) -> ExitCode:
        return ExitCode.INTERRUPTED


class TargetError(ClusterctlError):
    """Work on one machine did not succeed. In a fan-out it becomes that node's outcome."""

    status: Status

    @property
    def exit_code(self) -> ExitCode:
        return self.status.exit_code


class Failed(TargetError):
    """The target answered, and the answer was no."""

    status = Status.FAILED


class TimedOut(TargetError):
    """The work started and did not finish in time."""

    status = Status.TIMEOUT


class Unreachable(TargetError):
    """The target could not be resolved, reached, trusted or logged in to. Nothing arrived."""

    status = Status.UNREACHABLE


class OutcomeUnknown(TargetError):
    """A change may have arrived, so it must not be sent again."""

    status = Status.UNKNOWN


class Skipped(TargetError):
    """Nothing was sent."""

    status = Status.SKIPPED


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Names a host that an error would otherwise seem to lay on the node."""
    try:
        yield
    except TargetError as error:
        error.args = (f"{culprit}: {error}",)
        raise


def suggestion(word: str, known: Iterable[str]) -> str:
    """The end of an error message that names the nearest known word, or nothing."""
    from difflib import get_close_matches

    spellings = {name.lower(): name for name in known}
    nearest = get_close_matches(word.lower(), spellings, n=1)
    return f'; did you mean "{spellings[nearest[0]]}"?' if nearest else ""


def reason(error: BaseException) -> str:
    """Why a library call failed, without the errno that Python puts in front."""
    return getattr(error, "strerror", None) or str(error) or type(error).__name__
