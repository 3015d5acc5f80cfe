"""Runs clusterctl as a whole process, on documents that a test writes."""

import fnmatch
import json
import os
import pty
import select
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from clusterctl.output.yaml_text import yaml_text

PROGRAM = [sys.executable, "-m", "clusterctl"]


def document(kind, name="test", **fields):
    header = {"apiVersion": "clusterctl/v1alpha1", "kind": kind, "metadata": {"name": name}}
    return yaml_text(header | fields)


@dataclass
class Result:
    code: int
    out: str
    err: str

    def json(self):
        assert self.out, self.err
        return json.loads(self.out)

    def by_node(self, key="status"):
        return {row["node"]: row.get(key) for row in self.json()}


class Clusterctl:
    def __init__(self, directory, environment):
        self.directory = directory
        """Its files are the configuration."""
        self.environment = environment

    def write(self, name, *documents):
        path = self.directory / name
        path.write_text("---\n".join(documents))
        return path

    def site(self, nodes=(), cluster=None, **spec):
        """Write a Site, and with it an inventory and a Cluster where they are given."""
        documents = [document("Site", spec=spec)]
        if nodes:
            documents.append(document("NodeInventory", spec={"nodes": list(nodes)}))
        if cluster is not None:
            documents.append(document("Cluster", spec={"site": "test", **cluster}))
        return self.write("site.yaml", *documents)

    def start(self, *argv, env=None, stdin=subprocess.DEVNULL, stderr=subprocess.PIPE, **options):
        return subprocess.Popen(
            [*PROGRAM, *map(str, argv)],
            env=self.environment | (env or {}),
            cwd=self.directory.parent,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=stderr,
            **options,
        )

    def __call__(self, *argv, env=None, input=b""):
        process = self.start(*argv, env=env, stdin=subprocess.PIPE)
        return finish(process, input.encode() if isinstance(input, str) else input)

    def at_terminal(self, *argv, answer, env=None, meanwhile=None):
        """Type `answer` at a terminal. `err` is what the terminal showed.

        `meanwhile` is called while the question waits.
        """
        ours, theirs = pty.openpty()
        with open(ours, "r+b", buffering=0) as terminal:
            process = self.start(*argv, env=env, stdin=theirs, stderr=theirs)
            shown = b""
            if meanwhile:
                while b"ahead" not in shown and process.poll() is None:
                    if select.select([terminal], [], [], 0.1)[0]:
                        shown += terminal.read(2**16)
                meanwhile()
            terminal.write(f"{answer}\n".encode())
            result = finish(process)
            os.set_blocking(ours, False)
            result.err = (shown + (terminal.read(2**16) or b"")).decode()
        os.close(theirs)
        return result


def finish(process, input=None, seconds=180):
    with process:
        try:
            out, err = process.communicate(input, timeout=seconds)
        finally:
            process.kill()
    result = Result(process.returncode, out.decode(), (err or b"").decode())
    assert "Traceback" not in result.err, result.err
    return result


def dismiss_keepers(directory):
    """A process that keeps connections ends by itself once its socket is gone."""
    for folder, _, names in os.walk(directory):
        for name in fnmatch.filter(names, "keeper-*.sock"):
            Path(folder, name).unlink(missing_ok=True)
