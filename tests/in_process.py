"""Runs the command line inside the test's process, for rules that need many quick runs."""

import os

from clusterctl.cli.main import run
from tests.harness import Clusterctl, Result


class InProcess(Clusterctl):
    def __init__(self, whole, monkeypatch, capture):
        super().__init__(whole.directory, whole.environment)
        self._monkeypatch = monkeypatch
        self._capture = capture

    def __call__(self, *argv, env=None):
        self._capture.readouterr()
        with self._monkeypatch.context() as patch:
            patch.chdir(self.directory.parent)
            for name, text in (self.environment | (env or {})).items():
                if os.environ.get(name) != text:
                    patch.setenv(name, text)
            code = run(list(map(str, argv)))
        return Result(code, *self._capture.readouterr())

    def setting(self, path, *argv, env=None):
        """The value that wins at a dotted path."""
        return self.explained(path, "--reveal", *argv, env=env)["value"]

    def explained(self, path, *argv, env=None):
        return self("config", "explain", path, "-o", "json", *argv, env=env).json()

    def refusal(self, *argv, env=None):
        """What a command that must be refused says. Default: config validate."""
        result = self(*(argv or ("config", "validate")), env=env)
        assert (result.code, result.out) == (2, ""), result
        return result.err

    def selected(self, expression, *argv, env=None):
        result = self("node", "select", "-n", expression, *argv, env=env)
        assert result.code == 0, result.err
        return result.out.strip()

    def node(self, name):
        (row,) = self("node", "list", name, "-o", "json").json()
        return row


def typed(kind, body, name="test"):
    """A document from YAML text, for tests in which the spelling matters. The body is line 4."""
    return f"apiVersion: clusterctl/v1alpha1\nkind: {kind}\nmetadata: {{name: {name}}}\n{body}\n"
