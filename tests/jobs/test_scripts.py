"""What is sent to the schedulers that take a script."""

import os
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.jobs import units
from clusterctl.jobs.script import quoted
from tests.lab.programs import require

EVERYTHING = {
    "name": "burn",
    "cpu": 4,
    "mem": "16G",
    "time": "4:00:00",
    "queue": "short.q",
    "priority": -5,
    "stdout": "hpc.%N.%J.out",
    "stderr": "",
    "resources": [{"name": "scratch", "value": "20G"}, {"name": "ngpus", "value": 1}],
    "rawArgs": ["-A", "two words"],
    "sgeArgs": ["-l arch=lx-amd64"],
    "slurmArgs": ["--exclusive", "--comment=a #b"],
    "pbsArgs": ["-r", "n"],
}


def directives(project, scheduler, *flags):
    lines = project.script(scheduler, *flags, "--", "true").splitlines()[1:]
    return [line.split(" ", 1)[1] for line in lines if line.startswith("#")]


@pytest.mark.parametrize(
    ("scheduler", "expected"),
    [
        (
            "sge",
            '-A "two words"|-l arch=lx-amd64|-N burn|-S /bin/bash|-cwd|-V|-q short.q|-pe smp 4'
            "|-p -5|-l scratch=20G|-l ngpus=1|-l mem_free=16G|-l h_rt=4:00:00|-l hostname=n1"
            "|-o hpc.burn.$JOB_ID.out|-j y",
        ),
        (
            "slurm",
            '-A "two words"|--exclusive|"--comment=a #b"|--job-name=burn|--cpus-per-task=4'
            "|--mem=16G|--time=4:00:00|--partition=short.q|--nice=5|--gres=scratch:20G,ngpus:1"
            "|--nodelist=n1|--nodes=1|--output=hpc.burn.%j.out|--open-mode=append",
        ),
        (
            "pbs",
            '-A "two words"|-r n|-N burn|-S /bin/bash|-V|-q short.q|-p -5'
            "|-l select=1:ncpus=4:mem=16gb:host=n1:ngpus=1|-l scratch=20G|-l walltime=4:00:00"
            "|-j oe|-o /dev/null",
        ),
    ],
)
def test_each_setting_becomes_its_option(project, scheduler, expected):
    project.write(defaults=EVERYTHING)
    assert directives(project, scheduler, "-n", "n1") == expected.split("|")


def test_grid_engines_names_and_switches_are_configurable(project):
    sge = {"parallelEnvironment": "mpi", "memoryResource": "h_vmem", "timeResource": "s_rt"}
    project.write(
        defaults={"useCwd": False, "inheritEnv": False, "shell": "/bin/sh", "stdout": "o"},
        schedulers={"sge": sge | {"mergeOutput": False}},
    )
    assert directives(project, "sge", "--cpu", "2", "--mem", "512m", "--time", "90m")[1:] == [
        *("-S /bin/sh", "-pe mpi 2", "-l h_vmem=512M", "-l s_rt=1:30:00"),
        *("-o o", "-j n", "-e true.$JOB_ID.err"),
    ]
    assert "--export=NONE" in directives(project, "slurm")
    project.write(schedulers={"sge": {"mergeOutput": True}})
    assert directives(project, "sge")[-1] == "-j y"


def run_script(project, *argv, **environment):
    """As Grid Engine would."""
    script = project.script("sge", "--reveal", *argv)
    environment = {"PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"], **environment}
    return subprocess.run(["bash", "-c", script], env=environment, capture_output=True, text=True)


def test_variables_are_removed_then_set_then_extended(project):
    project.write(
        defaults={
            "envVars": {"A": "new", "B": "b", "http_proxy": "ours"},
            "envPrepend": {"B": "first", "EMPTY": "only", "PATH": "$HOME/bin"},
            "envAppend": {"B": "last", "OTHER": "only"},
        },
        schedulers={"sge": {"unsetVars": ["https_proxy", "http_proxy"], "expandMakeflags": True}},
    )
    before = {"A": "old", "https_proxy": "x", "NSLOTS": "4", "MAKEFLAGS": "-j$NSLOTS -l${NSLOTS}"}
    lines = run_script(project, "--", "env", **before).stdout.splitlines()
    found = dict(line.split("=", 1) for line in lines)
    assert (
        found.items()
        >= {
            "A": "new",
            "B": "first:b:last",
            "EMPTY": "only",
            "OTHER": "only",
            "PATH": f"{os.environ['HOME']}/bin:/usr/bin:/bin",
            "http_proxy": "ours",
            "MAKEFLAGS": "-j4 -l4",
        }.items()
    )
    assert "https_proxy" not in found


