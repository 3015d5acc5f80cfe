"""Where `@group` and `@source:group` get their nodes."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Protocol

from clusterctl.errors import suggestion
from clusterctl.nodes.inventory import Inventory
from clusterctl.nodeset import NodeSetError, natural_order

if TYPE_CHECKING:
    from clusterctl.config.model import nodes as model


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
        return natural_order(self._groups)


class Groups:
    def __init__(
        self,
        inventory: Inventory,
        settings: Callable[[], "model.Groups"],
        built_in: Mapping[str, Callable[[], GroupSource]],
    ) -> None:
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
            raise NodeSetError(f'the group source "{name}" runs commands, which is not supported')
        if name in self._built_in:
            return self._built_in[name]()
        if groups := self._inventory.by_attribute(name):
            return StaticSource(groups)
        known = [*self._settings.sources, *self._built_in, *self._inventory.attribute_keys()]
        raise NodeSetError(f'there is no group source "{name}"{suggestion(name, known)}')

    def find(self, reference: str, near: str) -> tuple[str, str | Sequence[str]]:
        """The source and the members of `@reference`, written in the source `near`."""
        source, colon, group = reference.partition(":")
        if not colon:
            return self._search(reference, near)
        members = self.source(source).members(group)
        if members is None:
            hint = suggestion(reference, (f"{source}:{g}" for g in self.source(source).groups()))
            raise NodeSetError(f"there is no group @{reference}{hint}")
        return source, members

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
        known = [g for source in self._settings.sources for g in self.source(source).groups()]
        raise NodeSetError(f"there is no group @{group}{suggestion(group, known)}")
