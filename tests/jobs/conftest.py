import json

import pytest
from ruamel.yaml import YAML

from clusterctl.cli.main import run
from clusterctl.output.yaml_text import yaml_text
from tests.harness import Result, document


class Project:
    """Runs clusterctl in this process, in a directory that may hold a clusterctl-jobs.yaml."""

    def __init__(self, directory, site, capsys):
        self.directory = directory
        self._site = site
        self._capsys = capsys

    def write(self, text="", **settings):
        (self.directory / "clusterctl-jobs.yaml").write_text(text or yaml_text(settings))

    def site(self, **spec):
        (self._site / "site.yaml").write_text(document("Site", spec=spec))

    def __call__(self, *argv):
        code = run(list(map(str, argv)))
        return Result(code, *self._capsys.readouterr())

    def explain(self, *argv):
        return self("job", "explain", "-o", "json", *argv).json()

    def script(self, scheduler, *argv):
        result = self("job", "submit", "--dry-run", "--scheduler", scheduler, *argv)
        assert result.code == 0, result.err
        return result.out

    def manifest(self, *argv, command=("true",)):
        text = self.script("kubernetes", "--image", "alpine", *argv, "--", *command)
        return json.loads(json.dumps(YAML(typ="safe").load(text)))

    def refusal(self, *argv):
        result = self(*argv)
        assert (result.code, result.out) == (2, ""), result
        return result.err


@pytest.fixture
def project(clusterctl, tmp_path, monkeypatch, capsys):
    (directory := tmp_path / "project").mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("CLUSTERCTL_CONFIG", str(clusterctl.directory))
    return Project(directory, clusterctl.directory, capsys)
