"""Which documents a command acts on."""

import os
from functools import cached_property
from typing import NamedTuple

from clusterctl.config.configuration import Configuration
from clusterctl.config.documents import Document
from clusterctl.errors import ConfigError, suggestion
from clusterctl.value import Value


class Scope(NamedTuple):
    """One context, with the documents that it draws on."""

    name: str
    entry: Value | None
    site: Document | None
    cluster: Document | None
    workstation: Document | None
    inventories: tuple[str, ...]


class Contexts:
    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._configs = [d for d in configuration.documents if d.kind == "Config"]
        self._sites = configuration.of_kind("Site")
        self._clusters = configuration.of_kind("Cluster")
        self.problems: list[str] = []
        self.entries = self._read_entries()
        if self.problems and configuration.is_strict:
            raise ConfigError(*self.problems)

    def _read_entries(self) -> dict[str, Value]:
        entries: dict[str, Value] = {}
        for entry in (e for config in self._configs for e in config.body.at("contexts").items):
            name = entry.text("name")
            if name in entries and entries[name].file == entry.file:
                message = f'the context "{name}" is already defined at {entries[name].place}'
                self.problems.append(entry.problem(["contexts"], message))
            entries[name] = entry
        return entries

    @property
    def names(self) -> list[str]:
        """Without a Config, each Cluster is a context; without a Cluster, each Site is."""
        return list(self.entries or self._clusters or self._sites) or ["default"]

    @property
    def current(self) -> Value | None:
        """The currentContext that counts."""
        written = [c.body.at("currentContext") for c in self._configs]
        return next((value for value in reversed(written) if value.data), None)

    @property
    def implied(self) -> Value | None:
        """The context of a command without `--context`, if there is one."""
        if name := os.environ.get("CLUSTERCTL_CONTEXT"):
            return Value(name, "$CLUSTERCTL_CONTEXT")
        return self.current or (Value(self.names[0]) if len(self.names) == 1 else None)

    def choose(self, option: str | None) -> Scope:
        """The context of `--context`, or else the one that the administrator must mean."""
        if option is not None:
            return self.scope(Value(option, "--context"))
        if self.implied is None:
            raise ConfigError(f"choose a context with --context: {', '.join(self.names)}")
        scope = self.scope(self.implied)
        self._refuse_other_than_brought(scope)
        return scope

    def _refuse_other_than_brought(self, scope: Scope) -> None:
        brought = {file.path for file in self._configuration.files if file.from_option}
        for used, loaded in ((scope.site, self._sites), (scope.cluster, self._clusters)):
            named = [d for d in loaded.values() if d.body.file in brought]
            if named and (used is None or used.body.file not in brought):
                raise ConfigError(
                    f'--config brings the {named[0].kind} "{named[0].name}", but the current'
                    f' context "{scope.name}" acts on another; say which you mean with --context'
                )

    def scope(self, name: Value) -> Scope:
        entry = self.entries.get(name.text())
        site = cluster = None
        if entry:
            cluster = _referred(entry.at("cluster"), self._clusters, "Cluster")
        elif users := [n for n, e in self.entries.items() if e.text("cluster") == name.text()]:
            # The bare Cluster would lack its contexts' overrides, protected hosts among them.
            message = f'"{name.shown()}" is a Cluster; name its context: {", ".join(users)}'
            raise ConfigError(name.problem((), message))
        elif name.text() in self._clusters:
            cluster = self._clusters[name.text()]
        elif name.text() in self.names:
            site = self._sites.get(name.text())
        else:
            hint = suggestion(name.text(), self.names) or f"; there are: {', '.join(self.names)}"
            raise ConfigError(name.problem((), f'there is no context "{name.shown()}"{hint}'))
        if cluster:
            site = _referred(cluster.spec.at("site"), self._sites, "Site")
        return Scope(
            name.text(), entry, site, cluster, self.workstation, self._inventories(cluster)
        )

    @cached_property
    def workstation(self) -> Document | None:
        found = self._configuration.of_kind("Workstation")
        by_name = {name.lower(): document for name, document in found.items()}
        host = os.uname().nodename.lower()
        short = host.partition(".")[0]
        qualified = [name for name in by_name if name.startswith(f"{host}.")]
        for name in (host, short, *qualified, ""):
            if name in by_name:
                return by_name[name]
        return next(iter(found.values())) if len(found) == 1 else None

    def _inventories(self, cluster: Document | None) -> tuple[str, ...]:
        loaded = self._configuration.of_kind("NodeInventory")
        if cluster and (listed := cluster.spec.at("inventories").items):
            found = (_referred(name, loaded, "NodeInventory").name for name in listed)
            return tuple(dict.fromkeys(found))
        if loaded and len(self._sites) > 1:
            raise ConfigError(
                (cluster.spec if cluster else Value(None)).problem(
                    ["spec", "inventories"],
                    "several sites are loaded, so a Cluster must list its own inventories",
                )
            )
        return tuple(loaded)


def _referred(name: Value, loaded: dict[str, Document], kind: str) -> Document:
    if name.text() not in loaded:
        message = f'there is no {kind} "{name.shown()}"{suggestion(name.text(), loaded)}'
        raise ConfigError(name.problem((), message))
    return loaded[name.text()]
