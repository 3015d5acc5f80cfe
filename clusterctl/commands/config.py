"""`config`: check and explain the configuration."""

import os
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from clusterctl import storage
from clusterctl.commands.marks import in_person
from clusterctl.config import provenance
from clusterctl.config.configuration import Configuration
from clusterctl.config.resolved import Resolved
from clusterctl.config.schema import KINDS, MERGED, schema_of
from clusterctl.config.sources import default_directories, read_sources
from clusterctl.context import Context
from clusterctl.errors import ConfigError, UsageError, suggestion
from clusterctl.output.formats import json_text
from clusterctl.output.report import Report, Row
from clusterctl.output.table import table
from clusterctl.output.text import counted
from clusterctl.value import Value

Reveal = Annotated[bool, Parameter(help="Show the values of variables, which may be secret.")]

_SOURCE_COLUMNS = ("path", "layer", "source", "value")


@in_person
def validate(ctx: Context) -> Report:
    """Check every document, context and profile, without a key or a network.

    Example: clusterctl config validate --config ./site
    """
    from clusterctl.workflows.validation import Validation

    files = read_sources(ctx.choices.config, with_defaults=ctx.choices.default_config)
    if not files:
        raise ConfigError("there is no configuration to check; name it with --config")
    configuration = Configuration(files, strict=False)
    validation = Validation(configuration, ctx.choices)
    for note in validation.notes:
        ctx.console.note(note)
    if validation.problems:
        raise ConfigError(*validation.problems)
    documents, names = len(configuration.documents), validation.contexts.names
    return Report(
        {
            "valid": True,
            "files": [file.path for file in files],
            "documents": documents,
            "contexts": names,
            "notes": list(validation.notes),
        },
        text=lambda: (
            f"Valid: {counted(documents, 'document')} in {counted(len(files), 'file')},"
            f" {counted(len(names), 'context')}.\n"
        ),
        names=names,
    )


@in_person
def view(ctx: Context, *, show_sources: bool = False, reveal: Reveal = False) -> Report:
    """Show the settings of a context, with every layer applied.

    Example: clusterctl config view --show-sources

    Args:
        show_sources: List each value with its layer, file and line.
    """
    tree = _checked(ctx).tree
    if show_sources:
        rows = provenance.sources(tree, reveal=reveal)
        return Report(rows, text=lambda: _table(rows, _SOURCE_COLUMNS))
    from clusterctl.output.yaml_text import yaml_text

    data = tree.plain(as_written=not reveal)
    return Report(data, text=lambda: yaml_text(data))


def _checked(ctx: Context) -> Resolved:
    _ = ctx.settings
    return ctx.resolved


def _table(rows: list[Row], columns: tuple[str, ...]) -> str:
    values = ("value", "from", "to")
    return table([r | {k: _literal(r[k]) for k in values if k in r} for r in rows], columns)


def _literal(value: Any) -> str:
    import json

    if value is None:
        return "unset"
    return value if value and isinstance(value, str) else json.dumps(value, ensure_ascii=False)


@in_person
def explain(ctx: Context, path: str, /, *, reveal: Reveal = False) -> Report:
    """Show the value that wins for a setting, where it was written, and what it overrode.

    Example: clusterctl config explain fanout.max

    Args:
        path: A dotted path into the settings.
    """
    found = provenance.explanation(_checked(ctx), path, reveal=reveal)
    overridden = [{"path": "  overrides", **row} for row in found["overrode"]]
    rows = found.get("fields") or [found, *overridden]
    return Report(found, text=lambda: _table(rows, ("path", "value", "layer", "source")))


@in_person
def diff(ctx: Context, first: str, second: str, /, *, reveal: Reveal = False) -> Report:
    """Show the settings in which two contexts differ.

    Example: clusterctl config diff cluster1 cluster2

    Args:
        first: The context of the FROM column.
        second: The context of the TO column.
    """
    left, right = (_checked(ctx.sibling(name, ctx.choices.profile)) for name in (first, second))
    rows = list(provenance.differences(left, right, reveal=reveal))
    return Report(
        rows,
        text=lambda: _table(rows, ("path", "from", "to")),
        names=[row["path"] for row in rows],
        summary="" if rows else "No setting differs.",
    )


def contexts(ctx: Context) -> Report:
    """List the contexts. The current one is marked.

    Example: clusterctl config contexts
    """
    implied = ctx.contexts.implied
    current = ctx.choices.context or (implied and implied.text())
    rows = []
    for name in ctx.contexts.names:
        scope = ctx.contexts.scope(Value(name))
        entry, document = scope.entry or Value(None), scope.cluster or scope.site
        rows.append(
            {
                "name": entry.shown("name") or name,
                "current": name == current,
                "cluster": scope.cluster and scope.cluster.body.shown("metadata", "name"),
                "site": scope.site and scope.site.body.shown("metadata", "name"),
                "user": entry.shown("user") or None,
                "source": entry.place or (document and document.body.place),
            }
        )
    marked = [row | {"current": "*" if row["current"] else " "} for row in rows]
    columns = ("current", "name", "cluster", "site", "user")
    return Report(rows, columns, text=lambda: table(marked, columns))


@in_person
def use_context(ctx: Context, name: str, /) -> Report:
    """Make a context the current one. The rest of the file stays as it is.

    Example: clusterctl config use-context cluster2

    Args:
        name: The context.
    """
    from clusterctl.config.current_context import switched

    ctx.contexts.scope(Value(name))
    defaults = default_directories(wanted=ctx.choices.default_config)
    path, content = switched(ctx.configuration, name, defaults)
    if not ctx.consent.dry_run:
        storage.private_dir(path.parent)
        storage.replace_file(path, content)
    if os.environ.get("CLUSTERCTL_CONTEXT", name) not in ("", name):
        ctx.console.warn("$CLUSTERCTL_CONTEXT names another context, and wins in this shell.")
    done = "would be" if ctx.consent.dry_run else "is now"
    return Report(
        {"context": name, "file": str(path)},
        text=lambda: f'The current context {done} "{name}", in {path}.\n',
        names=[name],
    )


def schema(ctx: Context, kind: str, /) -> Report:
    """Print the JSON Schema of a kind of document.

    Example: clusterctl config schema Site

    Args:
        kind: Config, Site, Cluster, NodeInventory, Workstation, Secret, or Merged for overrides.
    """
    kinds = {known.lower(): known for known in (*KINDS, MERGED)}
    if kind.lower() not in kinds:
        hint = suggestion(kind, kinds.values()) or f"; there are: {', '.join(kinds.values())}"
        raise UsageError(f'there is no kind "{kind}"{hint}')
    found = schema_of(kinds[kind.lower()])
    return Report(found, text=lambda: json_text(found))


@in_person
def init(ctx: Context, directory: Path | None = None, /) -> Report:
    """Write a small configuration to start from. It never overwrites a file.

    Example: clusterctl config init ./site

    Args:
        directory: Where to write it. Default: ~/.config/clusterctl.
    """
    from clusterctl.config import starter

    files = starter.starter_files(directory or storage.config_dir())
    if not ctx.consent.dry_run:
        starter.create(files)
    written = [str(path) for path in files if path.suffix == ".yaml"]
    done = "Would write" if ctx.consent.dry_run else "Wrote"
    return Report(
        [{"file": path} for path in written],
        text=lambda: "".join(f"{done} {path}\n" for path in written),
        names=written,
        summary=f"To use it, set $CLUSTERCTL_CONFIG to {directory.absolute()}" if directory else "",
    )
