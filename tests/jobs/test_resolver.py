"""Which settings a command gets."""

import pytest

SETTINGS = """
defaults: {cpu: 1, mem: 4G, time: 1:00:00, queue: batch.q, modules: [gcc/12.2, python/3.11]}
tools:
  python: {cpu: 4, mem: 16G, modules: ["-", python/3.12]}
  fusesoc:
    cpu: 2
    modules: [fusesoc/2.0, gcc/12.2]
    options:
      --tool slang --lint: {queue: lint.q}
      --tool slang: {mem: 16G, modules: [slang/0.9]}
      --tool=verilator: {cpu: 4, modules: ["-", verilator/5.0]}
      -g: {queue: interactive.q}
types:
  gpu: {queue: gpu.q, cpu: 8, resources: [{name: gpu, value: 1}]}
"""
BASE = ["gcc/12.2", "python/3.11"]
FUSESOC = {"cpu": 2, "mem": "4G", "queue": "batch.q", "modules": [*BASE, "fusesoc/2.0"]}
SLANG = FUSESOC | {"mem": "16G", "modules": [*BASE, "fusesoc/2.0", "slang/0.9"]}


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("-- make", {"cpu": 1, "mem": "4G", "time": "1:00:00", "modules": BASE, "name": "make"}),
        ("-- /opt/bin/python x.py", {"cpu": 4, "queue": "batch.q", "modules": ["python/3.12"]}),
        ("-- env python", {"cpu": 1}),
        ("--type gpu -- python", {"cpu": 8, "mem": "4G", "queue": "gpu.q", "modules": BASE}),
        ("--type gpu -- fusesoc --tool slang", {"mem": "4G", "modules": BASE}),
        ("-- fusesoc run core", FUSESOC),
        ("-- fusesoc run --tool slang core", SLANG),
        ("-- fusesoc run --tool=slang core", SLANG),
        ("-- fusesoc run --tool verilator", {"cpu": 4, "modules": ["verilator/5.0"]}),
        ("-- fusesoc --tool slang-lint", FUSESOC),
        ("-- fusesoc --tool x slang", FUSESOC),
        ("-- fusesoc slang --tool", FUSESOC),
        ("-- fusesoc --tool slang --lint", FUSESOC | {"queue": "lint.q"}),
        ("-- fusesoc -g --tool slang", SLANG),
        ("-- fusesoc -g", {"queue": "interactive.q"}),
        ("-- fusesoc --gui -gx -g=1", FUSESOC),
        ("--mem 2g --cpu 3 -- fusesoc --tool slang", SLANG | {"mem": "2g", "cpu": 3}),
        ("--module a --module gcc/12.2 -- make", {"modules": [*BASE, "a"]}),
        ("--module - --module a -- make", {"modules": ["a"]}),
    ],
)
def test_defaults_then_type_or_tool_then_option_then_flags(project, line, expected):
    project.write(SETTINGS)
    found = project.explain(*line.split())
    assert {key: found[key] for key in expected} == expected


def test_lists_unite_across_layers_and_a_reset_reaches_all_of_them(project):
    project.site(
        jobs={
            "defaults": {
                "modules": ["a"],
                "rawArgs": ["-l", "x=1"],
                "resources": [{"name": "gpu", "value": 1}, {"name": "tmp", "value": "8G"}],
            },
            "tools": {"make": {"modules": ["b"]}},
        }
    )
    project.write(
        defaults={
            "modules": ["c", "a"],
            "rawArgs": ["-l", "y=2", "-l", "x=1"],
            "resources": [{"name": "gpu", "value": 2}],
        },
        tools={"make": {"modules": ["-", "d"]}},
    )
    found = project.explain("--", "true")
    assert found["modules"] == ["a", "c"]
    assert found["rawArgs"] == ["-l", "x=1", "-l", "y=2"]
    assert found["resources"] == [{"name": "gpu", "value": 2}, {"name": "tmp", "value": "8G"}]
    assert project.explain("--", "make")["modules"] == ["d"]


def test_explain_names_the_layer_the_entry_and_the_line(project):
    project.site(jobs={"defaults": {"queue": "site.q"}}, profiles={"big": {"jobs.defaults.cpu": 9}})
    project.write("defaults: {cpu: 2}\ntools:\n  make:\n    mem: 8G\n")
    shown = project("job", "explain", "--profile", "big", "--time", "5m", "--", "make").out
    rows = {line.split()[0]: line.split()[1:] for line in shown.splitlines()}
    file = project.directory / "clusterctl-jobs.yaml"
    assert rows["mem"] == ["8G", "project", "tools.make", f"{file}:4:10"]
    assert rows["queue"][:3] == ["site.q", "site", "defaults"]
    assert rows["cpu"][:2] == ["9", "profile"]
    assert rows["time"] == ["5m", "command", "line", "-", "--time"]


