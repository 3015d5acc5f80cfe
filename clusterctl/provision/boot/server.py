"""Arms and disarms nodes on the boot server."""

import posixpath
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from clusterctl.provision.addresses import Addresses, Gap, for_each
from clusterctl.provision.boot.directory import Content, Directory, Entry, Survey
from clusterctl.provision.boot.layouts import Layout
from clusterctl.provision.boot.rules import Choice
from clusterctl.provision.service_host import ServiceHost

LIST = r"""cd -- "$1" && find -L . -name '.?*' -prune -o -type f -printf '%P\0'; [ -d "$1" ]"""


class Slot(NamedTuple):
    """An entry that makes a node boot something."""

    name: str
    boot_path: str
    persistent: bool


class Change(NamedTuple):
    """What arming or disarming does to one node's entries."""

    contents: dict[str, Content]
    before: list[Slot]
    after: list[Slot]
    save: list[str]
    """Files that somebody else wrote, of which a copy is kept."""

    @property
    def persistent(self) -> bool:
        return any(slot.persistent for slot in self.after)


class BootServer:
    def __init__(self, layout: Layout, host: ServiceHost, addresses: Addresses) -> None:
        self.layout = layout
        self.host = host
        self._addresses = addresses
        self._directory = Directory(host, layout.directory, has_scripts=layout.has_scripts)

    def names(self, node: str) -> tuple[str, ...]:
        return self.layout.names(node, self._addresses)

    def read(self) -> Callable[[str], list[Slot]]:
        """Look once. The result tells for any node what it is armed with."""
        entries = self._directory.survey().entries
        return lambda node: self._slots(self.names(node), entries)

    def armed(self, nodes: Iterable[str]) -> dict[str, list[Slot]]:
        """Those of `nodes` that are armed. One without an address cannot be."""
        slots, found = self.read(), {}
        for node in nodes:
            with suppress(Gap):
                found[node] = slots(node)
        return {node: own for node, own in found.items() if own}

    def armed_entries(self) -> set[str]:
        """Every entry that makes some machine boot something, whoever that is."""
        return {
            name
            for name, entry in self._directory.survey().entries.items()
            if re.match(self.layout.entry_name, name) and not re.search(r"\.saved(\.~|$)", name)
            if self.layout.boots(name, entry)
        }

    def scripts(self) -> list[str]:
        """The files that a node could be given."""
        top = self.layout.scripts
        found = self.host.script(LIST, top).checked(f"{top} on {self.host.name}").split("\0")
        paths = (posixpath.join(top, name) for name in found if name)
        entries = self._directory.survey().entries
        ours = {name for name, entry in entries.items() if entry.kind in ("link", "script")}
        return sorted(set(paths) - {posixpath.join(self.layout.directory, name) for name in ours})

    def plan_arming(
        self, nodes: Sequence[str], choose: Callable[[str], Choice]
    ) -> dict[str, Change]:
        """Resolve every node and check every boot path on the server. Changes nothing."""
        absolute: dict[str, str] = {}

        def resolve(node: str) -> tuple[Choice, dict[str, Content]]:
            written, persistent = choose(node)
            if written not in absolute:
                absolute[written] = self._absolute(written)
            choice = Choice(absolute[written], persistent)
            return choice, self.layout.armed(self.names(node), choice)

        resolved = for_each(nodes, resolve)
        survey = self._directory.survey([*absolute.values(), *self.layout.roots], for_change=True)

        def change(node: str) -> Change:
            choice, contents = resolved[node]
            self._check(choice.path, survey)
            return self._change(node, contents, choice.path, survey.entries)

        return for_each(nodes, change)

    def plan_disarming(self, nodes: Sequence[str]) -> dict[str, Change]:
        for_each(nodes, self.names)
        entries = self._directory.survey(for_change=True).entries
        return for_each(nodes, lambda node: self._change(node, self._disarmed(node), "", entries))

    def apply(self, changes: Iterable[Change], sending: Callable[[], None] = lambda: None) -> None:
        contents: dict[str, Content] = {}
        save = []
        for change in changes:
            contents |= change.contents
            save += change.save
        self._directory.change(contents, save, sending)

    def disarm(self, nodes: Sequence[str]) -> set[str]:
        """Returns those that were armed until now."""
        changes = self.plan_disarming(nodes)
        self.apply(changes.values())
        return {node for node, change in changes.items() if change.before}

    def _disarmed(self, node: str) -> dict[str, Content]:
        return dict.fromkeys(self.names(node), self.layout.disarmed)

    def _change(
        self, node: str, contents: dict[str, Content], path: str, entries: Mapping[str, Entry]
    ) -> Change:
        kinds = {name: entries[name].kind for name in contents if name in entries}
        if "directory" in kinds.values():
            raise Gap(f"a directory in {self.layout.directory} has the name of its entry")
        names = self.names(node)
        after = {name: entries[name] for name in names if name in entries and name not in contents}
        if path:
            after |= {n: Entry("link", path) for n, content in contents.items() if content}
        save = [name for name, kind in kinds.items() if kind == "foreign file"]
        return Change(contents, self._slots(names, entries), self._slots(names, after), save)

    def _slots(self, names: tuple[str, ...], entries: Mapping[str, Entry]) -> list[Slot]:
        return [
            Slot(name, path, not self.layout.removes_itself(names, name))
            for name in names
            if name in entries and (path := self.layout.boots(name, entries[name]))
        ]

    def _absolute(self, written: str) -> str:
        if not written or not written.isprintable():
            raise Gap(f"the boot path {written!r} is empty or holds a control character")
        path = posixpath.normpath(posixpath.join(self.layout.scripts, written))
        if not _is_below(path, self.layout.roots):
            raise Gap(f"the boot path {written} is outside {self.layout.roots[0]}")
        return path

    def _check(self, path: str, survey: Survey) -> None:
        problem, real = survey.paths[path]
        if problem:
            raise Gap(
                f"the boot path {path} {problem} on {self.host.name}; see: clusterctl boot list"
            )
        if not _is_below(real, [survey.paths[root].real for root in self.layout.roots]):
            raise Gap(f"the boot path {path} leads to {real}, outside {self.layout.roots[0]}")


def _is_below(path: str, roots: Iterable[str]) -> bool:
    return any(path.startswith(posixpath.normpath(root).rstrip("/") + "/") for root in roots)
