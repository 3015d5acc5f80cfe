"""What every transport must do, against a real sshd."""

import hashlib
import os
import random
import signal
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import paramiko
import pytest
from msgspec.structs import replace

from clusterctl.errors import Failed, OutcomeUnknown, Skipped, TimedOut, Unreachable
from clusterctl.ssh.command import Command
from tests.lab.programs import free_port
from tests.lab.sshd import ADDRESSES, make_key

WAYS = {
    "paramiko": {"transport": "paramiko"},
    "openssh": {"transport": "openssh"},
    "kept-paramiko": {"transport": "paramiko", "keepConnections": "2m"},
    "kept-openssh": {"transport": "openssh", "keepConnections": "2m"},
}
CLIENT_PORT = "echo $SSH_CONNECTION | cut -d' ' -f2"


@pytest.fixture(params=WAYS)
def way(request, connect):
    return partial(connect, **WAYS[request.param])


@pytest.fixture(params=["paramiko", "openssh"])
def transport(request, connect):
    return partial(connect, transport=request.param)


@pytest.fixture(params=["paramiko", "openssh"])
def kept(request, connect, known):
    return partial(connect, **WAYS[f"kept-{request.param}"], knownHostsFile=str(known))


def sh(ssh, script, node="n1", **options):
    return ssh.run(ssh.node(node), ["sh", "-c", script], **options)


def logins(sshd):
    return (sshd.directory / "log").read_text().count("Accepted publickey")


def test_streams_exit_codes_and_input(way):
    ssh = way()
    done = sh(ssh, r"printf 'a\377'; printf b >&2; cat; exit 255")
    assert (done.exit_code, done.stdout, done.stderr) == (255, b"a\xff", b"b")
    assert sh(ssh, "cat", stdin=b"\0small").stdout == b"\0small"
    assert sh(ssh, "cat", stdin=iter([b"a", b"", b"b"])).stdout == b"ab"
    assert sh(ssh, "exit 3", stdin=bytes(2**23)).exit_code == 3
    assert ssh.execute(ssh.node("n1"), Command("kill -9 $$"), print) == 255
    assert ssh.run(ssh.node("n1"), ["printf", "%s", os.fsdecode(b"\xfe '")]).stdout == b"\xfe '"


def test_much_data_in_all_three_directions_at_once(way):
    data = random.Random(1).randbytes(6 * 2**20)
    done = sh(way(), "exec 3>&1; tee /dev/fd/3 | cat >&2", stdin=data)
    assert len({hashlib.sha256(each).digest() for each in (data, done.stdout, done.stderr)}) == 1


def test_input_that_cannot_be_read_is_never_a_clean_end(way):
    def chunks():
        yield b"half"
        raise OSError("the disk is gone")

    with pytest.raises(Failed, match="the disk is gone"):
        sh(way(), "cat", stdin=chunks())


@pytest.mark.parametrize("left", ["sleep 600", "while echo tick >&2; do sleep 0.1; done"])
def test_a_process_left_behind_does_not_hold_the_run(transport, left):
    done = sh(transport(), f"{left} & echo $!; seq 200000")
    pid, *lines = done.stdout.split()
    subprocess.run(["kill", pid], check=False)
    assert (done.exit_code, len(lines)) == (0, 200000)


def test_a_timeout_is_its_own_ending(way):
    with pytest.raises(TimedOut):
        sh(way(), "sleep 5", timeout=0.2)


def test_nothing_leaves_when_sending_says_no(way, tmp_path):
    def refuse():
        raise Skipped("interrupted")

    ssh = way()
    with pytest.raises(Skipped):
        sh(ssh, f"echo first >> {tmp_path}/ran", sending=refuse)
    assert sh(ssh, f"echo second >> {tmp_path}/ran; cat {tmp_path}/ran").stdout == b"second\n"


def test_a_cut_connection_is_unknown_and_not_repeated(way, relay, known, tmp_path):
    ssh = way(port=relay.port, knownHostsFile=str(known))
    command = Command(f"echo ran >> {tmp_path}/ran; while echo up; do sleep 1; done")
    with pytest.raises(OutcomeUnknown):
        ssh.execute(ssh.node("n1"), command, lambda *_: relay.cut())
    assert ((tmp_path / "ran").read_text(), relay.accepted) == ("ran\n", 1)


