"""What a rollout was asked to do, and how far it has come with a node."""

from enum import StrEnum
from typing import Any

import msgspec

from clusterctl.errors import Status

FORMAT_VERSION = 1


class Pace(msgspec.Struct, frozen=True, rename="camel"):
    batch: int
    drain_ahead: int
    canary: int = 0
    max_failures: int = 0
    per_rack: int | None = None
    drain_timeout: float | None = None
    include_drained: bool = False

    def allowing(self, max_failures: int | None) -> "Pace":
        if max_failures is None:
            return self
        return msgspec.structs.replace(self, max_failures=max_failures)


class Action(msgspec.Struct, frozen=True, rename="camel"):
    kind: str
    """A key of `actions.KINDS`."""
    description: str
    parameters: dict[str, Any]
    restarts: bool
    patience: float
    """How long a node, or Slurm, may stay silent, in seconds."""
    user: str | None = None
    check: str | None = None
    check_seconds: float = 0


class Order(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    started: float
    owner: str
    context: str
    reason: str
    nodes: list[str]
    action: Action
    pace: Pace
    drains: bool
    """False on a site without Slurm."""
    profile: str = ""
    program: str = "clusterctl"
    """With the options that chose its context and profile."""
    version: int = FORMAT_VERSION


class Stage(StrEnum):
    PENDING = "pending"
    CLAIMING = "claiming"
    """It may be claimed and drained already, or may not."""
    DRAINING = "draining"
    ACTING = "acting"
    RESUMING = "resuming"
    FAILING = "failing"
    """Slurm has yet to be told why it stays drained."""
    STALLED = "stalled"
    """A step's end could not be learned. Resuming the rollout looks again."""
    DONE = "done"
    FAILED = "failed"
    LEFT_OUT = "left out"
    """Somebody else had taken it out of service."""
    GIVEN_UP = "given up"

    @property
    def is_final(self) -> bool:
        return self in (Stage.DONE, Stage.FAILED, Stage.LEFT_OUT, Stage.GIVEN_UP)


HELD = tuple(stage for stage in Stage if not (stage.is_final or stage is Stage.PENDING))
"""The stages in which a node may be claimed and drained."""


class Progress(msgspec.Struct, frozen=True, omit_defaults=True):
    stage: Stage = Stage.PENDING
    since: float = 0
    step: str = ""
    """Empty until the first step is entered."""
    memo: dict[str, str] = msgspec.field(default_factory=dict)
    """What the current step has to remember."""
    status: Status | None = None
    remark: str = ""
