"""Where `@group` and `@source:group` get their nodes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from clusterctl.errors import Unreachable, suggestion
from clusterctl.nodes.inventory import Inventory
from clusterctl.nodeset import NodeSetError, natural_order

if TYPE_CHECKING:
    from clusterctl.config.model import nodes as model

EVERY = "*"
"""The group that stands for all the nodes of a source."""
INVENTORY = "inventory"
"""The built-in source that has a group for each `class` of node."""


class GroupSource(Protocol):
    def members(self, group: str) -> str | Sequence[str] | None:
        """A node set expression or a list of names. None if there is no such group."""

    def groups(self) -> Sequence[str]: ...


class StaticSource:
    def __init__(self, groups: Mapping[str, str | Sequence[str]]) -> None:
        self._groups = groups

    def members(self, group: str) -> str | Sequence[str] | None:
        return self._groups.get(group)

    def groups(self) -> Sequence[str]:
        return natural_order(self._groups.keys() - {EVERY})


class NeedsConnection(Exception):
    """A source was needed that only another host, or the journal, can answer for."""


def offline(*_: object) -> GroupSource:
    raise NeedsConnection


class Groups:
    def __init__(
        self,
        inventory: Inventory,
        settings: Callable[[], "model.Groups"],
        built_in: Mapping[str, Callable[[], GroupSource]],
        open_exec: Callable[[str, "model.GroupSource"], GroupSource] = offline,
    ) -> None:
        self._open_exec = open_exec
        self._inventory = inventory
        self._load_settings = settings
        self._built_in = built_in
        self._sources: dict[str, GroupSource] = {}

    @cached_property
    def _settings(self) -> "model.Groups":
        return self._load_settings()

    def source(self, name: str) -> GroupSource:
        if name not in self._sources:
            self._sources[name] = self._open(name)
        return self._sources[name]

    def _open(self, name: str) -> GroupSource:
        if configured := self._settings.sources.get(name):
            if configured.attribute:
                return StaticSource(self._inventory.by_attribute(configured.attribute))
            if configured.static is not None:
                return StaticSource(configured.static)
            return self._open_exec(name, configured)
        if name in self._built_in:
            return self._built_in[name]()
        if groups := self._inventory.by_attribute(name):
            return StaticSource(groups)
        if name == INVENTORY:
            every = {EVERY: list(self._inventory.nodes)} if self._inventory.nodes else {}
            return StaticSource(self._inventory.by_attribute("class") | every)
        known = [*self.source_names(remote=True), *self._built_in, INVENTORY]
        raise NodeSetError(f'there is no group source "{name}"{suggestion(name, known)}')

    def find(self, reference: str, near: str) -> tuple[str, str | Sequence[str]]:
        """The source and the members of `@reference`, written in the source `near`."""
        if reference == EVERY:
            return self._everything(near or self._settings.default_source)
        source, colon, group = reference.partition(":")
        if not colon:
            return self._all(near) if reference == "all" else self._search(reference, near)
        if group == EVERY:
            return self._everything(source)
        members = self.source(source).members(group)
        if members is None:
            hint = suggestion(reference, (f"{source}:{g}" for g in self.source(source).groups()))
            raise NodeSetError(f"there is no group @{reference}{hint}")
        return source, members

    def _everything(self, name: str) -> tuple[str, str | Sequence[str]]:
        if not name:
            raise NodeSetError("@* needs groups.defaultSource; write @all or @SOURCE:*")
        source = self.source(name)
        if (members := source.members(EVERY)) is not None:
            return name, members
        every = {group: source.members(group) or () for group in source.groups()}
        if not any(every.values()):
            raise NodeSetError(f"@{name}:* matches no node")
        return name, " ".join(
            f"@{name}:{group}" if isinstance(members, str) else " ".join(members)
            for group, members in every.items()
        )

    def _all(self, near: str) -> tuple[str, str | Sequence[str]]:
        try:
            return self._search("all", near)
        except Unreachable as error:
            hint = "It may have a group @all. The whole inventory is also: -n '*'"
            raise Unreachable(f"{error}\n{hint}") from None

    def _search(self, group: str, near: str) -> tuple[str, str | Sequence[str]]:
        preferred = list(dict.fromkeys(filter(None, (near, self._settings.default_source))))
        for source in preferred:
            if (members := self.source(source).members(group)) is not None:
                return source, members
        others = [source for source in self._settings.sources if source not in preferred]
        found = [(s, m) for s in others if (m := self.source(s).members(group)) is not None]
        if len(found) > 1:
            choices = " or ".join(f"@{source}:{group}" for source, _ in found)
            raise NodeSetError(f"@{group} is in several sources; write {choices}")
        if found:
            return found[0]
        if group == "all" and self._inventory.nodes:
            return "", list(self._inventory.nodes)
        raise NodeSetError(f"there is no group @{group}{self._hint(group)}")

    def _hint(self, group: str) -> str:
        for key in sorted(self._inventory.attribute_keys() - self._settings.sources.keys()):
            if group in self._inventory.by_attribute(key):
                return f'; did you mean "@{key}:{group}"?'
        local = (name for name, source in self._settings.sources.items() if not source.exec)
        known = [g for name in local for g in self.source(name).groups()]
        if self._settings.default_source == INVENTORY:
            known += self._inventory.by_attribute("class")
        return suggestion(group, known)

    def source_names(self, *, remote: bool) -> list[str]:
        """The configured sources, then the attributes. Only `remote` ones need a connection."""
        configured = self._settings.sources
        attributes = self._inventory.attribute_keys() - configured.keys() - self._built_in.keys()
        chosen = [name for name, source in configured.items() if remote or not source.exec]
        return [*chosen, *sorted(attributes)]
