"""What may be written as the reason of a drain."""

import fnmatch
import re
from collections.abc import Sequence
from contextlib import suppress

from clusterctl import nodeset
from clusterctl.errors import UsageError
from clusterctl.nodes.machines import Machines
from clusterctl.output.text import one_line

_LONGEST = 1000
_NUMBER = re.compile(r"[0-9]+|\[[0-9,/-]+\]")


def checked_reason(reason: str, machines: Machines, nodes: Sequence[str]) -> str:
    """A reason that reads as a node set was probably meant for -n."""
    if one_line(reason) != reason:
        raise UsageError(f'the reason "{one_line(reason)}" holds a control character')
    if not (reason := reason.strip()):
        raise UsageError("the reason is blank; say why, so that the next administrator knows")
    if len(reason) > _LONGEST:
        raise UsageError(f"the reason is longer than {_LONGEST} characters")
    if _reads_as_node_set(reason, machines, nodes):
        raise UsageError(
            f'the reason "{reason}" reads as a node set; say why in words, and give nodes with -n'
        )
    return reason


def _reads_as_node_set(text: str, machines: Machines, nodes: Sequence[str]) -> bool:
    names = {*machines.inventory.nodes, *nodes}
    shapes = {_NUMBER.sub("0", name) for name in names}

    def is_nodes(word: str) -> bool:
        if word.startswith("@") or _NUMBER.sub("0", word) in shapes:
            return True
        if "[" in word and nodeset.is_host(_NUMBER.sub("0", word)):
            return True
        return bool(fnmatch.filter(names, word)) or machines.knows(machines.canonical(word))

    with suppress(nodeset.NodeSetError):
        return all(is_nodes(operand.lower()) for _, operand in nodeset.terms(text))
    return False
