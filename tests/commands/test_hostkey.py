import subprocess

import pytest

from tests.harness import finish
from tests.lab.sshd import make_key, running_sshd

NODES = [
    {"nodes": "n[1-6]", "address": "127.70.0.[1-6]"},
    {"nodes": "dead", "address": "127.70.9.9"},
]


@pytest.fixture
def known(tmp_path):
    return tmp_path / "known_hosts"


@pytest.fixture
def site(clusterctl, sshd, known):
    clusterctl.site(
        NODES,
        ssh=sshd.settings() | {"knownHostsFile": str(known)},
        hosts={"login": {"host": "127.70.0.8"}, "wlm": {"host": "127.70.0.6"}},
        safety={"protectedHosts": ["n6"]},
    )
    return clusterctl


@pytest.fixture
def other(tmp_path):
    return make_key(tmp_path / "other")


@pytest.fixture
def name(sshd):
    return lambda number: f"[127.70.0.{number}]:{sshd.port}"


def fingerprint(public_key_file):
    return subprocess.check_output(["ssh-keygen", "-lf", public_key_file], text=True).split()[1]


def test_scan_shows_what_ssh_keygen_would_and_writes_nothing(site, sshd, known):
    result = site("hostkey", "scan", "n1,dead", "--role", "login", "-o", "json")
    assert result.by_node() == {"127.70.0.8": "ok", "dead": "unreachable", "n1": "ok"}
    [key] = result.by_node("keys")["n1"]
    assert (key["key"], result.code, known.exists()) == (sshd.host_key, 3, False)
    assert fingerprint(sshd.directory / "host_key.pub") in site("hostkey", "scan", "n1").out


def test_verify_tells_the_four_cases_apart(site, sshd, known, other, name):
    known.write_text(
        f"{name(1)},{name(4)} {sshd.host_key}\n{name(2)} {other}\n"
        f"@revoked {name(4)} {sshd.host_key}\n"
    )
    result = site("hostkey", "verify", "-n", "n[1-4]", "-o", "json")
    assert list(result.by_node("verdict").values()) == ["trusted", "changed", "unlisted", "revoked"]
    assert (list(result.by_node().values()), result.code) == (["ok", *["failed"] * 3], 1)


def test_refresh_shows_the_keys_then_writes_them_and_keeps_all_else(site, sshd, known, other, name):
    kept = f"# ours\n*.example.org {other} a comment\n@revoked {name(4)} {sshd.host_key}\n"
    before = f"{kept}{name(2)} {other}\n[127.70.9.9]:{sshd.port} {other}\n"
    known.write_text(before)
    rehearsal = site("hostkey", "refresh", "n[1-2]", "--dry-run")
    new = f"ssh-ed25519 {fingerprint(sshd.directory / 'host_key.pub')}"
    assert f"n1: NEW {new}\nn2: REPLACED by {new}" in rehearsal.err
    assert site("hostkey", "refresh", "n[1-2]").code == 2
    assert known.read_text() == before

    result = site("hostkey", "refresh", "n[1-2,4],dead", "-y", "-o", "json")
    assert result.by_node() == {"dead": "unreachable", "n1": "ok", "n2": "ok", "n4": "failed"}
    assert known.read_text() == (
        f"{kept}[127.70.9.9]:{sshd.port} {other}\n"
        f"{name(1)} {sshd.host_key}\n{name(2)} {sshd.host_key}\n"
    )
    assert site("login", "n2", "--", "true").code == 0
    again = site("hostkey", "refresh", "n1", "-y", "-o", "json")
    assert again.by_node("changed") == {"n1": False}


def test_a_hashed_file_stays_hashed_and_ssh_keygen_finds_the_key(site, sshd, known, other, name):
    known.write_text(f"{name(1)} {other}\n{name(2)} {other}\n")
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    assert site("hostkey", "refresh", "n1", "-y").code == 0
    found = subprocess.check_output(["ssh-keygen", "-F", name(1), "-f", known], text=True)
    assert (sshd.host_key in found, other in found) == (True, False)
    assert "127.70" not in known.read_text()
    listed = site("hostkey", "list", "n[1-3]", "-o", "json")
    assert listed.by_node("source") == {"n1": f"{known}:2", "n2": f"{known}:1"}
    assert "No key is on file for n3" in listed.err
    assert len(site("hostkey", "list", "-o", "json").json()) == 2


def test_colleagues_who_refresh_at_once_lose_nothing(site, known):
    processes = [site.start("hostkey", "refresh", f"n{n}", "-y") for n in range(1, 5)]
    assert [finish(process).code for process in processes] == [0] * 4
    assert len(known.read_text().splitlines()) == 4


def test_remove_ends_access_and_says_when_a_pattern_still_vouches(site, sshd, known, name):
    pattern = f"[127.70.?.2]:{sshd.port} {sshd.host_key}\n"
    known.write_text(f"{pattern}{name(1)},{name(3)} {sshd.host_key}\n")
    assert site("exec", "-n", "n1", "--", "true").code == 0
    result = site("hostkey", "remove", "n[1-2,4]", "-y", "-o", "json")
    assert result.by_node() == {"n1": "ok", "n2": "failed", "n4": "ok"}
    assert result.by_node("changed") == {"n1": True, "n2": False, "n4": False}
    assert f"{known}:1 still vouches" in result.by_node("error")["n2"]
    assert known.read_text() == f"{pattern}{name(3)} {sshd.host_key}\n"
    assert site("exec", "-n", "n1", "--", "true").code == 3


def test_a_role_needs_no_inventory_entry_but_can_be_protected(site, known, name):
    assert site("hostkey", "refresh", "--role", "login", "-y").code == 0
    refused = site("hostkey", "refresh", "--role", "wlm", "-y")
    assert (refused.code, "protected: n6" in refused.err) == (2, True)
    assert known.read_text().split()[::3] == [name(8)]


@pytest.mark.parametrize("command", ["list", "scan", "verify", "refresh", "remove"])
def test_a_damaged_file_is_an_error_and_stays_as_it_is(site, known, command):
    known.write_text("<<<<<<< HEAD\n")
    result = site("hostkey", command, "n1", "-y")
    assert (result.code, known.read_text()) == (2, "<<<<<<< HEAD\n")
    assert f"{known}:1" in result.err


def test_a_host_with_several_keys_and_a_certificate(clusterctl, known, tmp_path, other):
    authority, ecdsa = make_key(tmp_path / "ca"), make_key(tmp_path / "ecdsa", "ecdsa")
    sign = ["ssh-keygen", "-q", "-s", tmp_path / "ca", "-h", "-I", "n", "-n", "127.70.0.1"]
    subprocess.run([*sign, tmp_path / "ecdsa.pub"], check=True)
    config = f"HostKey {tmp_path}/ecdsa\nHostCertificate {tmp_path}/ecdsa-cert.pub"
    with running_sshd(tmp_path / "sshd", config=config) as sshd:
        clusterctl.site(NODES, ssh=sshd.settings() | {"knownHostsFile": str(known)})
        second, third = (f"[127.70.0.{n}]:{sshd.port}" for n in (2, 3))
        known.write_text(
            f"@cert-authority [127.70.0.1]:{sshd.port} {authority}\n"
            f"{second},{third} {ecdsa}\n{third} {other}\n"
        )
        result = clusterctl("hostkey", "verify", "n[1-3]", "-o", "json")
    assert result.by_node("verdict") == {"n1": "trusted", "n2": "trusted", "n3": "changed"}
    assert {key["key"] for key in result.by_node("keys")["n2"]} == {ecdsa, sshd.host_key}