def test_a_cut_is_unknown_even_if_paramiko_is_slow_to_admit_it(connect, relay, known, monkeypatch):
    unlink = paramiko.Channel._unlink
    monkeypatch.setattr(paramiko.Channel, "_unlink", lambda self: (unlink(self), time.sleep(0.5)))
    ssh = connect(port=relay.port, knownHostsFile=str(known))
    with pytest.raises(OutcomeUnknown):
        ssh.execute(ssh.node("n1"), Command("echo up; sleep 5"), lambda *_: relay.cut())


def test_a_host_that_goes_silent_is_given_up(transport, relay, known):
    alive = {"serverAliveInterval": "1s", "serverAliveCountMax": 2}
    ssh = transport(port=relay.port, knownHostsFile=str(known), **alive)
    with pytest.raises(OutcomeUnknown):
        ssh.execute(ssh.node("n1"), Command("echo up; sleep 20"), lambda *_: relay.freeze())


def test_hosts_that_refuse_say_nothing_or_drop(transport, relay, known):
    with pytest.raises(Unreachable, match="refused"):
        sh(transport(port=free_port("127.70.0.1")), "true")
    relay.silent = True
    with pytest.raises(Unreachable, match="does not answer"):
        sh(transport(port=relay.port, connectTimeout="1s"), "true")
    assert relay.accepted == 1
    relay.silent, relay.drops = False, 1
    assert sh(transport(port=relay.port, knownHostsFile=str(known)), "true").exit_code == 0


@pytest.mark.parametrize(
    ("lines", "complaint"),
    [("", "not on file"), ("* {other}", "has changed"), ("* {key}\n@revoked * {key}", "revoked")],
)
def test_only_the_sites_file_vouches(transport, sshd, known, tmp_path, lines, complaint):
    known.write_text(lines.format(key=sshd.host_key, other=make_key(tmp_path / "other")) + "\n")
    lax = f"StrictHostKeyChecking no\nGlobalKnownHostsFile {sshd.known_hosts}\n"
    options = {"UserKnownHostsFile": str(sshd.known_hosts)}
    with pytest.raises(Unreachable, match=complaint):
        sh(transport(lax, knownHostsFile=str(known), options=options), "true")


def test_without_strict_checking_a_new_key_is_recorded(transport, sshd, known, tmp_path):
    known.write_text("# no newline")
    ssh = transport(knownHostsFile=str(known), strictHostKeyChecking=False)
    assert [sh(ssh, "true").exit_code for _ in range(2)] == [0, 0]
    assert known.read_text().splitlines()[1:] == [f"[127.70.0.1]:{sshd.port} {sshd.host_key}"]
    known.write_text(f"* {make_key(tmp_path / 'other')}\n")
    with pytest.raises(Unreachable, match="has changed"):
        sh(ssh, "true")


def test_a_one_time_host_key_and_identity(transport, other_sshd, sshd):
    installer, ssh = other_sshd(), transport()
    to = replace(ssh.node("n1"), port=installer.port, host_key=installer.host_key)
    with pytest.raises(Unreachable, match="no key was accepted"):
        ssh.run(to, ["true"])
    to = replace(to, identity=str(installer.directory / "id_ed25519"))
    assert ssh.run(to, ["true"]).exit_code == 0
    with pytest.raises(Unreachable, match="has changed"):
        ssh.run(replace(to, port=sshd.port), ["true"])


def test_ssh_config_applies(transport, other_sshd, monkeypatch):
    server = other_sshd("AcceptEnv SENT GIVEN UNSENT")
    monkeypatch.setenv("SENT", "1")
    monkeypatch.setenv("UNSENT", "3")
    config = "Host 127.70.0.1\n HostName 127.70.0.5\n SetEnv GIVEN=2\n"
    ssh = transport(config, to=server, sendEnv=["SENT"])
    said = sh(ssh, "echo $SENT $GIVEN $UNSENT $SSH_CONNECTION").stdout.split()
    assert (said[:2], said[4]) == ([b"1", b"2"], b"127.70.0.5")


def test_a_proxy_command_carries_the_connection(way, sshd, tmp_path):
    jump = f"ssh -F {sshd.ssh_config} -oUserKnownHostsFile={sshd.known_hosts} 127.70.0.8"
    config = f"ProxyCommand sh -c 'echo %h > {tmp_path}/used; exec {jump} -W %h:%p'\n"
    assert sh(way(config), "true", "n2").exit_code == 0
    assert (tmp_path / "used").read_text() == "127.70.0.2\n"


