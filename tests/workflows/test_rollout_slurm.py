"""Rollouts against real Slurm, with real jobs."""

import os
import signal

import pytest

from tests.harness import finish
from tests.lab.programs import wait_until
from tests.lab.slurm import ADDRESSES, NODES

pytestmark = pytest.mark.xdist_group("slurm")

GO = ("--reason", "test", "-y", "-o", "json")


def until(path):
    return f"until [ -e {path} ]; do sleep 0.2; done"


def stages(clusterctl):
    rollouts = clusterctl("rollout", "status", "-o", "name").out.split()
    if not rollouts:
        return {}
    return clusterctl("rollout", "status", rollouts[0], "-o", "json").by_node("stage")


def test_sixteen_nodes_with_jobs_are_rolled_killed_and_resumed(slurm, clusterctl, tmp_path):
    log, running = tmp_path / "log", tmp_path / "running"
    log.touch()
    running.mkdir()
    busy = NODES[::2]
    jobs = []
    for node in busy:
        mark = running / ADDRESSES[node]
        script = f"touch {mark}; {until(tmp_path / 'jobs-end')}; rm {mark}"
        jobs.append(slurm.submit("--nodelist", node, script=script))
    wait_until(lambda: len(list(running.iterdir())) == len(busy), "the jobs", seconds=120)
    step = (
        f"[ ! -e {running}/$(this-host) ] || exit; this-host >>{log}; "
        f"[ $(wc -l <{log}) -le 5 ] || {until(tmp_path / 'steps-end')}"
    )
    options = ("-n", "@all", "--batch", "4", "--reboot", *slurm.restarts.options)
    process = clusterctl.start("rollout", "exec", *GO, *options, "--", "sh", "-c", step)

    wait_until(lambda: len(log.read_text().split()) == 8, "the idle nodes", seconds=180)
    wait_until(lambda: "draining" in slurm.states().values(), "a busy node to drain", seconds=180)
    process.kill()
    finish(process)
    assert sorted(log.read_text().split()) == sorted(ADDRESSES[node] for node in NODES[1::2])
    assert len(slurm.reasons()) <= 8

    (tmp_path / "steps-end").touch()
    (rollout,) = clusterctl("rollout", "status", "-o", "name").out.split()
    resumed = clusterctl.start("rollout", "resume", rollout, "-y")
    wait_until(lambda: len(slurm.restarts.addresses()) == 8, "the idle nodes", seconds=180)
    (tmp_path / "jobs-end").touch()
    assert finish(resumed, seconds=300).code == 0
    assert sorted(log.read_text().split()) == sorted(ADDRESSES.values())
    assert slurm.restarts.addresses() == sorted(ADDRESSES.values())
    assert {slurm.job_state(job) for job in jobs} == {"COMPLETED"}
    assert (set(slurm.states().values()), slurm.reasons()) == ({"idle"}, {})


def test_other_peoples_drains_are_kept_and_a_failure_stays_drained(slurm, clusterctl, tmp_path):
    slurm.update("node01", "drain", "bad DIMM")
    slurm.update("node02", "down", "no fans")
    step = f"""case $(this-host) in
        {ADDRESSES["node03"]}) scontrol update node=node03 state=drain reason=mine ;;
        {ADDRESSES["node04"]}) exit 7 ;;
        {ADDRESSES["node01"]}) touch {tmp_path}/included ;;
    esac"""
    result = clusterctl("rollout", "exec", "-n", "node[01-03]", *GO, "--", "sh", "-c", step)
    assert "Left out: node01 (idle+drain: bad DIMM)" in result.err
    assert (result.code, *result.by_node().values()) == (0, "skipped", "skipped", "ok")
    assert not (tmp_path / "included").exists()

    options = ("-n", "node[01,04-05]", "--include-drained", "--drain-ahead", "2")
    result = clusterctl("rollout", "exec", *GO, *options, "--", "sh", "-c", step)
    assert (tmp_path / "included").exists()
    assert result.by_node() == {"node01": "ok", "node04": "failed", "node05": "skipped"}
    reasons = slurm.reasons()
    assert "(failed): command: exit 7" in reasons.pop("node04")
    assert reasons == {"node01": "bad DIMM", "node02": "no fans", "node03": "mine"}


