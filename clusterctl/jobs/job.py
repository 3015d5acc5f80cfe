"""A job before it is sent, the handle that it has afterwards, and how far it has come."""

from enum import StrEnum

import msgspec

from clusterctl.config.model.jobs import JobDefaults, Schedulers


class Job(msgspec.Struct, frozen=True):
    command: tuple[str, ...]
    settings: JobDefaults
    schedulers: Schedulers
    flags: frozenset[str] = frozenset()
    """The settings that the command line gave. A variable is `envVars.NAME`."""
    volumes: tuple[str, ...] = ()
    node: str = ""
    """The scheduler's name for the node that it is pinned to."""
    followed: bool = False
    """Whether somebody reads the output as it comes, so that it need not be kept."""

    @property
    def name(self) -> str:
        return self.settings.name or "job"


class OutputFile(msgspec.Struct, frozen=True):
    path: str
    start: int = 0
    """Jobs append. What comes before this offset is an earlier job's."""


class Handle(msgspec.Struct, frozen=True):
    """All that is needed to find a job again."""

    id: str
    scheduler: str
    role: str = ""
    stdout: OutputFile | None = None
    stderr: OutputFile | None = None
    exit_file: str = ""
    scratch: tuple[str, ...] = ()
    """The files that nobody asked for by name."""
    cluster: str = ""
    """Slurm's, if --clusters chose it. Each cluster counts its own ids."""
    namespace: str = ""
    kinds: str = "jobs,pods"
    """What to ask Kubernetes for. Somebody who may only make Pods may not list Jobs."""
    cancelled: bool = False


class State(StrEnum):
    PENDING = "pending"
    STUCK = "stuck"
    """Queued, and unable ever to start."""
    RUNNING = "running"
    COMPLETED = "completed"
    FAILED = "failed"
    TIMEOUT = "timeout"
    CANCELLED = "cancelled"
    UNKNOWN = "unknown"

    @property
    def active(self) -> bool:
        return self in (State.PENDING, State.STUCK, State.RUNNING)


class Progress(msgspec.Struct, frozen=True):
    state: State
    exit_code: int | None = None
    reason: str = ""
    node: str = ""
    pods: tuple[str, ...] = ()
    """Those that have started, oldest first."""

    @property
    def waiting(self) -> bool:
        return self.state in (State.PENDING, State.STUCK)

    @classmethod
    def exited(cls, code: int, reason: str = "", node: str = "") -> "Progress":
        return cls(State.FAILED if code else State.COMPLETED, code, reason, node)
