import os
import shutil
import signal
import stat
from pathlib import Path

import pytest

from tests.harness import document, finish
from tests.lab.programs import ROOT, wait_until

NODES = [{"nodes": "n[1-3]", "address": "127.70.0.[1-3]"}]


@pytest.fixture
def site(clusterctl, sshd):
    clusterctl.site(NODES, ssh=sshd.settings())
    return clusterctl


def kept(site, key="host"):
    return [row[key] for row in site("connections", "list", "-o", "json").json()]


def ended(pid):
    try:
        return not Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return True


def test_list_and_close(site, home):
    assert kept(site) == []
    site("exec", "-n", "n[1-3]", "--", "true", env={"A_PASSWORD": "hunter2"})
    (pid,) = set(kept(site, "pid"))
    assert b"hunter2" not in Path(f"/proc/{pid}/environ").read_bytes()
    (address,) = home.rglob("keeper-*.sock")
    assert [stat.S_IMODE(p.stat().st_mode) for p in (address, address.parent)] == [0o600, 0o700]
    site("connections", "close", "--dry-run")
    site("connections", "close", "n2")
    assert kept(site) == ["127.70.0.1", "127.70.0.3"]
    site("connections", "close")
    wait_until(lambda: ended(pid), "the keeper to end")
    assert not address.exists()


def test_unused_connections_close_and_zero_keeps_none(site, home):
    site("exec", "-n", "n1", "--set", "ssh.keepConnections=0s", "--", "true")
    assert not list(home.rglob("keeper-*.sock"))
    site("exec", "-n", "n1", "--set", "ssh.keepConnections=100ms", "--", "true")
    wait_until(lambda: not list(home.rglob("keeper-*.sock")), "the keeper to end")


def test_removing_a_key_closes_its_connection(site, sshd, tmp_path):
    known = tmp_path / "known"
    lines = [f"[127.70.0.{n}]:{sshd.port} {sshd.host_key}\n" for n in (1, 2)]
    known.write_text("".join(lines))
    site("exec", "-n", "n[1-2]", "--set", f"ssh.knownHostsFile={known}", "--", "true")
    known.write_text(lines[1])
    assert kept(site) == ["127.70.0.2"]


def test_when_the_keeper_dies_nothing_runs_twice_and_the_rest_goes_on(site, tmp_path):
    ran = tmp_path / "ran"
    text = f"echo >> {ran}; [ $(wc -l < {ran}) != 1 ] || while echo; do sleep 0.2; done"
    process = site.start("exec", "-n", "n[1-3]", "--fanout", "1", "-o", "json", "--script", text)
    wait_until(ran.exists, "the first command")
    os.kill(kept(site, "pid")[0], signal.SIGKILL)
    assert finish(process).by_node() == {"n1": "unknown", "n2": "ok", "n3": "ok"}
    assert ran.read_text() == "\n" * 3


def test_a_folder_that_others_can_enter_is_not_used(site, tmp_path):
    (tmp_path / "run/clusterctl").mkdir(parents=True, mode=0o755)
    result = site(
        "exec", "-n", "n1", "-v", "--", "true", env={"XDG_RUNTIME_DIR": f"{tmp_path}/run"}
    )
    assert (result.code, "is not private" in result.err) == (0, True)
    assert not list(tmp_path.rglob("keeper-*.sock"))


def test_two_contexts_share_no_connection(site, sshd):
    site.site(NODES, cluster={}, ssh=sshd.settings())
    contexts = [{"name": name, "cluster": "test"} for name in "ab"]
    site.write("config.yaml", document("Config", currentContext="a", contexts=contexts))
    for name in "aba":
        assert site("exec", "--context", name, "-n", "n1", "--", "true").code == 0
    assert kept(site) == ["127.70.0.1"] * 2


def test_an_upgrade_gets_a_new_keeper_and_the_old_one_can_still_be_emptied(site, tmp_path):
    installed = shutil.copytree(ROOT / "clusterctl", tmp_path / "installed/clusterctl")
    site.environment["PYTHONPATH"] = str(installed.parent)
    for _ in range(2):
        site("exec", "-n", "n1", "--", "true")
    with (installed / "ssh/pool.py").open("a") as source:
        source.write("# changed\n")
    site("exec", "-n", "n1", "--", "true")
    pids = kept(site, "pid")
    assert len(pids) == len(set(pids)) == 2
    site("connections", "close")
    wait_until(lambda: all(map(ended, pids)), "both keepers to end")
