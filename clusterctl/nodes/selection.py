"""Turns a node set expression into machines."""

import fnmatch
import re

from clusterctl import nodeset
from clusterctl.errors import ClusterctlError
from clusterctl.nodes.groups import Groups
from clusterctl.nodes.machines import Machines
from clusterctl.nodeset import NodeSetError

_MAX_GROUP_DEPTH = 64
_MAX_MASKS = 1_000
_QUICK_TO_EXPAND = 100_000


class Selector:
    """Maps each operand to machines before the set operations, so that exe1 cancels exe0001."""

    def __init__(
        self, machines: Machines, groups: Groups, mistakes: list[str] | None = None
    ) -> None:
        """With a list of `mistakes`, an operand that fails is noted there and passed over."""
        self._mistakes = mistakes
        self._machines = machines
        self._groups = groups
        self._resolved: dict[str, set[str]] = {}

    def select(self, expression: str) -> list[str]:
        """Canonical names, in natural order."""
        return nodeset.natural_order(self._evaluate(expression, ()))

    def group(self, source: str, group: str) -> set[str]:
        """The machines of a group whose name need not be a valid operand."""
        return self._group(f"{source}:{group}", ())

    def _evaluate(self, expression: str, trail: tuple[str, ...]) -> set[str]:
        result: set[str] = set()
        self._refuse_large_union(expression, trail)
        for operator, operand in nodeset.bounded_terms(expression):
            try:
                names = self._operand(operand, trail)
                if operator == "!":
                    self._refuse_idle_exclusion(operand, names)
            except ClusterctlError as error:
                if self._mistakes is None:
                    raise
                self._mistakes.append(str(error))
                continue
            # A group that is known only in part must not narrow the result down to that part.
            if not (self._mistakes and operator == "&"):
                nodeset.combine(result, operator, names)
        return result

    def _refuse_large_union(self, expression: str, trail: tuple[str, ...]) -> None:
        """Groups count towards the limit too, before a long range beside them is expanded."""
        if (
            written := nodeset.most_names(expression)
        ) > _QUICK_TO_EXPAND and self._mistakes is None:
            added = (
                word for operator, word in nodeset.bounded_terms(expression) if operator == ","
            )
            groups = [self._operand(word, trail) for word in added if word.startswith("@")]
            nodeset.refuse_beyond_limit(written - len(groups) + len(set().union(*groups)))

    def _operand(self, operand: str, trail: tuple[str, ...]) -> set[str]:
        if operand.startswith("@"):
            words = nodeset.expand_operand(operand)
            return set().union(*(self._group(word[1:], trail) for word in words))
        if "*" in operand or "?" in operand:
            return self._wildcard(operand)
        return set(map(self._machines.canonical, nodeset.expand_operand(operand)))

    def _group(self, reference: str, trail: tuple[str, ...]) -> set[str]:
        near = trail[-1].partition(":")[0] if trail else ""
        source, members = self._groups.find(reference, near)
        name = reference if ":" in reference else f"{source}:{reference}"
        if name in trail:
            raise NodeSetError(f"groups form a cycle: @{' -> @'.join((*trail, name))}")
        if len(trail) >= _MAX_GROUP_DEPTH:
            raise NodeSetError(f"groups are nested more than {_MAX_GROUP_DEPTH} levels deep")
        if name not in self._resolved:
            if isinstance(members, str):
                self._resolved[name] = self._evaluate(members, (*trail, name))
            else:
                self._resolved[name] = set(map(self._machines.canonical, members))
        return self._resolved[name]

    def _wildcard(self, operand: str) -> set[str]:
        if nodeset.most_names(operand) > _MAX_MASKS:
            raise NodeSetError(f'"{operand}" stands for more than {_MAX_MASKS:,} wildcards')
        masks = nodeset.expand_operand(operand)
        pattern = re.compile("|".join(fnmatch.translate(mask.lower()) for mask in masks))
        found = set(filter(pattern.match, self._machines.inventory.nodes))
        if not found:
            raise NodeSetError(f'"{operand}" matches no node of the inventory')
        return found

    def _refuse_idle_exclusion(self, operand: str, names: set[str]) -> None:
        if names and self._machines.inventory.nodes and not any(map(self._machines.knows, names)):
            raise NodeSetError(
                f'"!{operand}" would exclude nothing: the inventory has no such machine'
            )
