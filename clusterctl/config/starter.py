"""The files of `config init`: the least that resolves."""

import os
from pathlib import Path

from clusterctl.config import schema
from clusterctl.config.sources import is_document_file
from clusterctl.errors import UsageError

_SCHEMAS = ".schemas"
_DOCUMENTS = {
    "config.yaml": (
        "Config",
        """\
currentContext: cluster1
contexts:
  - name: cluster1
    cluster: cluster1
    # user: admin
""",
    ),
    "site.yaml": (
        "Site",
        """\
metadata:
  name: site1
spec:
  safety:
    protectedHosts: []
  # naming:
  #   rules:
  #     - fqdn: "{name}.hpc.example.org"
  #       bmc: "{name}.bmc.example.org"
  # credentials:
  #   bmc: {username: admin, password: {prompt: true}}
  # bmc:
  #   credential: bmc
""",
    ),
    "cluster.yaml": (
        "Cluster",
        """\
metadata:
  name: cluster1
spec:
  site: site1
""",
    ),
    "inventory.yaml": (
        "NodeInventory",
        """\
metadata:
  name: cluster1
spec:
  nodes: []
  # nodes:
  #   - nodes: node[01-40]
  #     rack: R01
  #     level: "[1-40]"
""",
    ),
}


def starter_files(directory: Path) -> dict[Path, bytes]:
    """Refuses a directory that has documents: a second Site could change what commands act on."""
    files = {}
    for name, (kind, body) in _DOCUMENTS.items():
        schema_file = schema.file_name(kind)
        files[directory / name] = (
            f"# yaml-language-server: $schema={_SCHEMAS}/{schema_file}\n"
            f"apiVersion: clusterctl/v1alpha1\nkind: {kind}\n{body}"
        ).encode()
        files[directory / _SCHEMAS / schema_file] = (schema.DIRECTORY / schema_file).read_bytes()
    present = {*filter(os.path.lexists, files), *filter(is_document_file, directory.glob("*"))}
    if present:
        raise UsageError(f"{min(present)} exists, so nothing was written; name a new directory")
    return files


def create(files: dict[Path, bytes]) -> None:
    for path, content in files.items():
        path.parent.mkdir(mode=0o755, parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o644), "wb") as stream:
            stream.write(content)
