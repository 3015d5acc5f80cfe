"""With `transport: auto`, what only OpenSSH can do is left to it, and nothing else."""

import subprocess
import tempfile

import pytest

from clusterctl.errors import Unreachable
from tests.lab.sshd import USER, make_key


def client_of(ssh, server):
    """Who logged in, according to the server."""
    assert ssh.run(ssh.node("n1"), ["true"]).exit_code == 0
    last = (server.directory / "log").read_text().rpartition("remote software version ")[2]
    return last.partition("_")[0]


def keygen(*argv):
    subprocess.run(["ssh-keygen", "-q", *argv], check=True, capture_output=True)


@pytest.fixture
def start(other_sshd):
    return lambda config="": other_sshd(f"LogLevel DEBUG1\n{config}")


@pytest.mark.parametrize(
    ("server_config", "client_config", "client"),
    [
        ("", "", "paramiko"),
        ("KexAlgorithms curve25519-sha256", "Compression yes", "paramiko"),
        ("Ciphers chacha20-poly1305@openssh.com", "", "OpenSSH"),
        ("", "Ciphers chacha20-poly1305@openssh.com", "OpenSSH"),
        ("", "BindAddress 127.0.0.1", "OpenSSH"),
    ],
)
def test_who_connects(connect, start, server_config, client_config, client):
    server = start(server_config)
    assert client_of(connect(client_config, to=server), server) == client


def test_legacy_algorithms_are_offered_only_where_the_site_says_so(connect, start):
    server = start("Ciphers aes128-cbc")
    ssh = connect(to=server, hosts={"old": {"host": "127.70.0.1", "legacyAlgorithms": True}})
    with pytest.raises(Unreachable, match="no matching cipher"):
        ssh.run(ssh.node("n1"), ["true"])
    assert ssh.run(ssh.role("old"), ["true"]).exit_code == 0


def test_a_host_with_only_sha1_is_reached_and_scanned(connect, start):
    server = start("KexAlgorithms diffie-hellman-group14-sha1")
    ssh = connect(to=server, hosts={"old": {"host": "127.70.0.1", "legacyAlgorithms": True}})
    assert ssh.run(ssh.role("old"), ["true"]).exit_code == 0
    assert [key.text for key in ssh.offered_keys(ssh.role("old"))] == [server.host_key]


def test_a_host_certificate(connect, start, known, tmp_path):
    authority, _ = make_key(tmp_path / "ca"), make_key(tmp_path / "host")
    keygen("-s", tmp_path / "ca", "-I", "n1", "-h", "-n", "127.70.0.1", tmp_path / "host.pub")
    server = start(f"HostKey {tmp_path}/host\nHostCertificate {tmp_path}/host-cert.pub")
    known.write_text(f"@cert-authority * {authority}\n")
    assert client_of(connect(to=server, knownHostsFile=str(known)), server) == "OpenSSH"
    ssh = connect(to=server, knownHostsFile=str(known), transport="paramiko")
    with pytest.raises(Unreachable, match="certificates need OpenSSH"):
        ssh.run(ssh.node("n1"), ["true"])


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa", "rsa"])
def test_a_user_certificate_stays_on_the_fast_path(connect, start, tmp_path, kind):
    make_key(tmp_path / "ca"), make_key(tmp_path / "user", kind)
    keygen("-s", tmp_path / "ca", "-I", "me", "-n", USER, tmp_path / "user.pub")
    server = start(f"TrustedUserCAKeys {tmp_path}/ca.pub\nAuthorizedKeysFile none")
    assert client_of(connect(f"IdentityFile {tmp_path}/user", to=server), server) == "paramiko"


@pytest.fixture
def locked(start, tmp_path, monkeypatch):
    """A server whose user key has a passphrase. The file `asked` counts the questions."""
    server, askpass = start(), tmp_path / "askpass"
    keygen("-p", "-a", "1", "-N", "open sesame", "-f", server.directory / "id_ed25519")
    askpass.write_text(f"#!/bin/sh\necho asked >> {tmp_path}/asked\necho open sesame\n")
    askpass.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(askpass))
    monkeypatch.setenv("SSH_ASKPASS_REQUIRE", "force")
    return server


def test_a_passphrase_is_asked_for_once(connect, locked, tmp_path):
    ssh = connect(to=locked, keepConnections="2m")
    assert [client_of(ssh, locked) for _ in range(2)] == ["OpenSSH"] * 2
    assert (tmp_path / "asked").read_text() == "asked\n"


def test_with_control_master_one_answer_serves_later_commands(connect, locked, tmp_path, stack):
    hosts = {"gate": {"host": "127.70.0.1", "controlMaster": True}}
    path = f"{stack.enter_context(tempfile.TemporaryDirectory())}/%C"
    for _ in range(2):
        ssh = connect(to=locked, hosts=hosts, keepConnections="2m", controlPath=path)
        assert ssh.run(ssh.role("gate"), ["true"]).exit_code == 0
        ssh.close()
    subprocess.run(ssh.openssh_argv(ssh.role("gate"), "-O", "exit"), check=True)
    assert (tmp_path / "asked").read_text() == "asked\n"


def test_a_changed_key_or_a_refused_login_gets_no_second_try(connect, relay, known, tmp_path):
    ssh = connect(port=relay.port, knownHostsFile=str(known))
    with pytest.raises(Unreachable, match="no key was accepted"):
        ssh.run(ssh.node("n1", "nobody-here"), ["true"])
    known.write_text(f"* {make_key(tmp_path / 'other')}\n")
    with pytest.raises(Unreachable, match="has changed"):
        ssh.run(ssh.node("n1"), ["true"])
    assert relay.accepted == 2


def test_the_kind_of_key_behind_a_hashed_name_is_found(connect, start, known, tmp_path):
    ecdsa = make_key(tmp_path / "ecdsa", "ecdsa")
    server = start(f"HostKey {tmp_path}/ecdsa")
    known.write_text(f"[127.70.0.1]:{server.port} {ecdsa}\nelsewhere {server.host_key}\n")
    keygen("-H", "-f", known)
    ssh = connect(to=server, knownHostsFile=str(known))
    assert client_of(ssh, server) == "paramiko"
    assert {key.text for key in ssh.offered_keys(ssh.node("n1"))} == {ecdsa, server.host_key}


@pytest.mark.parametrize("needy", ["127.70.0.1", "127.70.0.8"], ids=["node", "jump host"])
def test_only_one_host_on_the_way_needs_openssh(connect, start, needy):
    server = start()
    config = f"Host {needy}\n Ciphers chacha20-poly1305@openssh.com\n"
    ssh = connect(config, to=server, proxyJump="127.70.0.8")
    assert client_of(ssh, server) == ("OpenSSH" if needy == "127.70.0.1" else "paramiko")
