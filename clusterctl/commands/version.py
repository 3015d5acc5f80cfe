"""`version`."""

import platform

import clusterctl
from clusterctl.context import Context
from clusterctl.output.report import Report


def version(ctx: Context) -> Report:
    """Print the version.

    Example: clusterctl version -o json
    """
    number = clusterctl.__version__
    data = {"version": number, "python": platform.python_version(), "system": platform.system()}
    return Report(data, text=lambda: f"clusterctl {number}\n")
