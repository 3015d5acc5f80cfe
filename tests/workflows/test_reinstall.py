import os
import pty
import re
import shlex
import signal
import subprocess
import time

import pytest

from clusterctl.workflows.reinstall.freshness import judge
from tests.harness import document, finish
from tests.lab.hosts import OWN, SERVER
from tests.lab.programs import free_port, require, wait_until
from tests.lab.rack import running_rack
from tests.lab.sops import make_age_key

REINSTALL = ("provision", "reinstall", "-y", "-o", "json")


@pytest.fixture
def rack(hosts, clusterctl, tmp_path):
    recipient = make_age_key(tmp_path / "age.key")
    age = [require("age"), "-r", recipient, "-o", tmp_path / "munge.age"]
    subprocess.run(age, input=b"munge key", check=True)
    desk = document("Workstation", spec={"identities": [str(tmp_path / "age.key")]})
    clusterctl.write("desk.yaml", desk)
    hosts.program("cinc-solo", 'cat munge.key >>"$HOME/converged"')
    secrets = [{"target": f"{OWN}/munge.key", "source": str(tmp_path / "munge.age")}]
    with running_rack(tmp_path, hosts, 6) as rack:
        rack.site(
            clusterctl,
            "el9",
            pxesrv=rack.pxesrv(),
            cinc={
                "soloConfigPath": f"{OWN}/solo",
                "url": "http://cinc.invalid/a",
                "secrets": secrets,
            },
        )
        yield rack


def converged(rack, node):
    path = rack.hosts.folder(rack.machines[node].address) / "converged"
    return path.read_text() if path.exists() else None


def await_looks(rack, node, count=2):
    address = rack.machines[node].address
    before = len(rack.hosts.sessions(address))
    wait_until(lambda: len(rack.hosts.sessions(address)) >= before + count, "looks at the node")


def test_start_then_status_then_wait(rack, clusterctl):
    result = clusterctl(*REINSTALL, "n[1-3]")
    assert (result.code, set(result.by_node("stage").values())) == (0, {"reinstalling"})
    assert rack.boots() == {"n1": ["Pxe"], "n2": ["Pxe"], "n3": ["Pxe"]}
    assert rack.armed() == ["n1", "n2", "n3"]
    assert (rack.key_of("n3"), rack.key_of("n4")) == (None, rack.old_key)
    assert "n[2-3] ARMED" in clusterctl("bmc", "power", "reset", "n[2-4]", "--dry-run").err

    for node, system in (("n1", "new"), ("n2", "installer"), ("n3", "old disk")):
        rack.runs(node, system)
    stages = clusterctl("provision", "status", "-o", "json").by_node("stage")
    assert stages == {"n1": "new system", "n2": "installing", "n3": "old system"}
    assert rack.key_of("n1") is None

    patience = "services.reinstall.timeout=1ms"
    result = clusterctl("provision", "wait", "n[1-3]", "-y", "-o", "json", "--set", patience)
    assert result.by_node() == {"n1": "ok", "n2": "timeout", "n3": "timeout"}
    assert "reinstall -n 'n[2-3]' --wait --boot-path /" in result.err
    assert [rack.key_of(f"n{n}") for n in (1, 2, 3)] == [rack.hosts.sshd.host_key, None, None]
    assert [converged(rack, f"n{n}") for n in (1, 2, 3)] == ["munge key", None, None]
    assert rack.armed() == []


def test_a_gap_or_a_dry_run_touches_nothing(rack, clusterctl, tmp_path):
    assert clusterctl(*REINSTALL, "n1", "--wait", "--dry-run").code == 0
    assert clusterctl(*REINSTALL, "n1", "--boot-path", "el8").code == 2
    (tmp_path / "munge.age").unlink()
    assert clusterctl(*REINSTALL, "n1", "--wait").code == 2
    assert (rack.armed(), rack.bmcs.requests, rack.key_of("n1")) == ([], [], rack.old_key)


