"""Reinstalls against real Slurm, with real jobs."""

import os
import signal

import pytest

from tests.harness import finish
from tests.lab.programs import wait_until
from tests.lab.rack import running_rack

pytestmark = pytest.mark.xdist_group("slurm")

GO = ("-y", "-o", "json")


@pytest.fixture
def rack(slurm, hosts, clusterctl, tmp_path):
    for client in ("sinfo", "squeue", "scontrol"):
        hosts.program(client, f'SLURM_CONF={slurm.config} exec /usr/bin/{client} "$@"')
    with running_rack(tmp_path, hosts, 4, name="node{:02}") as rack:
        rack.site(clusterctl, "el9", {"slurm": {"role": "server"}}, pxesrv=rack.pxesrv())
        yield rack


def test_a_job_refuses_a_reinstall_and_one_that_starts_later_is_spared(rack, slurm, clusterctl):
    jobs = [slurm.start_job("node04")]
    refused = clusterctl("provision", "reinstall", "@all", *GO)
    assert (refused.code, rack.armed(), rack.bmcs.requests) == (2, [], [])
    assert "node04: " in refused.err

    slurm.update("node01", "drain")
    rack.on_boot = lambda m: m.name == "node01" and jobs.append(slurm.start_job("node03"))
    result = clusterctl("provision", "reinstall", "node[01-03]", *GO)
    assert "Not drained: node[02-03]" in result.err
    assert (result.code, *result.by_node().values()) == (1, "ok", "ok", "skipped")
    assert rack.armed() == sorted(rack.boots()) == ["node01", "node02"]
    assert (rack.key_of("node03"), rack.machines["node03"].boot_target) == (rack.old_key, None)
    assert {slurm.job_state(job) for job in jobs} == {"RUNNING"}


def test_a_rollout_waits_for_jobs_and_for_the_new_slurmd(rack, slurm, clusterctl, tmp_path):
    job = slurm.start_job("node01", script=f"until [ -e {tmp_path}/end ]; do sleep 0.2; done")
    slurmd = int((slurm.directory / "spool/node02.pid").read_text())
    at_reset = {}

    def boot(machine):
        at_reset[machine.name] = slurm.states()[machine.name]
        rack.installs(machine)

    rack.on_boot = boot
    os.kill(slurmd, signal.SIGSTOP)
    try:
        command = clusterctl.start("rollout", "reinstall", "node[01-02]", "--reason", "el9", *GO)
        wait_until(lambda: rack.key_of("node02") == rack.hosts.sshd.host_key, "node02", 120)
        wait_until(lambda: slurm.states()["node02"] == "idle*", "node02 to be resumed", 120)
        assert (rack.armed(), slurm.states()["node01"]) == ([], "draining")
    finally:
        os.kill(slurmd, signal.SIGCONT)
    assert rack.key_of("node01") == rack.old_key
    (tmp_path / "end").touch()
    assert finish(command, seconds=300).by_node("stage") == {"node01": "done", "node02": "done"}
    assert {node: state.rstrip("*") for node, state in at_reset.items()} == dict.fromkeys(
        ("node01", "node02"), "drained"
    )
    assert (slurm.job_state(job), slurm.reasons()) == ("COMPLETED", {})


def test_a_node_that_comes_back_as_it_was_stays_drained_until_it_is_new(rack, slurm, clusterctl):
    rack.on_boot = lambda machine: rack.runs(machine.name, "old disk")
    options = ("--reason", "el9", "--set", "bmc.powerTimeout=3s")
    result = clusterctl("rollout", "reinstall", "node01", *options, *GO)
    assert "its old system answers" in result.by_node("error")["node01"]
    assert (rack.armed(), slurm.states()["node01"]) == ([], "drained")

    rack.on_boot = rack.installs
    (rollout,) = clusterctl("rollout", "status", "-o", "name").out.split()
    assert clusterctl("rollout", "resume", rollout, *GO).by_node() == {"node01": "ok"}
    assert (rack.boots(), slurm.reasons()) == ({"node01": ["Pxe", "Pxe"]}, {})
