"""Makes the workstation paths in the settings absolute."""

import os

from clusterctl.config.layers import COMMAND_LINE, ENVIRONMENT
from clusterctl.config.schema import MERGED, marked, schema_of
from clusterctl.value import Value


def resolve_paths(tree: Value, site_file: str | None) -> None:
    for _, value, kind in marked(tree, schema_of(MERGED), "x-path"):
        path = value.at(0) if kind == "argv" else value
        text = os.path.expanduser(path.text())
        if text and (kind == "file" or "/" in text):
            path.data = os.path.join(_base(path, site_file), text)


def _base(path: Value, site_file: str | None) -> str:
    if path.layer in (ENVIRONMENT, COMMAND_LINE):
        return os.getcwd()
    return os.path.dirname(site_file or path.file)
