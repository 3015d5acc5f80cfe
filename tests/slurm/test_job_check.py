"""Step 3 of the gate, against real Slurm. A dry run makes every check and needs no BMC."""

import pytest

from tests.lab.programs import free_port, wait_until
from tests.lab.slurm import LOGIN
from tests.lab.sshd import running_sshd

pytestmark = pytest.mark.xdist_group("slurm")

BMC = {
    "naming": {"rules": [{"bmc": "{name}-bmc.localhost"}]},
    "credentials": {"bmc": {"username": "admin", "password": {"command": ["echo", "unused"]}}},
    "bmc": {"credential": "bmc", "order": ["redfish"], "redfish": {"port": free_port()}},
}


@pytest.fixture
def power_off(slurm, clusterctl):
    slurm.site(clusterctl, **BMC)
    return lambda *argv: clusterctl("bmc", "power", "off", "--dry-run", *argv)


def test_every_kind_of_job_refuses_and_only_lose_jobs_passes(slurm, power_off):
    jobs = [slurm.submit("-w", node) for node in ("node01", "node02", "node03", "node15")]
    wait_until(lambda: all(slurm.job_state(job) == "RUNNING" for job in jobs), "the jobs")
    slurm.run("scontrol", "suspend", jobs[1])
    slurm.hold_epilog.touch()
    slurm.run("scancel", jobs[2])
    slurm.update("node[01-02,05]", "drain")
    slurm.update("node06", "down")
    assert slurm.states()["node02"] == "drained"

    refused = power_off("-n", "@all", "--force")
    assert refused.code == 2
    assert refused.err.splitlines()[1:-1] == [
        "node01: Slurm reports mixed+drain, with 1 job",
        "node02: Slurm reports idle+drain, with 1 job",
        "node03: Slurm reports idle+completing, with 1 job",
        "node15: Slurm reports mixed, with 1 job",
    ]
    assert "Slurm reports no jobs" in power_off("-n", "node[4-14,16]").err
    assert "not checked (--lose-jobs)" in power_off("-n", "@all", "--lose-jobs").err


def test_a_login_from_which_jobs_are_hidden_is_refused(slurm, clusterctl, power_off, tmp_path):
    slurm.run("scontrol", "suspend", slurm.start_job("node01"))
    slurm.update("node01", "drain")
    nobody = "setpriv --reuid=nobody --regid=nogroup --clear-groups"
    as_user = f'ForceCommand {nobody} sh -c "$SSH_ORIGINAL_COMMAND"'
    with running_sshd(tmp_path / "login", [LOGIN], as_user, f"SLURM_CONF={slurm.config}") as sshd:
        slurm.site(clusterctl, ssh=sshd.settings(), **BMC)
        assert clusterctl("slurm", "node", "nodeset", "drained").out == "node01\n"
        rollout = ("rollout", "reboot", "node01", "--reason=test", "--include-drained", "--dry-run")
        for refused in (power_off("node01"), clusterctl(*rollout)):
            assert refused.code == 2
            assert "PrivateData=jobs hides other users' jobs from nobody" in refused.err
        assert "PrivateData=jobs" in clusterctl("doctor", "--remote").out
        assert power_off("node01", "--lose-jobs").code == 0

        slurm.run("sacctmgr", "-i", "add", "user", "nobody", "account=root", "adminlevel=operator")
        try:
            wait_until(lambda: "with 1 job" in power_off("node01").err, "the operator's view")
            assert power_off("node02").code == 0
        finally:
            slurm.run("sacctmgr", "-i", "delete", "user", "nobody")


def test_slurms_names_are_mapped_to_the_inventorys(slurm, clusterctl, power_off):
    slurm.site(clusterctl, {"exempt": "store1"}, nodes=[{"nodes": "node[001-017],store1"}], **BMC)
    slurm.start_job("node01")
    assert power_off("-n", "node001,node002,node017,store1").err.splitlines()[1:-1] == [
        "node001: Slurm reports mixed, with 1 job",
        "node017: Slurm does not report it, and slurm.exempt does not list it",
    ]
    assert power_off("-n", "node002,store1").code == 0


def test_a_job_that_starts_while_the_question_waits_is_spared(slurm, clusterctl, power_off):
    off = ("bmc", "power", "off", "-n", "node01", "-o", "json")
    result = clusterctl.at_terminal(*off, answer="y", meanwhile=lambda: slurm.start_job("node01"))
    assert result.by_node() == {"node01": "skipped"}
    assert "with 1 job" in result.by_node("error")["node01"]


def test_slurm_out_of_reach_refuses(power_off):
    refused = power_off("-n", "node01", "--set", "hosts.login.host=127.72.1.2")
    assert refused.code == 2
    assert "node01: Slurm could not be asked" in refused.err


def test_a_slurm_host_that_cannot_be_reached_is_named(slurm, clusterctl, power_off):
    slurm.site(clusterctl, hosts={"login": {"host": "127.72.9.9"}}, **BMC)
    assert "node01: Slurm could not be asked: role login: " in power_off("-n", "node01").err
