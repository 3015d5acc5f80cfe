"""`slurm node`, `slurm job` and `@slurm:`, against real Slurm behind a real sshd."""

import re
import subprocess
from contextlib import ExitStack

import pytest

from clusterctl.nodes.inventory import Inventory, Node
from clusterctl.nodes.machines import Machines
from clusterctl.slurm.clients import Clients
from clusterctl.slurm.controller import Slurm
from clusterctl.ssh.command import Completed
from tests.lab.programs import free_port, wait_until
from tests.lab.slurm import LOGIN, NODES
from tests.lab.sshd import running_sshd

pytestmark = pytest.mark.xdist_group("slurm")

AWKWARD = 'a|b; $(x) \'c\' "d" %N ü, far more than twenty characters"'


@pytest.fixture
def login_with(slurm, clusterctl, tmp_path):
    """Reach Slurm through a login whose sessions have these variables."""
    with ExitStack() as stack:

        def start(environment):
            server = running_sshd(tmp_path / "login", [LOGIN], environment=environment)
            slurm.site(clusterctl, ssh=stack.enter_context(server).settings())

        yield start


def test_free_text_arrives_whole_whatever_the_login_sets(slurm, clusterctl, login_with):
    login_with(
        f"SLURM_CONF={slurm.config} SINFO_PARTITION=debug SINFO_FORMAT=%N SQUEUE_USERS=daemon"
        " SQUEUE_STATES=pending SACCT_FORMAT=jobid SLURM_TIME_FORMAT=relative"
    )
    name = "one|two\n3|root|RUNNING\x1f\x1b[2J"
    job = slurm.start_job("node15", "--job-name", name, "--partition=hidden")
    slurm.update("node02", "drain", "first|line\nnode03|idle")

    rows = clusterctl("slurm", "node", "list", "-o", "json").json()
    assert [row["node"] for row in rows] == list(NODES)
    assert rows[1]["reason"] == "first|line\nnode03|idle"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT[\d:]{8}", rows[1]["reasonSince"])
    assert (rows[14]["jobs"], sorted(rows[14]["partitions"])) == (1, ["batch", "hidden"])

    queued = clusterctl("slurm", "job", "list", "-n", "node[14-15]", "-o", "json").json()
    assert [(row["id"], row["nodes"], row["name"]) for row in queued] == [(job, "node15", name)]
    assert "\x1b" not in clusterctl("slurm", "job", "list").out
    wait_until(lambda: "RUNNING" in slurm.run("sacct", "-Xnj", job), "accounting")
    slurm.run("scancel", job)
    wait_until(lambda: "CANCELLED" in slurm.run("sacct", "-Xnj", job), "accounting")
    past = clusterctl("slurm", "job", "history", "--state", "cancelled", "-o", "json").json()
    assert [(r["state"], r["name"]) for r in past if r["id"] == job] == [("CANCELLED", name)]


def test_states_and_partitions_make_groups(slurm, clusterctl):
    slurm.start_job("node01")
    slurm.update("node[01-02]", "drain")
    slurm.update("node03", "down")
    slurm.update("node04", "fail")
    listed = clusterctl("slurm", "node", "list", "--state", "defect", "-o", "json")
    assert list(listed.by_node("state").values()) == [
        "mixed+drain",
        "idle+drain",
        "down",
        "idle+fail",
    ]
    assert clusterctl("slurm", "node", "nodeset", "idle").out == "node[05-16]\n"
    assert clusterctl("node", "select", "@slurm:alloc,@slurm:hidden").out == "node[01,15-16]\n"
    assert clusterctl("node", "select", "@slurm:drained,@slurm:down").out == "node[02-03]\n"
    assert 'did you mean "slurm:debug"' in clusterctl("node", "select", "@slurm:debgu").err
    partitions = {row["name"]: row for row in clusterctl("slurm", "partition", "-o", "json").json()}
    assert [name for name, row in partitions.items() if row["default"]] == ["batch"]
    assert (partitions["hidden"]["nodes"], partitions["debug"]["cpus"]) == ("node[15-16]", 32)


