import base64
import subprocess

import pytest

from tests.harness import document
from tests.lab.hosts import OWN
from tests.lab.programs import require
from tests.lab.sops import encrypt, make_age_key
from tests.lab.sshd import ADDRESSES, USER

MUNGE = bytes(range(256)) * 600
NODES = [{"nodes": f"n{n}", "address": ADDRESSES[n - 1]} for n in (1, 2, 3)]


@pytest.fixture
def site(hosts, clusterctl, tmp_path):
    recipient = make_age_key(tmp_path / "age.key")
    keytabs = {"keytab-n1": "first keytab", "keytab-n2": "second keytab"}
    binary = {"munge": base64.b64encode(MUNGE).decode()}
    encrypt(
        clusterctl.write("s.yaml", document("Secret", data=keytabs, binaryData=binary)), recipient
    )
    age = [require("age"), "-r", recipient, "-o", tmp_path / "token.age"]
    subprocess.run(age, input=b"a token", check=True)
    sops = tmp_path / "sops"
    sops.write_text(f'#!/bin/sh\necho "$*" >>{sops}.log\nexec {require("sops")} "$@"\n')
    sops.chmod(0o755)
    workstation = {"identities": [str(tmp_path / "age.key")], "sopsBinary": str(sops)}
    clusterctl.write("desk.yaml", document("Workstation", spec=workstation))
    secrets = [
        {"target": f"{OWN}/etc/munge key", "secretRef": {"name": "test", "key": "munge"}},
        {"target": f"{OWN}/keytab", "secretRef": {"name": "test", "key": "keytab-{name}"}},
        {"target": f"{OWN}/token", "source": f"{tmp_path}/token.age", "nodes": "n2"},
    ]
    secrets[0] |= {"mode": "0400", "owner": USER}
    cinc = {"secrets": secrets, "user": USER}
    clusterctl.site(NODES, services={"cinc": cinc}, **hosts.settings())
    return [hosts.folder(address) for address in ADDRESSES[:3]]


def test_each_node_gets_its_own_files_in_one_command(site, clusterctl, hosts, tmp_path, home):
    result = clusterctl("secrets", "push", "n[1-2]", "-y", "-v")
    assert result.code == 0, result
    assert (site[0] / "etc/munge key").read_bytes() == MUNGE
    assert (site[0] / "etc/munge key").stat().st_mode & 0o777 == 0o400
    assert [(n / "keytab").read_text() for n in site[:2]] == ["first keytab", "second keytab"]
    assert (site[1] / "token").read_text() == "a token"
    assert (site[1] / "token").stat().st_mode & 0o777 == 0o600
    assert not (site[0] / "token").exists()
    assert [len(hosts.sessions(address)) for address in ADDRESSES[:2]] == [1, 1]
    assert (tmp_path / "sops.log").read_text().count("--decrypt ") == 1
    stored = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"first keytab" not in stored + (result.out + result.err).encode()


def test_a_node_without_its_key_stops_the_push(site, clusterctl, hosts):
    result = clusterctl("secrets", "push", "n[1-3]", "-y")
    assert result.code == 2
    assert "n3: " in result.err
    assert not hosts.sessions(ADDRESSES[0])


def test_a_cut_stream_leaves_the_old_file(site, clusterctl, hosts):
    (site[0] / "keytab").write_text("old")
    hosts.program("head", '[ "$2" -gt 100 ] || set -- -c 5; exec /usr/bin/head "$@"', ADDRESSES[0])
    result = clusterctl("secrets", "push", "n1", "-y", "-o", "json")
    assert result.by_node("secrets") == {"n1": [f"{OWN}/etc/munge key"]}
    assert "did not arrive whole" in result.by_node("error")["n1"]
    assert (site[0] / "keytab").read_text() == "old"
    assert not list(site[0].glob(".clusterctl*"))
