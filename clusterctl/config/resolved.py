"""One context's layers, merged and typed."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import msgspec

from clusterctl.config import layers
from clusterctl.config.configuration import Configuration
from clusterctl.config.contexts import Scope
from clusterctl.config.paths import resolve_paths
from clusterctl.config.references import broken_references
from clusterctl.config.schema import MERGED, schema_of
from clusterctl.errors import ConfigError
from clusterctl.value import Value

if TYPE_CHECKING:
    from clusterctl.config.model.settings import Settings
    from clusterctl.config.project import ProjectFile


class Resolved:
    """Merges on first use: a look-up in the inventory needs no settings."""

    def __init__(
        self,
        configuration: Configuration,
        scope: Scope,
        profile: str | None = None,
        assignments: Sequence[str] = (),
        project: Sequence["ProjectFile"] = (),
    ) -> None:
        self._configuration = configuration
        self.scope = scope
        self.profiles = layers.profiles(configuration, scope)
        self._project = [layers.in_layer(file.settings, "project") for file in project]
        for file in project:
            for name, table in file.profiles.items():
                self.profiles.setdefault(name, []).append(table)
        self._chosen = [
            *layers.profile_layers(self.profiles, profile),
            *layers.environment_layers(),
            *layers.option_layers(assignments),
        ]
        if self._chosen and configuration.is_strict:
            # A mistyped override is an error even for a command that would not have read it.
            _ = self.settings

    @cached_property
    def layers(self) -> list[Value]:
        """Lowest first."""
        found = [*layers.document_layers(self.scope), *self._project, *self._chosen]
        for layer in found:
            resolve_paths(layer, self.scope.site.body.file if self.scope.site else None)
        return found

    @cached_property
    def tree(self) -> Value:
        return layers.merged(self.layers)

    @cached_property
    def settings(self) -> "Settings":
        from clusterctl.config.model.fields import typed
        from clusterctl.config.model.settings import Settings

        problems = self._override_mistakes()
        if not problems:
            problems += broken_references(self.tree, self._configuration.of_kind("Secret"))
            try:
                settings: Settings = typed(self.tree.plain(), Settings)
            except msgspec.ValidationError as error:
                if not self._configuration.problems:
                    problems += _mistakes(self.tree, partial=False) or [str(error)]
                raise ConfigError(*problems) from None
        if problems:
            raise ConfigError(*problems)
        return settings

    def _override_mistakes(self) -> list[str]:
        """The documents' layers were checked when they were read."""
        unchecked = [layer for layer in self._chosen if layer.layer != "profile"]
        return [problem for layer in unchecked for problem in _mistakes(layer, partial=True)]


def _mistakes(tree: Value, *, partial: bool) -> list[str]:
    from clusterctl.config.validation import mistakes

    return mistakes(tree, schema_of(MERGED), partial=partial)
