"""Where clusterctl-jobs.yaml is found, and what it may say."""

import subprocess
import sys

import pytest

NAME = "clusterctl-jobs.yaml"


def found(project, *flags):
    settings = project.explain(*flags, "--", "true")
    return [settings.get(key) for key in ("cpu", "mem", "queue")]


def test_the_variable_or_the_git_root_and_then_the_working_directory(project, monkeypatch):
    root = project.directory
    (root / ".git").write_text("gitdir: elsewhere")
    (here := root / "a/b").mkdir(parents=True)
    project.write(defaults={"cpu": 1, "mem": "1G", "queue": "root"})
    (root / "a" / NAME).write_text("defaults: {queue: between}")
    (here / NAME).write_text("defaults: {cpu: 2}")
    (root / "parent.yaml").write_text("defaults: {cpu: 3, mem: 3G}")
    assert found(project) == [1, "1G", "root"]
    monkeypatch.chdir(here)
    assert found(project) == [2, "1G", "root"]
    monkeypatch.setenv("CLUSTERCTL_JOBS", str(root / "parent.yaml"))
    assert found(project) == [2, "3G", None]
    assert found(project, "--jobs-file", root / "a" / NAME) == [None, None, "between"]
    monkeypatch.setenv("CLUSTERCTL_JOBS", str(root / "missing.yaml"))
    assert found(project) == [2, "1G", "root"]
    assert "missing.yaml is not a file" in project("job", "explain", "--", "true").err


def test_it_lies_between_the_documents_and_the_profile(project):
    project.site(
        jobs={"defaults": {"cpu": 1, "mem": "1G", "queue": "site"}},
        profiles={"big": {"jobs.defaults": {"cpu": 8, "mem": "8G"}}},
    )
    project.write(
        defaults={"cpu": 2, "mem": "2G"},
        profiles={"big": {"defaults": {"mem": "9G"}}, "own": {"defaults.queue": "own"}},
    )
    assert found(project) == [2, "2G", "site"]
    assert found(project, "--profile", "big") == [8, "9G", "site"]
    assert found(project, "--profile", "big", "--set", "jobs.defaults.cpu=5")[0] == 5
    assert "--partition=own" in project.script("slurm", "--profile", "own", "--", "true")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("defaults: {cpus: 2}", ':1:12: defaults.cpus: unknown field; did you mean "cpu"?'),
        ("defaults: {mem: 4}", "defaults.mem: must be a size with a unit"),
        ("schedulers: {kubernetes: {namesapce: a}}", 'did you mean "namespace"?'),
        ("safety: {protectedHosts: []}", "safety: unknown field"),
        ("profiles: {p: {ssh.binary: x}}", "profiles.p.ssh: unknown field"),
        ("profiles: {p: {profiles: {}}}", "profiles.p.profiles: unknown field"),
        ("profiles: {p: {defaults: {queue: '${NOT_SET}'}}}", "NOT_SET is not set"),
        ("role: nowhere", 'there is no role "nowhere"'),
        ("[a]", "must be a mapping"),
    ],
)
def test_mistakes_stop_the_job_commands_and_no_others(project, text, message):
    project.write(text)
    refusal = project.refusal("job", "explain", "--", "true")
    assert f"{project.directory / NAME}:" in refusal
    assert message in refusal
    assert project("node", "select", "a1").code == 0


def test_it_can_lie_beside_the_sites_documents(project):
    project.write(defaults={"cpu": 2})
    assert found(project, "--config", project.directory)[0] == 2


def test_a_file_that_others_can_write_is_refused(project):
    project.write(defaults={"cpu": 2})
    (project.directory / NAME).chmod(0o666)
    assert "others can write to it" in project.refusal("job", "explain", "--", "true")


def test_a_changed_variable_is_checked_again(project, monkeypatch):
    project.write(defaults={"mem": "${SIZE}"})
    monkeypatch.setenv("SIZE", "2G")
    assert found(project, "--reveal")[1] == "2G"
    monkeypatch.setenv("SIZE", "lots")
    assert "must be a size" in project.refusal("job", "explain", "--", "true")


def test_no_other_command_loads_anything_for_jobs(project):
    project.site(jobs={"defaults": {"cpu": 2}})
    project.write(defaults={"cpu": 4})

    def imported(*argv):
        program = [sys.executable, "-X", "importtime", "-m", "clusterctl", *argv]
        lines = subprocess.run(program, capture_output=True, text=True, check=True).stderr
        return {line.rpartition(" ")[2] for line in lines.splitlines()}

    others = imported("exec", "--dry-run", "-n", "a1", "--", "true")
    assert "clusterctl.config.model.settings" in others
    assert not {name for name in others if name.endswith((".jobs", ".project"))}
    project.script("slurm", "--", "true")
    submitting = imported("job", "submit", "--dry-run", "--scheduler=slurm", "--", "true")
    assert "clusterctl.jobs" in submitting
    assert not submitting & {"jsonschema", "ruamel.yaml", "paramiko"}
