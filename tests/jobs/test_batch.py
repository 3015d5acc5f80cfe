"""Real jobs, through every scheduler that takes a script. Only PBS is a stand-in."""

import json
import os
import signal
import subprocess
import sys

import pytest

from clusterctl.jobs.job import Progress, State
from clusterctl.jobs.schedulers import pbs
from tests.harness import PROGRAM, finish
from tests.lab.gridengine import running_gridengine
from tests.lab.pbs import install_pbs
from tests.lab.programs import wait_until
from tests.lab.sshd import running_sshd

SLURM, SGE = pytest.mark.xdist_group("slurm"), pytest.mark.xdist_group("gridengine")
AWKWARD = [
    *("a b", "", "'\"", "$HOME `id` $(id)", "\\", "*", "é\udcff", "x" * 5000),
    "1\r\n#$ -N other\n#SBATCH --hold\n#PBS -h\n",
]
WAITING = ("--", "sh", "-c", "echo $$; exec sleep 600")


def on(*names):
    marks = {"slurm": SLURM, "role": SLURM, "sge": SGE}
    cases = [pytest.param(name, marks=marks.get(name, ())) for name in names]
    return pytest.mark.parametrize("through", cases, indirect=True)


everywhere = on("local", "slurm", "role", "sge", "pbs")


@pytest.fixture(scope="session")
def gridengine(_sealed_environment):
    with running_gridengine() as running:
        yield running


@pytest.fixture
def through(request, clusterctl, tmp_path):
    """Makes the scheduler that of `clusterctl`. Yields the directory in which its jobs start."""
    name, start = request.param, tmp_path
    server = {"slurm": "slurm", "role": "slurm", "sge": "gridengine"}.get(name)
    lab = server and request.getfixturevalue(server)
    if name == "role":
        lab.site(clusterctl, jobs={"role": "login"})
        start = lab.directory / "login/home"
    elif name == "slurm":
        # A login's own defaults must not hide a job.
        clusterctl.environment |= {"SLURM_CONF": str(lab.config), "SQUEUE_PARTITION": "hidden"}
    else:
        clusterctl.site(jobs={"defaults": {"scheduler": name}})
    if name in ("sge", "pbs"):
        clusterctl.environment |= lab.environment() if lab else install_pbs(tmp_path / "pbs")
    yield start
    if lab:
        lab.end_jobs()


def leftovers(directory, home):
    files = [*directory.glob("*.out"), *directory.glob("*.err"), *directory.glob(".*.exit")]
    return files + list(home.glob(".local/state/clusterctl/local-jobs/*"))


