"""Keeps two rollouts off one node, whoever runs them and whether or not there is a Slurm.

The claim is a symbolic link on the node. Making one is atomic, and every account can read it.
"""

from collections.abc import Sequence
from contextlib import suppress

from clusterctl.errors import Skipped, TargetError
from clusterctl.runs.console import Console
from clusterctl.runs.fanout import fan_out
from clusterctl.ssh.client import Ssh
from clusterctl.workflows.rollout.order import Order
from clusterctl.workflows.rollout.record import Record, stored_ids

_LINK = "link=${CLUSTERCTL_CLAIM_DIR:-/var/tmp}/clusterctl-rollout-$1\n"
# Without -T, a directory of that name would let every rollout make its link.
_TAKE = _LINK + 'ln -sT "$2" "$link" || { by=$(readlink "$link") && echo "held $by $link"; }'
_RELEASE = _LINK + '[ "$(readlink "$link")" != "$2" ] || rm -f "$link"'


class Claims:
    def __init__(self, ssh: Ssh, order: Order, limit: int) -> None:
        self._ssh = ssh
        self._limit = limit
        self._user = order.action.user
        self._ours = f"{order.id}:{order.owner}"

    def take(self, node: str) -> None:
        holder, link = self._try(node)
        if holder != self._ours and _has_let_go(holder.partition(":")[0], node):
            self._run(_RELEASE, node, holder)
            holder, link = self._try(node)
        if holder != self._ours:
            raise Skipped(f"rollout {holder} holds it; if that is over, remove {link} on the node")

    def release(self, node: str) -> None:
        # A claim that stays behind is taken over by this administrator's next rollout.
        with suppress(TargetError):
            self._run(_RELEASE, node, self._ours)

    def release_all(self, nodes: Sequence[str]) -> None:
        fan_out(nodes, lambda each: self.release(each.node), limit=self._limit, console=Console())

    def _try(self, node: str) -> tuple[str, str]:
        _, held, answer = self._run(_TAKE, node, self._ours).rpartition("held ")
        holder, _, link = answer.strip().partition(" ")
        return (holder, link) if held else (self._ours, "")

    def _run(self, script: str, node: str, holder: str) -> str:
        argv = ["sh", "-c", script, "sh", node, holder]
        return self._ssh.run(self._ssh.node(node, self._user), argv).checked("cannot claim it")


def _has_let_go(rollout_id: str, node: str) -> bool:
    return rollout_id in stored_ids() and node not in Record.load(rollout_id).open_nodes()