def test_a_failing_bmc_disarms_all_that_were_not_reset(rack, clusterctl, monkeypatch):
    answer = rack.bmcs.answer

    def refuse_n4(machine, method, *rest):
        return (
            (400, None)
            if (machine.name, method) == ("n4", "POST")
            else answer(machine, method, *rest)
        )

    monkeypatch.setattr(rack.bmcs, "answer", refuse_n4)
    result = clusterctl(*REINSTALL, "@all")
    assert result.code == 1
    assert list(result.by_node().values()) == ["ok", "ok", "ok", "failed", "skipped", "skipped"]
    assert rack.armed() == list(rack.boots()) == ["n1", "n2", "n3"]
    assert rack.machines["n4"].boot_target in (None, "None")
    assert rack.key_of("n4") == rack.key_of("n6") == rack.old_key
    assert "Reinstalling: n[1-3]" in result.err
    assert (
        "Disarmed: n[4-6]\n  To try again: clusterctl provision reinstall -n 'n[4-6]'" in result.err
    )


def test_a_batch_that_loses_power_keeps_the_next_from_starting(rack, clusterctl, monkeypatch):
    answer, seen_on = rack.bmcs.answer, []

    def trip_once_seen_on(machine, method, *rest):
        if seen_on:
            rack.machines["n1"].power_off()
        reply = answer(machine, method, *rest)
        if (machine.name, method) == ("n1", "GET") and machine.powered:
            seen_on.append(machine)
        return reply

    rack.machines["n1"].power_off()
    monkeypatch.setattr(rack.bmcs, "answer", trip_once_seen_on)
    result = clusterctl(*REINSTALL, "n[1-4]", "--set", "bmc.powerTimeout=2s")
    assert list(result.by_node().values()) == ["failed", "ok", "skipped", "skipped"]
    assert "check the rack's breaker" in result.by_node("error")["n3"]
    assert rack.armed() == ["n1", "n2"]


def test_arming_that_fails_halfway_is_undone(rack, clusterctl):
    rack.hosts.program("mv", "/bin/mv .clusterctl.*/new/127.70.0.1 .; echo disk full >&2; exit 1")
    result = clusterctl(*REINSTALL, "n[1-2]")
    assert (result.code, result.by_node("stage")) == (1, {"n1": "disarmed", "n2": "disarmed"})
    assert "disk full" in result.by_node("error")["n1"]
    assert (rack.armed(), rack.boots()) == ([], {})


def test_a_rollout_leaves_no_node_armed(rack, clusterctl):
    rollout = ("rollout", "reinstall", "--reason", "test", "-y")
    result = clusterctl(*rollout, "n1", "--set", f"bmc.redfish.port={free_port()}")
    assert (result.code, rack.armed()) == (3, [])
    assert "n1 will boot" in result.err
    assert "its BMC" in result.out
    rack.make_persistent("n2")
    command = clusterctl.start(*rollout, "n2")
    await_looks(rack, "n2")
    command.send_signal(signal.SIGINT)
    assert (finish(command).code, rack.armed()) == (130, [])


def test_ctrl_c_between_batches(rack, clusterctl):
    command = clusterctl.start(*REINSTALL, "n[1-4]", "--set", "safety.powerOnStagger=5m")
    wait_until(lambda: not (rack.key_of("n1") or rack.key_of("n2")), "the first batch")
    command.send_signal(signal.SIGINT)
    result = finish(command)
    assert result.code == 130
    assert list(result.by_node("stage").values()) == ["reinstalling"] * 2 + ["disarmed"] * 2
    assert rack.armed() == list(rack.boots()) == ["n1", "n2"]


def test_a_node_that_cannot_be_disarmed_is_named(rack, clusterctl, monkeypatch):
    def fail(*_):
        rack.hosts.program("tar", "echo read-only >&2; exit 1")
        return 400, None

    monkeypatch.setattr(rack.bmcs, "answer", fail)
    result = clusterctl(*REINSTALL, "n1", "-q")
    assert (result.code, result.by_node("stage")) == (1, {"n1": "still armed"})
    assert "clusterctl boot unset -n n1" in result.err