def is_alive(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state[:1] not in (b"", b"Z")


def state_of(clusterctl, job_id):
    return clusterctl("job", "status", job_id, "-o", "json").json()


@everywhere
def test_run_passes_everything_unchanged_and_exits_with_the_jobs_code(clusterctl, through, home):
    (workdir := through / "it's a\n#$ directory").mkdir()
    before = leftovers(through, home)
    program = (
        "import json, os, sys;"
        "print(json.dumps([sys.argv[1:], os.environ['A'], os.getcwd(), sys.stdin.read()]));"
        "print('to \\x1b[2J stderr', file=sys.stderr); sys.exit(99)"
    )
    flags = ("-q", "-e", f"A={''.join(AWKWARD)}", "--workdir", workdir, "--cpu", 2, "--time", "5m")
    result = clusterctl("job", "run", *flags, "--", sys.executable, "-c", program, *AWKWARD)
    assert (result.code, result.err) == (99, "to \\x1b[2J stderr\n")
    assert result.json() == [AWKWARD, "".join(AWKWARD), str(workdir), ""]
    assert leftovers(through, home) == before


@everywhere
def test_output_comes_while_the_job_runs_and_ctrl_c_cancels_it(clusterctl, through):
    process = clusterctl.start("job", "run", *WAITING)
    pid = int(process.stdout.readline())
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert result.code == 130
    assert result.err.endswith(": cancelled\n")
    wait_until(lambda: not is_alive(pid), "the job's process to end")


@everywhere
def test_submit_status_logs_and_cancel(clusterctl, through):
    waiting = clusterctl("job", "submit", *WAITING).out.strip()
    short = clusterctl("job", "submit", "--", "sh", "-c", "echo no >&2; exit 7").out.strip()
    pid = int(wait_until(lambda: clusterctl("job", "logs", waiting).out, "output"))
    wait_until(lambda: state_of(clusterctl, short)["exitCode"] == 7, "the short job")
    assert clusterctl("job", "logs", short, "-o", "json").json()["stderr"] == "no\n"
    assert (through / f"sh.{short}.err").read_text() == "no\n"

    assert clusterctl("job", "cancel", waiting, "--dry-run").code == 0
    assert state_of(clusterctl, waiting)["state"] == "running"
    cancelled = clusterctl("job", "cancel", waiting, short, "-o", "json").json()
    assert [row["state"] for row in cancelled] == ["cancelled", "failed"]
    wait_until(lambda: state_of(clusterctl, waiting)["state"] == "cancelled", "its end")
    assert not is_alive(pid)


@on("local", "role", "sge")
def test_a_named_file_is_kept_and_only_this_jobs_part_is_shown(clusterctl, through):
    flags = ("--set", "jobs.defaults.stdout=my logs/%N.log", "-o", "json")
    for word in ("first", "second"):
        result = clusterctl("job", "run", *flags, "--", "sh", "-c", f"echo {word} >&2").json()
        assert (result["status"], result["stdout"]) == ("ok", f"{word}\n")
    assert (through / "my logs/sh.log").read_text() == "first\nsecond\n"


@on("slurm", "sge", "pbs")
def test_what_the_scheduler_refuses_is_an_error(clusterctl, through):
    refused = clusterctl("job", "run", "--queue", "nowhere", "--", "true")
    assert (refused.code, refused.out) == (1, "")
    assert "invalid partition" in refused.err or "unknown queue" in refused.err.lower()
    assert (
        "has no node absent" in clusterctl("job", "run", "-n", "absent", "--force", "--", "id").err
    )
    assert "is not the id of" in clusterctl("job", "cancel", "all").err
    for verb in ("status", "cancel"):
        assert clusterctl("job", verb, "999999").code == 1


@on("local", "sge")
def test_the_time_limit_ends_a_job(clusterctl, through):
    result = clusterctl("job", "run", "--time", "1s", "-o", "json", *WAITING)
    assert (result.code, result.json()["status"]) == (1, "timeout")


@on("local", "slurm")
def test_a_signal_and_a_missing_program_give_the_shells_codes(clusterctl, through):
    assert clusterctl("job", "run", "--", "sh", "-c", "kill -9 $$").code == 137
    missing = clusterctl("job", "run", "--", "no-such-program")
    assert (missing.code, "no-such-program" in missing.err) == (127, True)


@on("local")
def test_a_local_job_inherits_on_request_and_leaves_no_process(clusterctl, through):
    argv = ("--", "sh", "-c", 'sleep 600 & echo "$! ${MINE-none}"')
    pid, mine = clusterctl("job", "run", *argv, env={"MINE": "1"}).out.split()
    assert (mine, is_alive(pid)) == ("1", False)
    flag = "--set=jobs.defaults.inheritEnv=false"
    assert clusterctl("job", "run", flag, *argv, env={"MINE": "1"}).out.split()[1] == "none"


@on("local", "role")
def test_long_output_arrives_whole(clusterctl, through):
    result = clusterctl("job", "run", "--", "sh", "-c", "yes éé | head -n 2000000")
    assert (result.code, result.out == "éé\n" * 2_000_000) == (0, True)


@on("role")
def test_one_job_on_each_node_by_the_inventorys_names(clusterctl, slurm, through):
    slurm.site(
        clusterctl,
        nodes=[{"nodes": "node[001-016]"}],
        jobs={"role": "login"},
        safety={"protectedHosts": ["node016"]},
    )
    script = 'printf "$SLURMD_NODENAME"; [ $SLURMD_NODENAME != node02 ]'
    result = clusterctl("job", "run", "-n", "node[1-3]", "--", "sh", "-c", script)
    assert result.code == 1
    assert sorted(result.out.splitlines()[:3]) == [f"node00{n}: node0{n}" for n in (1, 2, 3)]
    assert clusterctl("node", "select", "@last:failed").out == "node002\n"
    assert "protected" in clusterctl("job", "submit", "-n", "node16", "--", "true").err
    assert not slurm.run("squeue", "-ah")


@on("slurm")
def test_slurm_gets_the_settings_and_a_hopeless_job_is_withdrawn(clusterctl, slurm, through):
    flags = ["--cpu", "3", "--mem", "1m", "--time", "20m", "--queue", "debug"]
    flags += ["--set", "jobs.defaults.slurmArgs=[--hold, '--comment=a #b']"]
    job_id = clusterctl(
        "job", "submit", *flags, "--", "true", env={"SBATCH_PARTITION": "batch"}
    ).out
    shown = slurm.run("squeue", "-h", "-j", job_id.strip(), "-o", "%c|%m|%l|%P|%k|%j")
    assert shown == "3|1M|20:00|debug|a #b|true\n"
    assert state_of(clusterctl, job_id.strip())["reason"] == "JobHeldUser"
    assert "has not started" in clusterctl("job", "logs", job_id.strip()).err
    slurm.end_jobs()
    hopeless = clusterctl("job", "run", "--queue", "debug", "--time", "2h", "--", "true")
    assert (hopeless.code, "withdrawn: Partition" in hopeless.err) == (1, True)
    assert not slurm.run("squeue", "-ah")


@on("slurm")
def test_a_job_for_a_node_that_is_out_of_service_waits(clusterctl, slurm, through):
    slurm.update("node01", "down")
    slurm.update("node02", "drain")
    ids = clusterctl("job", "submit", "-n", "node[01-02]", "-o", "json", "--", "true").by_node("id")
    assert [state_of(clusterctl, each)["state"] for each in ids.values()] == ["pending"] * 2


@on("slurm")
def test_ctrl_c_cancels_a_job_whose_id_is_still_on_its_way(clusterctl, slurm, through):
    (slow := through / "bin/sbatch").parent.mkdir()
    wait = f"touch {through}/sent; until [ -e {through}/go ]; do sleep 0.05; done"
    slow.write_text(f'#!/bin/sh\nid=$(/usr/bin/sbatch --hold "$@"); {wait}; echo $id\n')
    slow.chmod(0o755)
    path = f"{slow.parent}:{os.environ['PATH']}"
    process = clusterctl.start("job", "run", "--", "true", env={"PATH": path})
    wait_until((through / "sent").exists, "sbatch")
    process.send_signal(signal.SIGINT)
    (through / "go").touch()
    assert finish(process).code == 130
    assert not slurm.run("squeue", "-ah")


@on("slurm")
def test_a_job_that_slurm_has_forgotten_is_found_in_its_accounts(clusterctl, slurm, through):
    job_id = slurm.submit(script="exit 5")
    wait_until(lambda: "FAILED" in slurm.run("sacct", "-X", "-j", job_id), "the accounts")
    (forgetful := through / "bin/squeue").parent.mkdir()
    forgetful.write_text("#!/bin/sh\necho 'slurm_load_jobs error: Invalid job id' >&2; exit 1\n")
    forgetful.chmod(0o755)
    clusterctl.environment["PATH"] = f"{forgetful.parent}:{os.environ['PATH']}"
    assert state_of(clusterctl, job_id)["exitCode"] == 5


@on("slurm")
def test_a_job_that_went_to_a_named_cluster_is_cancelled_there(clusterctl, slurm, through):
    """The same id on the default cluster would be somebody else's job."""
    (spies := through / "bin").mkdir()
    for client in ("squeue", "scancel"):
        spy = f'#!/bin/sh\necho {client} $1 >>{through}/asked; exec /usr/bin/{client} "$@"\n'
        (spies / client).write_text(spy)
        (spies / client).chmod(0o755)
    clusterctl.environment["PATH"] = f"{spies}:{os.environ['PATH']}"
    flag = "--set=jobs.defaults.slurmArgs=[--clusters=lab, --hold]"
    job_id = clusterctl("job", "submit", flag, "--", "true").out.strip()
    assert state_of(clusterctl, job_id)["state"] == "pending"
    assert clusterctl("job", "cancel", job_id).code == 0
    asked = set((through / "asked").read_text().splitlines())
    assert asked == {"squeue --clusters=lab", "scancel --clusters=lab"}
    assert not slurm.run("squeue", "-ah")


@on("role")
def test_a_variable_reaches_the_job_and_nothing_that_is_kept(clusterctl, through, home):
    token, jobs = "s3cret-t0ken", through / "jobs.yaml"
    jobs.write_text("defaults: {envVars: {A: $TOKEN}}\ntypes: {bad: {queue: '${TOKEN}'}}")
    flags = ("-v", "--jobs-file", jobs, "-n", "node01", "-e", "TOKEN", "-e", f"B={token}")
    count = ("--", "sh", "-c", 'echo "$A$B$TOKEN" | wc -c')
    ran = clusterctl("job", "run", "--keep", *flags, *count, env={"TOKEN": token})
    refused = clusterctl("job", "run", "--type=bad", *flags, *count, env={"TOKEN": token})
    assert (ran.code, refused.code) == (0, 1)
    assert f"node01: {3 * len(token) + 1}\n" in ran.out
    assert "invalid partition specified: ${TOKEN}" in refused.out
    assert token not in ran.out + ran.err + refused.out + refused.err
    kept = [path for path in home.rglob("*") if path.is_file()]
    assert any("jobs" in path.parts for path in kept)
    assert [path for path in kept if token.encode() in path.read_bytes()] == []


@on("sge")
def test_grid_engine_gets_the_settings_and_a_job_in_error_is_withdrawn(
    clusterctl, gridengine, through
):
    flags = ["--cpu", "3", "--mem", "1m", "--queue", "batch.q", "-n", "node01", "-o", "json"]
    flags += ["--set", "jobs.defaults.resources=[{name: scratch, value: 20G}]"]
    result = clusterctl("job", "run", *flags, "--", "printenv", "NSLOTS", "MINE", env={"MINE": "1"})
    assert result.by_node("stdout") == {"node01": "3\n1\n"}
    broken = clusterctl("job", "run", "--set", "jobs.defaults.shell=/bin/absent", "--", "true")
    assert (broken.code, "/bin/absent" in broken.err) == (1, True)
    assert not gridengine.jobs()


@on("sge")
def test_run_ends_when_its_queued_job_is_cancelled_elsewhere(clusterctl, through):
    process = clusterctl.start("job", "run", "--set=jobs.defaults.sgeArgs=[-h]", "--", "true")
    job_id = process.stderr.readline().decode().split()[-1]
    assert clusterctl("job", "cancel", job_id).code == 0
    result = finish(process)
    assert (result.code, result.err.endswith(": cancelled\n")) == (1, True)


@on("slurm")
def test_run_outlasts_a_controller_that_does_not_answer(clusterctl, through):
    (flaky := through / "bin/squeue").parent.mkdir()
    flaky.write_text(f"#!/bin/sh\nrm {flaky}; echo 'Unable to contact slurm' >&2; exit 1\n")
    flaky.chmod(0o755)
    path = f"{flaky.parent}:{os.environ['PATH']}"
    result = clusterctl("job", "run", "--", "echo", "ok", env={"PATH": path})
    assert (result.code, result.out, "Still trying" in result.err) == (0, "ok\n", True)


@on("local")
def test_output_that_cannot_be_printed_is_kept(clusterctl, through, home):
    with open("/dev/full", "w") as full:
        argv = [*PROGRAM, "job", "run", "--", "echo", "precious"]
        assert subprocess.run(argv, env=clusterctl.environment, stdout=full).returncode
    (kept,) = home.glob(".local/state/clusterctl/local-jobs/*.out")
    assert kept.read_text() == "precious\n"


@on("local")
def test_a_record_of_a_newer_format_is_not_misread(clusterctl, through, home):
    job_id = clusterctl("job", "submit", "--", "true").out.strip()
    (record,) = home.glob(".local/state/clusterctl/jobs/*/*")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"version": 99}))
    assert "newer clusterctl" in clusterctl("job", "status", job_id).err


