"""Tells a new installation from the old one, and from the installer."""

import re
import threading
import time
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from clusterctl.config.model import services as model
from clusterctl.errors import TargetError
from clusterctl.output.text import decoded
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Destination
from clusterctl.ssh.known_hosts import HostKey
from clusterctl.workflows.reinstall.records import Record

_LOOK = """
export SECONDS_SINCE_RESET=$1; shift
echo "clusterctl-up $(cat /proc/uptime) $(date +%s)"
echo "clusterctl-root $(findmnt -d backward -frno FSTYPE,SOURCE /)"
echo clusterctl-made $(stat -c %W / /etc /usr)
[ $# -eq 0 ] || exec "$@" >/dev/null
"""
_ON_DISK = re.compile(r"(ext[234]|xfs|btrfs|zfs|f2fs) (?!/dev/(loop|z?ram|nbd|mapper/live-))")
_LOGIN_SECONDS = 60
# Each of the times is rounded down to a second.
_SLACK_SECONDS = 2

Kind = Literal["nothing", "old system", "installer", "new installation"]


class Sighting(NamedTuple):
    kind: Kind
    detail: str
    proven: bool = False
    """The old system, and not a new one that cannot show its age."""
    keys: Sequence[HostKey] = ()


def judge(answer: str, elapsed: float, check_passed: bool | None) -> Sighting:
    """Ages are taken on the node's own clock, so that it need not agree with ours."""
    facts = dict(re.findall(r"(?m)^clusterctl-(\w+) ?(.*)$", answer))
    if not (times := re.fullmatch(r"([0-9]+)\.[0-9. ]* ([0-9]+)", facts.get("up", ""))):
        return Sighting("nothing", "it answers, and does not tell its uptime")
    uptime, now = map(int, times.groups())
    if uptime > elapsed + _SLACK_SECONDS:
        return Sighting("old system", "it has not restarted", proven=True)
    if check_passed:
        return Sighting("new installation", "services.reinstall.check passes")
    if not _ON_DISK.match(root := facts.get("root", "")):
        return Sighting("installer", f"its root is not on a disk ({root or 'unknown'})")
    if check_passed is not None:
        return Sighting("old system", "services.reinstall.check fails")
    if not (births := [int(text) for text in re.findall("[1-9][0-9]*", facts.get("made", ""))]):
        return Sighting(
            "old system", "its root does not tell its age; set services.reinstall.check"
        )
    age = now - min(births)
    if age > elapsed + _SLACK_SECONDS:
        return Sighting("old system", "its root is older than the reset", proven=True)
    if age < 0:
        return Sighting("old system", "its root was made in the future; check its clock")
    if age + _SLACK_SECONDS < uptime:
        return Sighting("installer", "it has not restarted since its root was made")
    return Sighting("new installation", "its root was made after the reset")


class Inspector:
    def __init__(self, ssh: Ssh, settings: model.Reinstall, limit: int) -> None:
        self._ssh = ssh
        self._settings = settings
        self._room = threading.Semaphore(limit)

    def destination(self, node: str) -> Destination:
        return replace(self._ssh.node(node, self._settings.user), identity=self._settings.identity)

    def look(self, node: str, record: Record, patience: float | None = None) -> Sighting:
        """Unless it keeps its keys, whatever key the node offers is trusted for this question.

        `patience` limits the wait for a turn, which is long where many nodes are silent.
        """
        to, check, started = self.destination(node), self._settings.check, record.started
        if not self._room.acquire(timeout=patience):
            return Sighting("nothing", "it was not asked, since too many others were")
        try:
            keys = () if record.keep_host_keys else self._ssh.offered_keys(to)
            to = replace(to, host_key=keys[0].text) if keys else to
            argv = ["sh", "-c", _LOOK, "sh", f"{time.time() - started:.0f}", *(check or ())]
            answer = self._ssh.run(to, argv, timeout=_LOGIN_SECONDS)
        except TargetError as error:
            return Sighting("nothing", str(error))
        finally:
            self._room.release()
        passed = answer.exit_code == 0 if check else None
        return judge(decoded(answer.stdout), time.time() - started, passed)._replace(keys=keys)