def test_the_command_stays_until_a_persistent_link_is_gone(rack, clusterctl):
    rack.make_persistent("n1", "n2")
    log = rack.root / "log"
    log.write_text("GET /redirect from 127.70.0.1\nGET /redirect from 127.70.0.2\n")
    assert "every boot" in clusterctl(*REINSTALL, "n1", "--no-reset").err
    command = clusterctl.start(*REINSTALL, "n[1-2]")
    await_looks(rack, "n2", 3)
    assert rack.armed() == ["n1", "n1", "n2", "n2"]
    with log.open("a") as stream:
        stream.write("GET /redirect from 127.70.0.1\nGET /redirect from 127.70.0.21\n")
    wait_until(lambda: "n1" not in rack.armed(), "n1 to be disarmed")
    assert "n2" in rack.armed()
    command.send_signal(signal.SIGTERM)
    assert "no later boot wipes them" in finish(command).err
    assert rack.armed() == []


def test_no_reset_and_keep_host_keys(rack, clusterctl):
    result = clusterctl(*REINSTALL, "n1", "--no-reset", "--keep-host-keys")
    assert result.by_node("stage") == {"n1": "armed"}
    assert (rack.armed(), rack.boots(), rack.key_of("n1")) == (["n1"], {}, rack.old_key)
    assert rack.machines["n1"].boot_target == "Pxe"
    rack.runs("n1", "new")
    patience = "services.reinstall.timeout=1ms"
    assert clusterctl("provision", "wait", "n1", "-y", "--set", patience).code == 1
    assert (rack.key_of("n1"), converged(rack, "n1")) == (rack.old_key, None)


def test_a_site_names_its_own_check_and_identity(rack, clusterctl, tmp_path):
    rack.on_boot = lambda machine: rack.installs(machine, "old disk")
    rack.hosts.program("is-fresh", '[ "$SECONDS_SINCE_RESET" -lt 1000 ]')
    own = rack.hosts.sshd.ssh_config.read_text().replace(
        "IdentityFile", f"Host {SERVER}\nIdentityFile"
    )
    (tmp_path / "ssh_config").write_text(own)
    result = clusterctl(
        *(*REINSTALL, "n1", "--wait", "--set", "services.reinstall.check=[is-fresh]"),
        *("--set", f"services.reinstall.identity={rack.hosts.sshd.directory}/id_ed25519"),
        *(
            "--set",
            f"ssh.include=[{tmp_path}/ssh_config]",
            "--set",
            "services.reinstall.timeout=30s",
        ),
    )
    assert (result.code, converged(rack, "n1")) == (0, "munge key")


def test_a_killed_rollout_resumes_without_a_second_reset(rack, clusterctl):
    rack.on_boot = lambda machine: rack.installs(machine, "installer")
    command = clusterctl.start("rollout", "reinstall", "n[1-2]", "--reason", "test", "-y")
    await_looks(rack, "n1")
    command.kill()
    finish(command)
    assert (rack.boots(), rack.armed()) == ({"n1": ["Pxe"]}, [])
    rack.on_boot = rack.installs
    rack.runs("n1", "new")
    (rollout,) = clusterctl("rollout", "status", "-o", "json").json()
    result = clusterctl("rollout", "resume", rollout["id"], "-y", "-o", "json")
    assert result.by_node() == {"n1": "ok", "n2": "ok"}
    assert rack.boots() == {"n1": ["Pxe"], "n2": ["Pxe"]}
    assert converged(rack, "n1") == converged(rack, "n2") == "munge key"


@pytest.mark.parametrize(
    ("root", "uptime", "made", "kind"),
    [
        ("xfs /dev/sda2", 60, "9500 9510 9510", "new installation"),
        ("xfs /dev/mapper/vg-root", 60, "0 9510 9510", "new installation"),
        ("xfs /dev/sda2", 60, "100 9990 100", "old system"),
        ("xfs /dev/sda2", 5000, "9500", "old system"),
        ("xfs /dev/sda2", 60, "20000", "old system"),
        ("xfs /dev/sda2", 60, "0 ? W", "old system"),
        ("ext4 /dev/sda2", 800, "9500", "installer"),
        ("ext4 /dev/mapper/live-rw", 60, "9500", "installer"),
        ("overlay LiveOS_rootfs", 60, "9500", "installer"),
        ("rootfs rootfs", 60, "9500", "installer"),
        ("nfs4 head:/image", 60, "9500", "installer"),
    ],
)
def test_only_a_disk_made_between_the_reset_and_this_boot_is_new(root, uptime, made, kind):
    answer = "\nclusterctl-".join(
        ["motd", f"up {uptime}.3 7.1 10000", f"root {root}", f"made {made}"]
    )
    assert judge(answer, 900, None).kind == kind


