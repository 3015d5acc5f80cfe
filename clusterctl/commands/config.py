"""`config`: check and explain the configuration."""

from clusterctl.config.references import without_effect
from clusterctl.context import Context
from clusterctl.errors import ConfigError
from clusterctl.output.report import Report
from clusterctl.output.text import counted


def validate(ctx: Context) -> Report:
    """Check every document and every context, without a key or a network.

    Example: clusterctl config validate --config ./site
    """
    files = [file.path for file in ctx.configuration.files]
    if not files:
        raise ConfigError("there is no configuration to check; name it with --config")
    problems: list[str] = []
    notes: dict[str, None] = {}
    for name in ctx.contexts.names:
        other = ctx.sibling(name, ctx.choices.profile)
        for part in ("machines", "names"):
            try:
                getattr(other, part)
                notes.update(dict.fromkeys(without_effect(other.resolved.tree)))
            except ConfigError as error:
                problems += error.problems
    if problems:
        raise ConfigError(*problems)
    for note in notes:
        ctx.console.note(note)
    documents, contexts = len(ctx.configuration.documents), ctx.contexts.names
    return Report(
        {"valid": True, "files": files, "documents": documents, "contexts": contexts},
        text=lambda: (
            f"Valid: {counted(documents, 'document')} in {counted(len(files), 'file')},"
            f" {counted(len(contexts), 'context')}.\n"
        ),
        names=contexts,
    )
