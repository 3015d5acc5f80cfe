import base64
import os
import random
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusterctl.errors import ConfigError
from clusterctl.ssh.host_key_file import rewrite
from clusterctl.ssh.known_hosts import HostKey, KnownHosts, hashed_name
from tests.lab.programs import require


def key(number):
    return HostKey("ssh-ed25519", b"\0\0\0\x0bssh-ed25519\0\0\0\x20" + number.to_bytes(32))


def hashed(name):
    return hashed_name(name, random.Random(name).randbytes(20))


A, B, C = (key(number).text for number in (1, 2, 3))


@pytest.fixture
def file(tmp_path):
    return tmp_path / "known_hosts"


def test_it_finds_the_lines_that_ssh_keygen_finds(file):
    dice = random.Random(4)
    names = ["n1", "n2", "n10", "n1.hpc", "n1xhpc", "10.0.0.1", "::1", "[n1]:2222", "[::1]:2222"]
    patterns = [*names, "N1", "n?", "n*", "*.HPC", "*", "!n1", "!n?", "[n*]:2222", "n[12]", ""]
    lines = []
    for number in range(300):
        listed = ",".join(dice.choices(patterns, k=dice.randint(1, 3))) or "x"
        hosts = hashed(dice.choice(names)) if dice.random() < 0.2 else listed
        front = dice.choice(["", "", " ", "\t", "#", "@revoked ", "@cert-authority "])
        back = dice.choice(["", "\r", " a comment", " caf\xe9 \x85 \x0c n1", "\n"])
        lines.append(front + hosts + dice.choice([" ", "\t", "  "]) + key(number).text + back)
    file.write_bytes("\n".join(lines).encode("latin-1"))
    known = KnownHosts([str(file)])
    for name in [*names, "other", *names]:
        argv = [require("ssh-keygen"), "-F", name, "-f", file]
        found = re.findall(rb"found: line (\d+)", subprocess.run(argv, capture_output=True).stdout)
        assert found
        assert [entry.number for entry in known.entries_for(name)] == list(map(int, found)), name


def test_fingerprints_are_those_of_ssh_keygen(file):
    file.write_text(f"n1 {A}\n")
    listed = subprocess.run([require("ssh-keygen"), "-lf", file], capture_output=True, text=True)
    assert listed.stdout.split()[1] == key(1).fingerprint


@pytest.mark.parametrize("written", [str, hashed])
@pytest.mark.parametrize(
    ("name", "offered", "verdict"),
    [
        ("n1", 1, "trusted"),
        ("n1", 2, "changed"),
        ("n2", 3, "revoked"),
        ("n3", 1, "unlisted"),
        ("[n1]:2222", 1, "trusted"),
        ("[n1]:2222", 2, "unlisted"),
        ("[n1]:2200", 1, "changed"),
    ],
)
def test_verdicts(file, written, name, offered, verdict):
    n1, n2, n3, port = map(written, ("n1", "n2", "n3", "[n1]:2200"))
    file.write_text(f"{n1} {A}\n{n2} {C}\n@revoked {n2} {C}\n@cert-authority {n3} {A}\n{port} {B}")
    assert KnownHosts([str(file)]).judge(name, key(offered)) == verdict


@pytest.mark.parametrize(
    "line",
    [
        "<<<<<<< HEAD",
        f"@revoke n1 {A}",
        f"n1 {A[:-4]}",
        f"n1 {A.replace('ssh-ed25519', 'ssh-rsa')}",
        f"|1|c2FsdA==|bWFj {A}",
        A,
    ],
)
def test_a_damaged_file_is_an_error_and_is_not_rewritten(file, line):
    file.write_text(text := f"n2 {B}\n{line}\n")
    with pytest.raises(ConfigError, match="known_hosts:2: this is not a host key line"):
        rewrite(str(file), {"n2": []}, {})
    assert file.read_text() == text


def test_old_and_future_key_types_are_no_damage(file):
    future = base64.b64encode(b"\0\0\0\3new\0\0\0\1x").decode()
    file.write_text(f"\ufeffn1 {A}\nn1 1024 35 1234567\nn1 new {future}\n")
    assert [k.kind for k in KnownHosts([str(file)]).keys_for("n1")] == ["ssh-ed25519", "new"]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_removing_a_host_leaves_all_else_as_it_was(file, ending):
    kept = [f"# n1 {A}", "", f"n* {A}", f"@revoked n1 {B}", f"@cert-authority n1 {C}"]
    kept += [f"{hashed('n2')}\t{A}  caf\xe9", f"n10 {A}"]
    gone = [f"n1 {A}", f"{hashed('n1')} {A}", f"N1,10.0.0.1 {B} both ours"]
    file.write_bytes(ending.join([*gone, *kept, f" n0,n1,n3  {A} shared"]).encode("latin-1"))
    file.chmod(0o660)
    assert rewrite(str(file), {"n1": [], "n4": []}, {"n1": ["10.0.0.1"]}) == {"n1"}
    assert file.read_bytes() == ending.join([*kept, f" n0,n3  {A} shared"]).encode("latin-1")
    assert {path.stat().st_mode & 0o777 for path in file.parent.glob("known*")} == {0o660}


def test_recording_keeps_lines_that_are_right_and_the_way_names_are_written(file):
    file.write_text(f"n1 {A} stays\nn2,10.0.0.2 {A}\n{hashed('n3')} {A}")
    wanted = {"n1": [key(1)], "n2": [key(2)], "n3": [key(3)]}
    assert rewrite(str(file), wanted, {"n2": ["10.0.0.2"]}) == {"n2", "n3"}
    first, second, third = file.read_text().splitlines()
    assert (first, second, third[:3]) == (f"n1 {A} stays", f"n2,10.0.0.2 {B}", "|1|")
    found = subprocess.run([require("ssh-keygen"), "-F", "n3", "-f", file], capture_output=True)
    assert C.encode() in found.stdout


def test_writers_at_the_same_time_lose_nothing(file):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda n: rewrite(str(file), {f"n{n}": [key(n)]}, {}), range(40)))
    assert set(file.read_text().splitlines()) == {f"n{n} {key(n).text}" for n in range(40)}
    assert not [name for name in os.listdir(file.parent) if name.startswith(".")]


def test_a_device_is_never_replaced_by_a_file(file):
    os.mkfifo(file)
    with pytest.raises(ConfigError, match="regular file"):
        rewrite(str(file), {"n1": [key(1)]}, {})