def test_variables_are_expanded_once_and_shown_only_on_request(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret$HOME")
    monkeypatch.setenv("N", "6")
    project.write(
        defaults={
            "cpu": "${N}",
            "mem": "${N}G",
            "time": "${N}h",
            "queue": "${QUEUE:-q}",
            "envVars": {"A": "$TOKEN", "B": "${TOKEN}/$$X"},
            "envPrepend": {"C": "$TOKEN"},
        },
        tools={"other": {"envVars": {"D": "$NOT_SET"}}},
    )
    found = project.explain("--reveal", "-e", "E=$TOKEN", "-e", "TOKEN", "--", "true")
    assert found["envVars"] == {
        "A": "s3cret$HOME",
        "B": "s3cret$HOME/$X",
        "E": "$TOKEN",
        "TOKEN": "s3cret$HOME",
    }
    assert (found["cpu"], found["mem"], found["envPrepend"]) == (6, "6G", {"C": "s3cret$HOME"})
    assert "s3cret" not in project("job", "explain", "-e", "TOKEN", "--", "true").out
    for scheduler, *more in (["local"], ["slurm"], ["sge"], ["pbs"], ["kubernetes", "--image=i"]):
        hidden = project.script(scheduler, *more, "-e", "TOKEN", "--", "true")
        assert "s3cret" not in hidden
        assert "${TOKEN}/" in hidden
        assert "s3cret" in project.script(scheduler, *more, "--reveal", "--", "true")
    assert "envVars.D: the variable NOT_SET is not set" in project.refusal(
        "job", "explain", "--", "other"
    )


@pytest.mark.parametrize("key", ["mode", "timeout", "priority", "scheduler", "imagePullPolicy"])
def test_a_variable_stays_hidden_under_a_key_that_is_also_a_settings_name(
    project, monkeypatch, key
):
    monkeypatch.setenv("TOKEN", "s3cret")
    table = {key: "${TOKEN}"}
    passthrough = {"kubernetes": {"metadata": {"annotations": table}}}
    project.write(defaults={"envVars": table}, schedulers={"kubernetes": passthrough})
    for flag in ("--scheduler=slurm", "--image=i"):
        result = project("job", "run", "--dry-run", flag, "--", "true")
        assert "${TOKEN}" in result.out
        assert "s3cret" not in result.out + result.err
        assert "values of TOKEN; --reveal" in result.err


def test_a_refusal_does_not_quote_a_variable(project, monkeypatch):
    monkeypatch.setenv("TOKEN", "s3cret")
    project.write(defaults={"stdout": "${TOKEN}/%J/out"})
    assert "${TOKEN}/%J/out: %J can only" in project.refusal("job", "run", "--dry-run", "--", "id")
    monkeypatch.setenv("TOKEN", "s3cret\udcff")
    project.write(defaults={"envVars": {"A": "$TOKEN"}})
    assert "s3cret" not in project.refusal("job", "run", "--dry-run", "--image=i", "--", "id")


def test_explain_shows_the_role(project):
    project.site(hosts={"login": {"host": "login.invalid"}}, jobs={"role": "login"})
    assert project.explain("--", "true")["role"] == "login"


def test_a_command_in_one_pair_of_quotes_earns_a_note(project):
    assert "sh -c" in project("job", "run", "--dry-run", "--", "make check").err
    assert "sh -c" not in project("job", "run", "--dry-run", "--", "make", "a b").err


def test_the_project_file_is_not_a_document_for_config(project):
    project.write(SETTINGS)
    argv = ("job", "explain", "--config", "clusterctl-jobs.yaml", "--", "true")
    assert "name it with --jobs-file" in project.refusal(*argv)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--type gpus", 'there is no job type "gpus"; did you mean "gpu"?'),
        ("--scheduler slrum", 'did you mean "slurm"?'),
        ("--mem 4096", "--mem must be a size with a unit"),
        ("--image i --mem 4096", "--mem must be a size with a unit"),
        ("--scheduler slurm --mem 1073741824", "--mem must be a size with a unit"),
        ("--mem 4X", "--mem must be a size"),
        ("--mem 0G", "--mem must be a size"),
        ("--time 30", "--time must be a time such as"),
        ("--time 10:00", "--time must be a time"),
        ("--time 1:99:00", "--time must be a time"),
        ("--cpu 0", "--cpu must be a number above zero"),
        ("--cpu 0.5 --scheduler slurm", "only Kubernetes"),
        ("--queue a\n#SBATCH", "--queue must be a queue name"),
        ("--name a\n", "--name must be"),
        ("--module a\nb", "--module must be one line"),
        ("-e A-B=1", '"A-B" is not a variable name'),
        ("--scheduler slurm -e UID=7", "write: -- env UID=VALUE"),
        ("-e NOT_SET", "the variable is not set here"),
        ("--scheduler sge --image alpine", "--image means nothing to the scheduler sge"),
        ("--image alpine --queue q", "--queue means nothing to the scheduler kubernetes"),
        ("--scheduler slurm --set jobs.defaults.rawArgs=[--array=1-9]", "use `job submit`"),
        ("--scheduler sge --set jobs.defaults.sgeArgs=[-t,1-9]", "use `job submit`"),
        ("--scheduler kubernetes", "needs an image"),
        ("--scheduler local -n a,b", "-n needs a --scheduler"),
        ("--scheduler slurm -n a,b --set jobs.defaults.stdout=log", "put %J in the name"),
    ],
)
def test_bad_flags_are_refused(project, line, message):
    project.write(SETTINGS)
    assert message in project.refusal("job", "run", "--dry-run", *line.split(" "), "--", "true")


@pytest.mark.parametrize(
    ("clients", "expected"),
    [
        ("sbatch qsub", "slurm"),
        ("qsub qconf", "sge"),
        ("qsub pbsnodes", "pbs"),
        ("kubectl", "local"),
    ],
)
def test_auto_goes_by_the_clients_in_the_path(project, tmp_path, monkeypatch, clients, expected):
    for name in clients.split():
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))

    def chosen(*flags):
        return project("job", "run", "--dry-run", "-o", "json", *flags, "--", "true").json()

    assert chosen()["scheduler"] == expected
    assert chosen("--image", "alpine")["scheduler"] == "kubernetes"
    monkeypatch.setenv("SGE_ROOT", "/opt/sge")
    assert chosen()["scheduler"] == ("sge" if "qsub" in clients else "local")
