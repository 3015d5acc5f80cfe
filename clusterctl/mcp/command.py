"""`mcp serve`."""

from importlib.util import find_spec

from clusterctl.commands.marks import in_person
from clusterctl.context import Context
from clusterctl.errors import UsageError
from clusterctl.output.report import Report


@in_person
def serve(ctx: Context) -> Report:
    """Let an AI assistant read about the cluster, and propose drains that you confirm.

    It speaks the Model Context Protocol on standard input and output.

    Example: clusterctl mcp serve --context cluster1
    """
    if given := ctx.consent.overrides():
        raise UsageError(f"mcp serve does not take {given[0]}: a person confirms each change")
    if find_spec("mcp") is None:
        raise UsageError("this needs the mcp extra; in clusterctl's source: pip install '.[mcp]'")
    from clusterctl.mcp.server import make_server

    make_server(ctx.pinned_choices()).run("stdio")
    return Report([], text=lambda: "")
