import pytest

from tests.lab.programs import wait_until

pytestmark = pytest.mark.simulated_slurm


def test_a_busy_node_can_be_switched_off_once_it_has_drained(demo):
    assert demo("slurm", "node", "nodeset", "defect").out == "exe[0011,0013]\n"
    off = ("bmc", "power", "off", "-n", "exe16", "-y")
    assert "exe0016: Slurm reports allocated, with 1 job" in demo(*off).err
    assert demo("slurm", "node", "drain", "new fan", "-n", "exe16", "-y").code == 0
    wait_until(lambda: demo(*off).code == 0, "the job to end")
    past = demo("slurm", "job", "history", "-n", "exe16", "-o", "json").json()
    assert [job["state"] for job in past] == ["COMPLETED"]
    listed = demo("slurm", "node", "list", "-n", "exe16", "-o", "json")
    assert listed.by_node("state") == {"exe0016": "down+drain+not_responding"}


def test_a_rollout_waits_for_the_job_and_restarts_each_node_once(demo, cluster):
    nodes = ("-n", "exe[12,16]", "--reason", "new kernel", "--batch", "2")
    assert demo("rollout", "exec", *nodes, "--reboot", "-y", "--", "uname", "-r").code == 0
    assert [m.name for m in cluster.machines for _ in m.booted_from] == ["exe0012", "exe0016"]
    assert [job.state for job in cluster.slurm.controller.jobs if job.node == "exe0016"] == [
        "COMPLETED"
    ]
    assert list(cluster.slurm.controller.drains) == ["exe0013"]
    failed = demo("rollout", "exec", "-n", "exe12", "--reason", "again", "-y", "--", "false")
    assert (failed.code, "exe0012" in cluster.slurm.controller.drains) == (1, True)
