"""How a session with one BMC has to be opened, and the faults that both tools report."""

from typing import NamedTuple

from clusterctl.errors import Unreachable


class Dialect(NamedTuple):
    cipher_suite: int
    asks_highest_privilege: bool = False
    """FreeIPMI's `opensesspriv`. ipmitool always does that."""


class NoSession(Unreachable):
    """No session was opened, so the request never left."""


class WrongSuite(NoSession):
    pass


class WrongPrivilege(NoSession):
    pass


class Silence(Unreachable):
    """The BMC stopped answering, at a point that the tool does not name."""
