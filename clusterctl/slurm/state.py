"""What Slurm says about one machine, and what follows from it."""

from collections.abc import Callable

import msgspec

from clusterctl.errors import UsageError
from clusterctl.output.text import counted

_WITHOUT_JOBS = ("idle", "down", "future")
_MARKS = {
    "*": "not_responding",
    "~": "powered_down",
    "#": "powering_up",
    "!": "power_down",
    "%": "powering_down",
    "$": "maintenance",
    "@": "reboot_requested",
    "^": "reboot_issued",
    "-": "planned",
    "+": "completing",
}


class NodeState(msgspec.Struct, gc=False):
    slurm_names: tuple[str, ...]
    """What Slurm calls the machine. More than one name, if it runs several slurmd."""
    state: str
    """idle, mixed, allocated, down, or whatever else Slurm has."""
    flags: tuple[str, ...] = ()
    """Such as drain, completing and not_responding, and any that a later Slurm adds."""
    reason: str = ""
    reason_by: str = ""
    reason_since: str = ""
    partitions: tuple[str, ...] = ()
    cpus: int = 0
    allocated_cpus: int = 0
    jobs: int = 0
    """Suspended and completing jobs count."""

    @property
    def label(self) -> str:
        return "+".join((self.state, *self.flags))

    @property
    def busy(self) -> bool:
        """Whether jobs may be on it. A node whose jobs are suspended reads as idle."""
        return bool(self.jobs) or self.state not in _WITHOUT_JOBS or "completing" in self.flags

    @property
    def why_busy(self) -> str:
        jobs = f", with {counted(self.jobs, 'job')}" if self.jobs else ""
        return f"Slurm reports {self.label}{jobs}"

    @property
    def waking_for_jobs(self) -> bool:
        """Slurm requeues or ends the jobs of a node that is drained before it has powered up."""
        asleep = "powering_up" in self.flags or "powered_down" in self.flags
        return asleep and self.state in ("allocated", "mixed")

    @property
    def drained(self) -> bool:
        """Whether it is closed to new jobs. Those that it has may still run."""
        return "drain" in self.flags

    @property
    def down(self) -> bool:
        return self.state == "down"

    @property
    def out_of_service(self) -> bool:
        """Whether it takes a resume to bring it back."""
        return self.drained or self.down or "fail" in self.flags

    @property
    def has_own_reason(self) -> bool:
        """Whether it is out of service for a reason that says more than its state does."""
        return self.out_of_service and self.reason not in ("", "Not responding")

    @property
    def defect(self) -> bool:
        """Whether it cannot take jobs, for any cause but power saving or a reservation."""
        broken = self.state in ("error", "unknown") or "invalid_reg" in self.flags
        return self.out_of_service or broken or "not_responding" in self.flags


def split_state(text: str) -> tuple[str, tuple[str, ...]]:
    """The base state and the flags of `MIXED+DRAIN` or `idle*`."""
    flags = []
    words = text.lower().removesuffix("+").split("+")
    for word in words:
        bare = word.rstrip("".join(_MARKS))
        flags += [bare, *(_MARKS[mark] for mark in word[len(bare) :])]
    state, *flags = dict.fromkeys(flags + [_MARKS["+"]] * text.endswith("+"))
    return state, tuple(flags)


STATE_GROUPS: dict[str, Callable[[NodeState], bool]] = {
    "idle": lambda node: node.state == "idle" and not (node.busy or node.defect),
    "alloc": lambda node: node.busy and (bool(node.jobs) or node.state != "unknown"),
    "drain": lambda node: node.drained,
    "draining": lambda node: node.drained and node.busy,
    "drained": lambda node: node.drained and not node.busy,
    "down": lambda node: node.down,
    "defect": lambda node: node.defect,
}


def state_group(name: str) -> Callable[[NodeState], bool]:
    if name.lower() not in STATE_GROUPS:
        raise UsageError(f'there is no state "{name}"; use one of {", ".join(STATE_GROUPS)}')
    return STATE_GROUPS[name.lower()]