def test_auto_never_falls_back_to_the_workstation_from_a_role(clusterctl, tmp_path):
    (empty := tmp_path / "bin").mkdir()
    for name in ("sh", "bash", "cat", "sleep", "setsid"):
        (empty / name).symlink_to(f"/usr/bin/{name}")
    with running_sshd(tmp_path / "sshd", environment=f"PATH={empty}") as sshd:
        roles = {"login": {"host": "127.70.0.1"}}
        clusterctl.site(ssh=sshd.settings(), hosts=roles, jobs={"role": "login"})
        result = clusterctl("job", "run", "--", "touch", tmp_path / "ran")
    assert (result.code, "neither sbatch nor qsub" in result.err) == (2, True)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        (
            "job_state = Q\n    comment = Not Run\n\tning",
            Progress(State.PENDING, None, "Not Running"),
        ),
        (
            "job_state = Q\n    comment = Can Never Run",
            Progress(State.STUCK, None, "Can Never Run"),
        ),
        ("job_state = E\n    exec_host = n1/0*2", Progress(State.RUNNING, node="n1")),
        ("job_state = F\n    Exit_status = 0", Progress(State.COMPLETED, 0)),
        ("job_state = F\n    Exit_status = 271", Progress(State.FAILED, 143)),
        ("job_state = F\n    Exit_status = -29", Progress(State.TIMEOUT)),
        ("job_state = F", Progress(State.CANCELLED)),
    ],
)
def test_pbs_states(fields, expected):
    assert pbs._jobs(f"Job Id: 7.server\n    Job_Name = a\n    {fields}\n\n") == {"7": expected}
