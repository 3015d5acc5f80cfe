"""Rollouts on a site without Slurm, over a real sshd."""

import re
import signal
from contextlib import closing

import pytest

from tests.harness import document, finish
from tests.lab.programs import wait_until
from tests.lab.relay import Relay
from tests.lab.restarts import Restarts
from tests.lab.sshd import ADDRESSES, running_sshd

pytestmark = pytest.mark.xdist_group("rollout")

NODES = {f"n{number}": address for number, address in enumerate(ADDRESSES[:6], 1)}
GO = ("--reason", "test", "-y", "-o", "json")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    directory = tmp_path_factory.mktemp("rollout")
    restarts = Restarts(directory)
    with running_sshd(directory / "sshd", environment=restarts.environment) as sshd:
        yield sshd, restarts


@pytest.fixture(autouse=True)
def restarts(servers, clusterctl):
    sshd, restarts = servers
    restarts.reset()
    nodes = [
        {"nodes": node, "address": address, "rack": "AB"[index // 3]}
        for index, (node, address) in enumerate(NODES.items())
    ]
    clusterctl.site([*nodes, {"nodes": "dead", "address": "127.70.9.9"}], ssh=sshd.settings())
    return restarts


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "log"
    path.touch()
    return path


def only_id(clusterctl):
    (row,) = clusterctl("rollout", "status", "-o", "json").json()
    return row["id"]


def test_a_command_then_a_reboot_then_the_check_once_each(clusterctl, restarts, log):
    check = f"echo check $(cat /proc/sys/kernel/random/boot_id) >>{log}"
    command = ["sh", "-c", f'echo "$1" $(cat /proc/sys/kernel/random/boot_id) >>{log}', "-", "a 'b"]
    options = ["-n", "n[1-2]", "--reboot", *restarts.options, "--check", check]
    result = clusterctl("rollout", "exec", *GO, *options, "--", *command)
    assert (result.code, result.by_node()) == (0, {"n1": "ok", "n2": "ok"})
    assert log.read_text().splitlines() == ["a 'b boot-0", "check boot-1"] * 2
    assert restarts.addresses() == [NODES["n1"], NODES["n2"]]
    assert not list(restarts.claims.iterdir())
    assert clusterctl("rollout", "status", "-o", "json").json()[0]["state"] == "over"


def test_a_dry_run_and_a_missing_yes_leave_no_trace(clusterctl, restarts):
    argv = ("rollout", "reboot", "-n", "n1", "--reason", "test", *restarts.options)
    rehearsed = clusterctl(*argv, "--dry-run")
    assert (rehearsed.code, clusterctl(*argv).code) == (0, 2)
    assert "jobs are not checked" in rehearsed.err
    assert restarts.addresses() == clusterctl("rollout", "status", "-o", "json").json() == []


def test_the_first_failure_stops_it_and_the_budget_outlives_a_resume(clusterctl, log):
    script = f"this-host >>{log}; [ $(this-host) != {NODES['n2']} ]"
    result = clusterctl("rollout", "exec", "-n", "n[1-4]", *GO, "--", "sh", "-c", script)
    assert result.code == 1
    assert result.by_node() == {"n1": "ok", "n2": "failed", "n3": "skipped", "n4": "skipped"}
    rollout = only_id(clusterctl)
    assert f"rollout resume {rollout} --max-failures 1" in result.err

    overlapping = clusterctl("rollout", "exec", "-n", "n4", *GO, "--", "true")
    assert (overlapping.code, rollout in overlapping.err) == (2, True)
    assert clusterctl("rollout", "resume", rollout, "-y").code == 1
    assert len(log.read_text().split()) == 2
    assert clusterctl("rollout", "resume", rollout, "-y", "--max-failures", "1").code == 0
    assert log.read_text().split() == list(NODES.values())[:4]


def test_a_failed_canary_stops_it_whatever_the_budget(clusterctl):
    options = ("-n", "n[1-3]", "--canary", "1", "--batch", "3", "--max-failures", "100%")
    result = clusterctl("rollout", "exec", *GO, *options, "--check", "false", "--", "true")
    assert result.by_node() == {"n1": "failed", "n2": "skipped", "n3": "skipped"}
    assert result.by_node("error")["n1"] == "check: exit 1"


def test_racks_run_side_by_side_with_one_node_each(clusterctl, log, tmp_path):
    script = f"this-host >>{log}; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    options = ("-n", "n[1-6]", "--batch", "4", "--per-rack", "1")
    process = clusterctl.start("rollout", "exec", *GO, *options, "--", "sh", "-c", script)
    wait_until(lambda: len(log.read_text().split()) >= 2, "two nodes")
    stages = clusterctl("rollout", "status", only_id(clusterctl), "-o", "json").by_node("stage")
    first, second = (node for node, stage in stages.items() if stage == "acting")
    assert first <= "n3" < second
    (tmp_path / "go").touch()
    assert finish(process).code == 0


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_command_outlives_the_rollout_and_is_not_repeated(clusterctl, log, tmp_path, ending):
    script = (
        f"echo start >>{log}; until [ -e {tmp_path}/go ]; do sleep 0.05; done; echo end >>{log}"
    )
    process = clusterctl.start("rollout", "exec", "-n", "n[1-2]", *GO, "--", "sh", "-c", script)
    wait_until(log.read_text, "the command")
    rollout = only_id(clusterctl)
    assert "is running" in clusterctl("rollout", "resume", rollout, "-y").err
    process.send_signal(ending)
    stopped = finish(process)
    if ending == signal.SIGINT:
        assert (stopped.code, stopped.by_node()) == (130, {"n1": "unknown", "n2": "skipped"})
    (tmp_path / "go").touch()
    assert clusterctl("rollout", "resume", rollout, "-y").code == 0
    assert log.read_text().split() == ["start", "end"] * 2


def test_a_reboot_that_may_have_been_sent_is_never_sent_again(clusterctl, restarts, log):
    options = ("-n", "n1", "--reboot-command", f"echo sent >>{log}", "--patience", "1s")
    result = clusterctl("rollout", "reboot", *GO, *options)
    assert result.by_node("error") == {"n1": "reboot: not back after 1s: it has not gone down"}
    rollout = only_id(clusterctl)
    assert clusterctl("rollout", "resume", rollout, "-y").code == 1
    assert clusterctl("exec", "-n", "n1", "--", restarts.options[1]).code == 0
    assert clusterctl("rollout", "resume", rollout, "-y").code == 0
    assert log.read_text() == "sent\n"


def test_an_expired_login_is_resumed_once_it_is_back(clusterctl, servers, log, tmp_path):
    authorized, aside = servers[0].directory / "id_ed25519.pub", tmp_path / "aside"
    script = f"this-host >>{log}; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    options = ("-n", "n[1-2]", "--patience", "1s", "--drain-ahead", "0")
    # A kept connection would outlive the login.
    options += ("--set", "ssh.keepConnections=0s")
    process = clusterctl.start("rollout", "exec", *GO, *options, "--", "sh", "-c", script)
    wait_until(log.read_text, "the command")
    authorized.rename(aside)
    try:
        result = finish(process)
        still_expired = clusterctl("rollout", "resume", only_id(clusterctl), "-y", "-o", "json")
    finally:
        aside.rename(authorized)
        (tmp_path / "go").touch()
    assert result.by_node() == still_expired.by_node() == {"n1": "unknown", "n2": "skipped"}
    assert "contact was lost" in result.by_node("error")["n1"]
    assert clusterctl("rollout", "resume", only_id(clusterctl), "-y").code == 0
    assert log.read_text().split() == list(NODES.values())[:2]


def test_an_upgrade_that_ends_the_session_is_still_seen_through(clusterctl, log):
    # Its grandparent is the shell that watches it, unless that has ended already.
    watcher = "read -r _ _ _ pid _ </proc/$PPID/stat; grep -q clusterctl-step /proc/$pid/cmdline"
    script = f"this-host >>{log}; {watcher} && kill $pid; sleep 1"
    result = clusterctl("rollout", "exec", "-n", "n1", *GO, "--", "sh", "-c", script)
    assert (result.by_node(), log.read_text().split()) == ({"n1": "ok"}, [NODES["n1"]])


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_a_kept_connection_that_a_reboot_silences_is_replaced(
    clusterctl, servers, restarts, tmp_path, transport
):
    sshd, known = servers[0], tmp_path / "known_hosts"
    known.write_text(f"[127.*]:* {sshd.host_key}\n")
    with closing(Relay((NODES["n1"], sshd.port))) as relay:
        ssh = {"knownHostsFile": str(known), "port": relay.port, "transport": transport}
        clusterctl.site([{"nodes": "n1", "address": NODES["n1"]}], ssh=sshd.settings() | ssh)
        options = ("--reboot-command", f"touch {tmp_path}/sent", "--check", "true")
        process = clusterctl.start("rollout", "reboot", "-n", "n1", *GO, *options)
        wait_until((tmp_path / "sent").exists, "the reboot")
        wait_until(lambda: "idle" in clusterctl("connections", "list").out, "a pause")
        relay.freeze()
        restarts.restart(NODES["n1"])
        assert finish(process, seconds=300).by_node() == {"n1": "ok"}
        assert relay.accepted > 1


def test_another_administrators_rollout_keeps_its_node(clusterctl, log, tmp_path):
    script = f"this-host >>{log}; until [ -e {tmp_path}/go ]; do sleep 0.05; done"
    theirs = clusterctl.start("rollout", "exec", "-n", "n1", *GO, "--", "sh", "-c", script)
    wait_until(log.read_text, "their command")
    elsewhere = {"XDG_STATE_HOME": str(tmp_path / "elsewhere")}
    ours = clusterctl("rollout", "exec", "-n", "n[1-2]", *GO, "--", "true", env=elsewhere)
    (tmp_path / "go").touch()
    assert finish(theirs).code == 0
    assert (ours.code, ours.by_node()) == (1, {"n1": "skipped", "n2": "ok"})
    assert re.match(r"rollout r\w+:\S+ holds it", ours.by_node("error")["n1"])


def test_a_dead_node_counts_as_a_failure_and_abort_ends_the_rollout(clusterctl, restarts):
    options = ("-n", "dead,n1", "--drain-ahead", "0", *restarts.options)
    result = clusterctl("rollout", "reboot", *GO, *options)
    assert (result.code, result.by_node()) == (3, {"dead": "unreachable", "n1": "skipped"})
    rollout = only_id(clusterctl)
    assert clusterctl("rollout", "abort", rollout, "-y").code == 0
    assert "is over" in clusterctl("rollout", "resume", rollout, "-y").err
    assert restarts.addresses() == []


def test_a_record_that_a_crash_cut_short_is_read_and_a_damaged_one_refused(clusterctl, home):
    clusterctl("rollout", "exec", "-n", "n[1-2]", *GO, "--", "false")
    (record,) = (home / ".local/state/clusterctl/rollouts").glob("*.jsonl")
    whole = record.read_bytes()
    record.write_bytes(whole + b'{"n2": {"sta')
    assert clusterctl("rollout", "abort", record.stem, "-y").code == 0
    assert clusterctl("rollout", "status", "-o", "json").json()[0]["state"] == "over"
    record.write_bytes(whole + b"nonsense\n")
    assert "is damaged" in clusterctl("rollout", "resume", record.stem, "-y").err


def test_it_is_carried_on_under_the_profile_that_it_started_with(clusterctl):
    clusterctl.write("profiles.yaml", document("Config", profiles={"slow": {"fanout.max": 1}}))
    stopped = clusterctl("rollout", "exec", "-n", "n[1-2]", *GO, "--profile", "slow", "--", "false")
    rollout = only_id(clusterctl)
    assert f"clusterctl --profile slow rollout abort {rollout}" in stopped.err
    assert "--profile slow" in clusterctl("rollout", "abort", rollout, "-y").err
    assert clusterctl("rollout", "abort", rollout, "-y", "--profile", "slow").code == 0
