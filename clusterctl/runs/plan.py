"""A change as a value: what will happen to which machines, and the work that does it."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import msgspec

from clusterctl.output.report import Report
from clusterctl.runs.outcome import View, per_node

if TYPE_CHECKING:
    from clusterctl.runs.run import Run


class Work(msgspec.Struct, frozen=True):
    """A plan with every name, credential and file resolved."""

    act: Callable[["Run"], Report | None]
    """Makes the change. It records an outcome for each node, or returns a report of its own."""
    view: View = per_node()
    notes: Sequence[str] = ()
    """Further lines of the preview."""
    rehearsal: Report | None = None
    """What --dry-run prints instead of the list of nodes."""


class Plan(msgspec.Struct, frozen=True):
    action: str
    """For the preview and the journal, such as "power off". Never holds a payload or a secret."""
    nodes: Sequence[str]
    """Canonical names. Empty for a change that is not made to machines."""
    prepare: Callable[[Sequence[str]], Work]
    """Resolves everything for the nodes that the gate admits. It must change nothing."""
    ask: bool = True
    """Whether to preview and ask."""
    daily: bool = False
    """Goes on with a warning when the journal cannot be written."""
    takes_down: bool = False
    """Powers off, resets or reinstalls: the hosts of the site's roles count as protected."""
    ends_jobs: bool = False
    """Slurm is asked first, and again before each batch."""
    emergency: bool = False
    """Spares protected hosts instead of refusing, skips Slurm, and journals if it can."""


class Consent(msgspec.Struct, frozen=True):
    """What the administrator has allowed in advance."""

    dry_run: bool = False
    yes: bool = False
    force: bool = False
    skip_protected: bool = False
    lose_jobs: bool = False

    def overrides(self) -> list[str]:
        given = (name for name in self.__struct_fields__ if getattr(self, name))
        return [f"--{name.replace('_', '-')}" for name in given]
