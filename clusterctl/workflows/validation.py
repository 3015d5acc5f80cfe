"""Finds every mistake in the configuration that needs no key, no network and no other file."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import msgspec

from clusterctl.config import layers
from clusterctl.config.configuration import Configuration
from clusterctl.config.contexts import Contexts, Scope
from clusterctl.config.networks import network_mistakes
from clusterctl.config.references import without_effect
from clusterctl.config.resolved import Resolved
from clusterctl.context import Choices
from clusterctl.errors import ConfigError
from clusterctl.nodes import audit
from clusterctl.nodes.inventory import Inventory
from clusterctl.nodes.loading import load_inventory
from clusterctl.secrets.trust import untrusted_keys
from clusterctl.value import Value


class Validation:
    """Goes on past each mistake, as far as what follows does not merely repeat it."""

    def __init__(self, configuration: Configuration, choices: Choices) -> None:
        self._configuration = configuration
        self._choices = choices
        self.contexts = Contexts(configuration)
        self.problems = [*configuration.problems, *self.contexts.problems]
        self.notes: dict[str, None] = {}
        self._inventories: dict[tuple[str, ...], Inventory | None] = {}
        self._audits: list[tuple[object, list[str]]] = []
        scopes = self._scopes() if configuration.is_complete else []
        for scope in scopes:
            self._check_scope(scope)
        self._check_profiles(scopes)
        self._check_the_unused(scopes)
        if configuration.is_complete:
            filled = {document.body.file for document in configuration.documents}
            for file in (file.path for file in configuration.files if file.path not in filled):
                self.notes[f"{file} holds no document"] = None

    def _scopes(self) -> list[Scope]:
        """Every context, and every Cluster that has none: `--context` takes either."""
        names = [Value(name) for name in self.contexts.names if name]
        in_contexts = {entry.text("cluster") for entry in self.contexts.entries.values()}
        names += (Value(c) for c in self._configuration.of_kind("Cluster") if c not in in_contexts)
        names += filter(None, (self.contexts.current, self.contexts.implied))
        if self._choices.context is not None:
            names.append(Value(self._choices.context, "--context"))
        scopes = {}
        for name in names:
            with _collecting(self.problems):
                scopes[name.text()] = self.contexts.scope(name)
        return list(scopes.values())

    def _check_scope(self, scope: Scope) -> None:
        self._inventory(scope.inventories)
        self.problems += self._mistakes(scope)
        workstations = self._configuration.of_kind("Workstation").values()
        for workstation in workstations:
            if workstation is not scope.workstation:
                self.problems += self._mistakes(scope._replace(workstation=workstation))
        if workstations and not scope.workstation:
            self.notes[f"No Workstation is named {os.uname().nodename}, so none applies."] = None

    def _check_profiles(self, scopes: list[Scope]) -> None:
        """A profile of a Config may be meant for one site. It is wrong if it suits no context."""
        results: dict[str, dict[str, list[str]]] = {}
        known = set(self.problems)
        for scope in scopes:
            for name in layers.profiles(self._configuration, scope):
                found = [each for each in self._mistakes(scope, name) if each not in known]
                results.setdefault(name, {})[scope.name] = found
        for name, by_context in results.items():
            if all(by_context.values()):
                self.problems += (each for found in by_context.values() for each in found)
                continue
            for context, found in by_context.items():
                for each in found:
                    self.notes[f'{each} (the profile "{name}" in the context "{context}")'] = None
        if scopes:
            with _collecting(self.problems):
                chosen = self._choices.profile or os.environ.get("CLUSTERCTL_PROFILE")
                layers.profile_layers({name: [] for name in results}, chosen)

    def _check_the_unused(self, scopes: list[Scope]) -> None:
        used = {name for scope in scopes for name in scope.inventories}
        for name in self._configuration.of_kind("NodeInventory"):
            if name not in used:
                self._inventory((name,))
        sites = {scope.site.name for scope in scopes if scope.site}
        workstation = self.contexts.workstation
        for name, site in self._configuration.of_kind("Site").items():
            if name not in sites and self._configuration.is_complete:
                self.problems += self._mistakes(Scope(name, None, site, None, workstation, ()))

    def _inventory(self, names: tuple[str, ...]) -> Inventory | None:
        if names not in self._inventories:
            self._inventories[names] = None
            with _collecting(self.problems):
                self._inventories[names] = load_inventory(self._configuration, names)
        return self._inventories[names]

    def _mistakes(self, scope: Scope, profile: str | None = None) -> list[str]:
        found: list[str] = []
        resolved = Resolved(self._configuration, scope, profile, self._choices.assignments)
        self.notes.update(dict.fromkeys(without_effect(resolved.tree)))
        with _collecting(found):
            trusted = resolved.settings.workstation.sops_key_types
            if scope.workstation is self.contexts.workstation:
                secrets = self._configuration.of_kind("Secret").values()
                self.notes.update(dict.fromkeys(untrusted_keys(secrets, trusted)))
        found += network_mistakes(resolved.tree)
        # The node sets of a Site mean nothing without the groups of a Cluster.
        if scope.cluster or not self._configuration.of_kind("Cluster"):
            found += self._audit(resolved.tree, scope.inventories)
        return found

    def _audit(self, tree: Value, names: tuple[str, ...]) -> list[str]:
        key = (names, audit.inputs(tree))
        for audited, found in self._audits:
            if audited == key:
                return found
        found = []
        self._audits.append((key, found))
        if inventory := self._inventory(names):
            loaded = self._configuration.of_kind("NodeInventory")
            others = (self._other_inventory(name) for name in loaded if name not in names)
            with _collecting(found), suppress(msgspec.ValidationError):
                found += audit.Audit(tree, inventory, others).mistakes()
        return found

    def _other_inventory(self, name: str) -> Inventory:
        """Alone, it may break a rule that it keeps together with the rest of its cluster's."""
        with suppress(ConfigError):
            return load_inventory(self._configuration, [name])
        return Inventory({})


@contextmanager
def _collecting(problems: list[str]) -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        problems += error.problems