def test_a_closed_terminal_still_disarms(rack, clusterctl):
    rack.make_persistent("n1")
    ours, theirs = pty.openpty()
    command = clusterctl.start(*REINSTALL, "n1", stderr=theirs, env={"TERM": "xterm"})
    os.close(theirs)
    with open(ours, "rb", buffering=0) as terminal:
        shown = b""
        while b"0/1 done" not in shown:
            shown += terminal.read(2**16)
    # The kernel sends one, and the shell another.
    while command.poll() is None:
        command.send_signal(signal.SIGHUP)
        time.sleep(0.02)
    assert (finish(command).code, rack.armed()) == (130, [])


def printed_commands(result):
    return [shlex.split(line) for line in re.findall(r"(?m): clusterctl (.*)$", result.err)]


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_the_printed_commands_mend_an_end_just_after_the_reset(rack, clusterctl, ending):
    rack.on_boot = rack.installs
    assert clusterctl(*REINSTALL, "n3", "--wait").code == 0

    def boot(machine):
        rack.installs(machine)
        command.send_signal(ending)
        wait_until(lambda: "n3" not in rack.armed() or ending == signal.SIGKILL, "the end")

    rack.on_boot = boot
    one_by_one = ("--set", "safety.powerOnBatch=1", "--context", "test")
    command = clusterctl.start(*REINSTALL, "n[1,3]", *one_by_one)
    ended = finish(command)
    assert rack.key_of("n1") == rack.old_key
    if ending == signal.SIGKILL:
        assert "n3: armed, and not reset" in clusterctl("provision", "wait", "n[1,3]", "-y").err
        status = clusterctl("provision", "status")
    else:
        look, again = printed_commands(ended)
        assert again == ["--context", "test", "provision", "reinstall", "-n", "n3"]
        status = clusterctl(*look)
    for argv in printed_commands(status):
        assert clusterctl(*argv, "-y").code == 0
    assert (rack.key_of("n1"), converged(rack, "n1")) == (rack.hosts.sshd.host_key, "munge key")
    assert (rack.armed(), rack.boots()) == ([], {"n1": ["Pxe"], "n3": ["Pxe"]})


def test_a_reset_that_did_nothing_is_not_waited_for(rack, clusterctl):
    result = clusterctl(*REINSTALL, "n1", "--wait", "--set", "bmc.powerTimeout=3s")
    assert (result.code, result.by_node("stage"), rack.armed()) == (1, {"n1": "disarmed"}, [])
    assert "it has not restarted" in result.by_node("error")["n1"]


def test_a_silent_node_that_never_used_its_link_is_not_called_installing(rack, clusterctl):
    rack.hosts.program("date", "exit 1")
    result = clusterctl(*REINSTALL, "n1", "--wait", "--set", "services.reinstall.timeout=1ms")
    assert (result.by_node(), result.by_node("stage")) == ({"n1": "timeout"}, {"n1": "disarmed"})
    assert clusterctl("provision", "status", "-o", "json").by_node("stage") == {"n1": "disarmed"}


def test_a_second_reinstall_that_fails_leaves_the_first_to_be_finished(rack, clusterctl):
    rack.on_boot = rack.installs
    assert clusterctl(*REINSTALL, "n1").code == 0
    assert clusterctl(*REINSTALL, "n1", "--set", f"bmc.redfish.port={free_port()}").code == 3
    assert clusterctl("provision", "wait", "n1", "-y").code == 0


def test_a_rollout_reinstalls_a_node_whose_disk_is_read_only(rack, clusterctl):
    trusted = rack.known_hosts.read_text().replace(rack.old_key, rack.hosts.sshd.host_key)
    rack.known_hosts.write_text(trusted)
    rack.hosts.program("ln", "echo Read-only file system >&2; exit 1")
    rack.on_boot = rack.installs
    assert clusterctl("rollout", "reinstall", "n1", "--reason", "disk", "-y").code == 0
