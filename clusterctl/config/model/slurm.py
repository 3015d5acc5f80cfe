"""Where Slurm is asked."""

from typing import Annotated, Any

from clusterctl.config.model.fields import NO_EFFECT, NODE_SET, RoleName, Section
from clusterctl.duration import Duration


class Slurm(Section, frozen=True):
    role: RoleName = ""
    """The role whose host has the Slurm clients. Unset: jobs are not checked."""
    organization: str = ""
    """The organization of new accounts."""
    default_account: str = ""
    """The account of new users."""
    look_back: Duration = Duration("1h")
    """How far back the job history reaches."""
    exempt: Annotated[str, NODE_SET] = ""
    """A node set that Slurm does not manage, and is not asked about."""
    partitions: Annotated[tuple[Any, ...], NO_EFFECT] | None = None
    """Has no effect: partitions are read from Slurm."""