def test_a_job_that_outlasts_the_drain_timeout_keeps_its_node(slurm, clusterctl):
    job = slurm.start_job("node01")
    options = ("-n", "node[01-02]", "--drain-timeout", "1s", *slurm.restarts.options)
    result = clusterctl("rollout", "reboot", *GO, *options)
    assert (result.code, result.by_node("stage")) == (1, {"node01": "given up", "node02": "done"})
    assert slurm.restarts.addresses() == [ADDRESSES["node02"]]
    assert (slurm.job_state(job), slurm.reasons()) == ("RUNNING", {})


def test_abort_resumes_untouched_nodes_only(slurm, clusterctl, tmp_path):
    slurm.start_job("node01")
    step = f"touch {tmp_path}/started; {until(tmp_path / 'go')}"
    process = clusterctl.start("rollout", "exec", "-n", "node[01-02]", *GO, "--", "sh", "-c", step)
    wait_until((tmp_path / "started").exists, "the command", seconds=120)
    wait_until(lambda: stages(clusterctl)["node01"] == "draining", "the drain", seconds=120)
    process.send_signal(signal.SIGINT)
    assert finish(process).code == 130

    elsewhere = {"XDG_STATE_HOME": str(tmp_path / "elsewhere")}
    options = ("-n", "node[01-02]", "--include-drained")
    second = clusterctl("rollout", "exec", *GO, *options, "--", "true", env=elsewhere)
    assert set(second.by_node("stage").values()) == {"left out"}

    (rollout,) = clusterctl("rollout", "status", "-o", "name").out.split()
    aborted = clusterctl("rollout", "abort", rollout, "-y", "-o", "json")
    (tmp_path / "go").touch()
    assert aborted.by_node() == {"node01": "skipped", "node02": "unknown"}
    assert list(slurm.reasons()) == ["node02"]
    assert not list(slurm.restarts.claims.iterdir())


def test_a_job_that_starts_between_two_steps_is_waited_for(slurm, clusterctl, tmp_path):
    job = f"{until(tmp_path / 'go')}; cat /proc/sys/kernel/random/boot_id >{tmp_path}/boot"
    step = f"""scontrol update node=node01 state=resume
        sbatch -w node01 -o /dev/null --wrap 'touch {tmp_path}/started; {job}'
        {until(tmp_path / "started")}"""
    options = ("-n", "node01", "--reboot", *slurm.restarts.options)
    process = clusterctl.start("rollout", "exec", *GO, *options, "--", "sh", "-c", step)
    wait_until((tmp_path / "started").exists, "the job", seconds=120)
    wait_until(lambda: slurm.states()["node01"] == "draining", "a second drain", seconds=120)
    (tmp_path / "go").touch()
    assert finish(process).code == 0
    assert (tmp_path / "boot").read_text() == "boot-0\n"
    assert slurm.restarts.addresses() == [ADDRESSES["node01"]]


def test_a_node_whose_slurmd_does_not_come_back_has_failed(slurm, clusterctl):
    slurmd = int((slurm.directory / "spool/node01.pid").read_text())
    os.kill(slurmd, signal.SIGSTOP)
    try:
        options = ("-n", "node01", "--patience", "3s", *slurm.restarts.options)
        result = clusterctl("rollout", "reboot", *GO, *options)
    finally:
        os.kill(slurmd, signal.SIGCONT)
    assert result.by_node() == {"node01": "timeout"}
    assert slurm.reasons()["node01"].endswith("(failed): its slurmd does not answer")


def test_a_node_that_slurm_does_not_report_is_refused(slurm, clusterctl):
    slurm.site(clusterctl, nodes=[{"nodes": "node[01-17]"}])
    result = clusterctl("rollout", "exec", "-n", "node[16-17]", *GO, "--dry-run", "--", "true")
    assert result.code == 2
    assert "node17: Slurm does not report it" in result.err