def test_a_key_in_the_agent_is_used(way, sshd, stack, tmp_path, monkeypatch):
    monkeypatch.setenv("SSH_AUTH_SOCK", "")
    agent = stack.enter_context(subprocess.Popen(["ssh-agent", "-Ds"], stdout=subprocess.PIPE))
    stack.callback(agent.send_signal, signal.SIGTERM)
    monkeypatch.setenv("SSH_AUTH_SOCK", agent.stdout.readline().decode().split(";")[0][14:])
    subprocess.run(["ssh-add", "-q", sshd.directory / "id_ed25519"], check=True)
    options = {"IdentityFile": "none"}
    assert sh(way(include=[], port=sshd.port, options=options), "true").exit_code == 0
    with pytest.raises(Unreachable, match="no key was accepted"):
        sh(way(include=[], port=sshd.port, options=options | {"IdentitiesOnly": "yes"}), "true")


def test_many_nodes_share_one_connection_to_a_jump_host(way, other_sshd, sshd, known):
    bastion = other_sshd("MaxStartups 10:30:100")
    known.write_text(sshd.known_hosts.read_text() + bastion.known_hosts.read_text())
    hosts = {
        "jump": {
            "host": ADDRESSES[0],
            "options": {"IdentityFile": f"{bastion.directory}/id_ed25519"},
        }
    }
    ssh = way(hosts=hosts, proxyJump=f"jump:{bastion.port}", knownHostsFile=str(known))
    with ThreadPoolExecutor(16) as threads:
        codes = list(threads.map(lambda n: sh(ssh, "true", f"n{n % 8 + 1}").exit_code, range(16)))
    assert (codes, logins(bastion)) == ([0] * 16, 1)


def test_jump_hosts_of_ssh_config_are_chained_and_checked(transport, sshd, known):
    config = "Host 127.70.0.1\n ProxyJump 127.70.0.7,127.70.0.8\n"
    lines = [f"[127.70.0.{n}]:{sshd.port} {sshd.host_key}\n" for n in (1, 7, 8)]
    known.write_text("".join(lines))
    ssh = transport(config, knownHostsFile=str(known))
    argv = [*ssh.openssh_argv(ssh.node("n1")), "true"]
    assert sh(ssh, "true").exit_code == subprocess.call(argv) == 0
    known.write_text("".join(lines[:2]))
    with pytest.raises(Unreachable, match=r"jump host 127\.70\.0\.8: .*not on file"):
        sh(ssh, "true")
    assert subprocess.call(argv) == 255


def test_forwarding_through_a_role(transport):
    ssh = transport(hosts={"mgmt": {"host": ADDRESSES[0]}})
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        with ssh.forward(ssh.role("mgmt"), "127.0.0.1", port) as near, listener.accept()[0] as far:
            near.sendall(b"ping")
            far.sendall(far.recv(4).upper())
            assert near.recv(4) == b"PING"
    with pytest.raises(Unreachable, match="cannot connect to port"):
        ssh.forward(ssh.role("mgmt"), "127.0.0.1", port)


def test_a_kept_connection_is_reused_by_the_same_caller_only(kept, tmp_path):
    first = sh(kept(), CLIENT_PORT).stdout
    assert sh(kept(), CLIENT_PORT).stdout == first
    make_key(tmp_path / "second")
    others = [
        sh(kept(f"IdentityFile {tmp_path}/second\n"), CLIENT_PORT).stdout,
        *(sh(kept(proxyJump=f"127.70.0.{n}"), CLIENT_PORT).stdout for n in (7, 8)),
    ]
    assert len({first, *others}) == 4


@pytest.mark.parametrize("how", ["cut", "freeze"])
@pytest.mark.parametrize("behind_jump", [False, True])
def test_after_a_reboot_the_next_command_runs_once(kept, relay, tmp_path, how, behind_jump):
    route = {"proxyJump": f"127.70.0.1:{relay.port}"} if behind_jump else {"port": relay.port}
    sh(kept(**route), "true")
    getattr(relay, how)()
    assert sh(kept(**route), f"echo ran >> {tmp_path}/ran; cat {tmp_path}/ran").stdout == b"ran\n"
    assert relay.accepted == 2


def test_removing_a_key_ends_its_kept_connection(kept, known):
    ssh = kept()
    sh(ssh, "true")
    known.write_text("")
    with pytest.raises(Unreachable, match="not on file"):
        sh(ssh, "true")