def test_real_modules_are_purged_and_loaded_and_a_missing_one_stops_the_job(project, monkeypatch):
    require("modulecmd")
    (modules := project.directory / "my modules").mkdir()
    for name in ("old", "new"):
        (modules / name).write_text(f"#%Module\nsetenv {name.upper()} 1\nputs stderr loud\n")
    init = project.directory / "init.sh"
    init.write_text(
        f". /etc/profile.d/modules.sh; module use '{modules}'; module load old 2>/dev/null"
    )
    monkeypatch.setenv("OLD", "at submission")

    def outcome(*flags, **sge):
        defaults = {"modulesPath": [str(modules)], "modules": ["new"], "envVars": {"WAS": "$OLD"}}
        project.write(defaults=defaults, schedulers={"sge": sge})
        return run_script(project, *flags, "--", "sh", "-c", 'echo "$OLD,$NEW,$WAS"')

    assert outcome(moduleInitScript=str(init)).stdout == "1,1,at submission\n"
    purged = outcome(moduleInitScript=str(init), purgeModules=True, silentModules=True)
    assert (purged.stdout, purged.stderr) == (",1,at submission\n", "")
    failed = outcome("--module", "absent")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "loud" in failed.stderr
    assert "cannot load absent" in failed.stderr


def test_the_directory_is_entered_or_the_job_fails(project, home):
    (project.directory / "-a b").mkdir()
    (home / "work").mkdir()
    assert run_script(project, "--workdir=-a b", "--", "pwd").stdout.endswith("project/-a b\n")
    assert run_script(project, "--workdir=~/work", "--", "pwd").stdout == f"{home}/work\n"
    missing = run_script(project, "--workdir=absent", "--", "pwd")
    assert (missing.returncode, missing.stdout) == (1, "")
    project.write(defaults={"useCwd": False})
    assert run_script(project, "--", "pwd").stdout == f"{home}\n"


def test_the_jobs_own_variables_do_not_move_its_directory(project, home):
    project.write(defaults={"useCwd": False})
    argv = ("-e", "HOME=/", "-e", "PWD=mine", "--", "sh", "-c", "pwd -P")
    assert run_script(project, *argv).stdout == f"{home}\n"


def test_a_dry_run_shows_where_a_variable_leads(project, monkeypatch):
    project.write(defaults={"workdir": "${BASE}/x", "modulesPath": ["~/my modules"]})
    monkeypatch.setenv("BASE", "/scratch")
    script = project.script("slurm", "--", "true")
    assert "cd '${BASE}/x' " in script
    assert """module use "$HOME"/'my modules' """ in script
    monkeypatch.setenv("BASE", "build")
    assert f"cd '{project.directory}/./${{BASE}}/x' " in project.script("slurm", "--", "true")


@pytest.mark.parametrize("slots", ["$NSLOTS", "${NSLOTS}", "$$NSLOTS"])
def test_makeflags_may_name_the_slots_that_only_the_job_knows(project, slots):
    project.write(
        defaults={"envVars": {"MAKEFLAGS": f"-j{slots}"}},
        schedulers={"sge": {"expandMakeflags": True}},
    )
    assert run_script(project, "--", "printenv", "MAKEFLAGS", NSLOTS="4").stdout == "-j4\n"


@given(st.lists(st.text("\n\r#$'\"\\ `aSBATCH;*~é\x01"), min_size=1, max_size=8))
def test_a_quoted_word_arrives_whole_and_starts_no_line_with_a_directive(words):
    line = f"printf '%s\\0' {' '.join(map(quoted, words))}"
    assert all(rest.startswith("''") for rest in line.split("\n")[1:])
    assert "\r\n" not in line
    printed = subprocess.run(["sh"], input=line.encode(), capture_output=True).stdout
    assert printed.decode().split("\0")[:-1] == words


@pytest.mark.parametrize(
    ("convert", "text", "expected"),
    [
        (units.size, "4g", "4G"),
        (units.size, "2 GiB", "2G"),
        (units.size, "1.5G", "1536M"),
        (units.size, "0.1G", "103M"),
        (units.size, "1000b", "1000"),
        (units.clock, "2-01:00:00", "49:00:00"),
        (units.clock, "1h30m5s", "1:30:05"),
        (units.clock, "1ms", "0:00:01"),
        (units.cpu_quantity, 0.1, "100m"),
        (units.cpu_quantity, "8", "8"),
    ],
)
def test_units(convert, text, expected):
    assert convert(text) == expected


@given(st.integers(1, 10**8))
def test_a_time_keeps_its_length(seconds):
    assert units.seconds(units.clock(f"{seconds}s")) == seconds
