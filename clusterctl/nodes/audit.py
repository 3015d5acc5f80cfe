"""Checks the names and node sets in the settings against the inventory, without a connection."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from clusterctl.config.model import nodes as model
from clusterctl.config.model.fields import typed
from clusterctl.config.schema import MERGED, marked, schema_of
from clusterctl.errors import ClusterctlError, ConfigError, suggestion
from clusterctl.nodes.exec_groups import misplaced_words
from clusterctl.nodes.groups import INVENTORY, Groups, NeedsConnection, offline
from clusterctl.nodes.inventory import Inventory
from clusterctl.nodes.machines import Machines
from clusterctl.nodes.naming import Names
from clusterctl.nodes.protection import Protection
from clusterctl.nodes.selection import Selector
from clusterctl.nodeset import NodeSetError, fold
from clusterctl.value import Path, Value

_BUILT_IN = dict.fromkeys(("last", "run", "slurm"), offline)
_CLASHES_TOLD = 10


def inputs(tree: Value) -> object:
    """All that an audit of `tree` depends on. Most contexts and profiles have it in common."""
    parts = [tree.get(section) for section in ("naming", "domains", "groups", "hosts")]
    return parts, [value for _, value in _node_sets(tree)]


def _node_sets(tree: Value) -> Iterator[tuple[Path, Value]]:
    found = marked(tree, schema_of(MERGED), "x-node-set")
    return ((path, value) for path, value, _ in found if value.text() and not value.is_unresolved)


class Audit:
    """Needs only `naming` and `groups` to be well typed, so other mistakes do not hide these."""

    def __init__(self, tree: Value, inventory: Inventory, others: Iterable[Inventory]) -> None:
        self._tree = tree
        self._settings: model.Groups = typed(tree.at("groups").plain() or {}, model.Groups)
        domains = {name: value.text() for name, value in tree.at("domains").entries.items()}
        names = Names(typed(tree.at("naming").plain(), model.Naming), domains, tree)
        self._machines = Machines(inventory, lambda: names)
        self._groups = Groups(inventory, lambda: self._settings, _BUILT_IN)
        self._selector = Selector(self._machines, self._groups)
        elsewhere = [Machines(other, lambda: names) for other in others]
        self._protection = Protection(
            self._machines,
            self._groups,
            tree,
            lambda name: any(other.knows(other.canonical(name)) for other in elsewhere),
        )

    def mistakes(self) -> Iterator[str]:
        yield from self._name_clashes()
        yield from self._source_mistakes()
        rules: dict[int, set[str]] = {}
        for path, value in _node_sets(self._tree):
            try:
                with suppress(NeedsConnection):
                    nodes = self._resolve(path, value.text())
                    if path[0] == "bootPaths":
                        rules[int(path[1])] = set(nodes)
            except ClusterctlError as error:
                yield value.problem(path, str(error))
        yield from self._overlaps(rules)

    def _name_clashes(self) -> Iterator[str]:
        try:
            for clash in islice(self._machines.clashes(), _CLASHES_TOLD):
                yield self._tree.at("naming", "rules").problem(["naming", "rules"], clash)
        except ConfigError as error:
            yield from error.problems

    def _resolve(self, path: Path, expression: str) -> Iterable[str]:
        if path[0] == "groups":
            return self._selector.group(str(path[2]), str(path[4]))
        if path[:2] == ("safety", "protectedHosts"):
            names, mistakes = self._protection.resolve(expression)
            if mistakes:
                raise NodeSetError("; ".join(mistakes))
            return names
        return self._selector.select(expression)

    def _source_mistakes(self) -> Iterator[str]:
        known = [*self._groups.source_names(remote=True), *_BUILT_IN, INVENTORY]
        if (name := self._settings.default_source) and name not in known:
            default = self._tree.at("groups", "defaultSource")
            message = f'there is no group source "{default.shown()}"{suggestion(name, known)}'
            yield default.problem(["groups", "defaultSource"], message)
        for name, source in self._settings.sources.items():
            for field, message in misplaced_words(source.exec) if source.exec else ():
                path = ("groups", "sources", name, "exec", field)
                yield self._tree.at(*path).problem(path, message)

    def _overlaps(self, rules: dict[int, set[str]]) -> Iterator[str]:
        first_rule: dict[str, int] = {}
        for number, nodes in rules.items():
            shared: dict[int, list[str]] = {}
            for node in nodes:
                other = first_rule.setdefault(node, number)
                if other != number and not self._machines.node(node).boot_path:
                    shared.setdefault(other, []).append(node)
            for other, both in sorted(shared.items()):
                place = self._tree.at("bootPaths", other, "nodes").place
                yield self._tree.at("bootPaths", number, "nodes").problem(
                    ("bootPaths", number, "nodes"),
                    f"bootPaths[{other}] ({place}) also names {fold(both)}; a node has one rule",
                )