def test_drain_keeps_another_reason_and_resume_passes_idle_nodes(slurm, clusterctl):
    drain = ("slurm", "node", "drain", AWKWARD, "-n", "node[1-3]", "-o", "json")
    slurm.update("node02", "drain", "theirs")
    assert "Keeping the reason of node02: theirs" in clusterctl(*drain, "--dry-run").err
    assert slurm.reasons() == {"node02": "theirs"}

    assert list(clusterctl(*drain, "-y").by_node("changed").values()) == [True, False, True]
    assert slurm.reasons() == {"node01": AWKWARD, "node02": "theirs", "node03": AWKWARD}
    assert clusterctl(*drain, "-y", "--replace-reason").code == 0
    assert slurm.reasons()["node02"] == AWKWARD

    slurm.update("node05", "down")
    resumed = clusterctl("slurm", "node", "resume", "-n", "node[2-5]", "-y", "-o", "json")
    assert list(resumed.by_node("changed").values()) == [True, True, False, True]
    assert (resumed.code, list(slurm.reasons())) == (0, ["node01"])


def test_a_reason_set_while_the_question_waits_is_not_cleared(slurm, clusterctl):
    slurm.update("node[01-02]", "drain", "old")
    result = clusterctl.at_terminal(
        *("slurm", "node", "resume", "-n", "node[1-2]", "-o", "json"),
        answer="y",
        meanwhile=lambda: slurm.update("node02", "drain", "smoke"),
    )
    assert result.by_node() == {"node01": "ok", "node02": "skipped"}
    assert slurm.reasons() == {"node02": "smoke"}


@pytest.mark.parametrize("name", ["ALL", "pair"])
def test_a_name_that_slurm_would_expand_is_refused(slurm, clusterctl, name):
    result = clusterctl("slurm", "node", "drain", "a test", "-n", f"node01,{name}", "-y", "--force")
    assert (result.code, slurm.reasons()) == (2, {})
    assert f"{name.lower()}: Slurm does not report it" in result.err


def test_the_summary_counts_tasks_and_a_mistyped_filter_is_no_empty_queue(slurm, clusterctl):
    slurm.start_job("node01", "--cpus-per-task=3")
    slurm.submit("--hold", "--array=1-40", "--cpus-per-task=2", "--nodes=1-2")
    assert clusterctl("slurm", "job", "summary", "-o", "json").json() == [
        {"user": "root", "running": 1, "pending": 40, "other": 0}
        | {"runningCpus": 3, "pendingCpus": 80}
    ]
    assert "no user rooot" in clusterctl("slurm", "job", "list", "--user", "rooot").err
    assert 'mean "batch"' in clusterctl("slurm", "job", "list", "--partition", "btach").err


def test_a_controller_that_is_down_is_never_an_empty_answer(slurm, clusterctl, login_with):
    config = slurm.directory / "unreachable.conf"
    text = re.sub(r"SlurmctldPort=\d+", f"SlurmctldPort={free_port()}", slurm.config.read_text())
    config.write_text(text.replace("MessageTimeout=30", "MessageTimeout=1"))
    login_with(f"SLURM_CONF={config}")
    result = clusterctl("node", "select", "@slurm:idle")
    assert (result.code, result.out) == (3, "")
    assert "Unable to contact slurm controller" in result.err


def test_an_update_that_scontrol_half_refuses_is_judged_by_reading_back(slurm):
    def shell(script):
        done = subprocess.run(["sh"], input=script, env=slurm.environment(), capture_output=True)
        return Completed(done.returncode, done.stdout, done.stderr)

    machines = Machines(Inventory({node: Node(node) for node in NODES}), None)
    slurm.update("node[01-03]", "drain")
    outcomes = Slurm(Clients(shell), machines, tuple).resume(
        NODES[:3], sending=lambda _: slurm.update("node02", "resume")
    )
    assert ([outcome.status for outcome in outcomes], slurm.reasons()) == (["ok"] * 3, {})


def test_exempt_machines_are_passed_over_and_other_strangers_named(slurm, clusterctl):
    slurm.site(clusterctl, {"exempt": "store1"}, nodes=[{"nodes": "node[001-017],store1"}])
    drained = clusterctl("slurm", "node", "drain", "fan", "-n", "node1,store1", "-y", "-o", "json")
    assert drained.by_node("state") == {"node001": "idle+drain", "store1": "exempt"}
    assert slurm.reasons() == {"node01": "fan"}
    listed = clusterctl("slurm", "node", "list", "-n", "node[16-17],store1", "-o", "json")
    assert (listed.code, listed.by_node()) == (1, {"node016": "ok", "node017": "failed"})


def test_status_joins_real_ssh_and_real_slurm(slurm, clusterctl):
    slurm.start_job("node01")
    slurm.update("node[01-02]", "drain")
    slurm.update("node03", "down")
    result = clusterctl("status", "-n", "node[1-4]", "-o", "json")
    assert list(result.by_node("health").values()) == ["draining", "drained", "down", "ok"]
    assert result.code == 0
