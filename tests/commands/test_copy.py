import os
import signal

import pytest

from tests.harness import finish
from tests.lab.programs import wait_until

NODES = [{"nodes": "n[1-4]", "address": "127.70.0.[1-4]"}]


@pytest.fixture
def site(clusterctl, sshd):
    clusterctl.site(NODES, ssh=sshd.settings(), safety={"protectedHosts": ["n4"]})
    return clusterctl


@pytest.fixture
def node(tmp_path):
    (tmp_path / "node").mkdir()
    return tmp_path / "node"


@pytest.fixture
def tree(tmp_path):
    top = tmp_path / "it's a $tree"
    (top / "sub/empty").mkdir(parents=True)
    (top / "sub" / ("long" * 50)).write_bytes(bytes(range(256)) * 9)
    (top / os.fsdecode(b"-odd\xff\n")).write_text("odd")
    (top / "run").write_text("#!/bin/sh\n")
    (top / "run").chmod(0o751)
    (top / "sub/link").symlink_to("../run")
    os.link(top / "run", top / "twin")
    return top


def listing(top):
    def state(path):
        if path.is_symlink():
            return os.readlink(path)
        return path.is_file() and path.read_bytes(), path.stat().st_mode

    return {path.relative_to(top): state(path) for path in top.rglob("*")}


def test_a_new_file_takes_the_mode_and_a_replaced_one_keeps_its_own(site, node, tmp_path):
    source, content = tmp_path / "motd", os.urandom(3_000_000)
    source.write_bytes(content)
    source.chmod(0o750)
    result = site("copy", "-n", "n[1-3]", "motd", node, "-o", "json")
    assert result.by_node("bytes") == dict.fromkeys(("n1", "n2", "n3"), len(content))
    assert listing(node) == {source.relative_to(tmp_path): (content, 0o100750)}
    (node / "motd").chmod(0o600)
    source.write_text("new")
    assert site("copy", "-n", "n1", "motd", node / "motd").code == 0
    assert list(listing(node).values()) == [(b"new", 0o100600)]


def test_a_tree_goes_up_and_comes_back_the_same(site, node, tree, tmp_path):
    assert site("copy", "-n", "n1", "-R", tree, node / "named").code == 0
    assert listing(node / "named") == listing(tree)
    assert site("copy", "-n", "n1", "-R", tree, tree / "run", node).code == 0
    assert (node / "run").exists()
    result = site("copy", "-n", "n[1-2]", "--download", "-R", node / tree.name, "back")
    assert result.code == 0, result.out
    assert listing(tmp_path / "back/n1" / tree.name) == listing(tree)
    assert listing(tmp_path / "back/n2" / tree.name) == listing(tree)


def test_a_path_that_is_not_absolute_starts_at_home(site, sshd, tmp_path):
    (tmp_path / "note").write_text("hello")
    assert site("copy", "-n", "n1", "note", "~/copied note").code == 0
    assert (sshd.directory / "home/copied note").read_text() == "hello"
    assert site("copy", "-n", "n1", "--download", "copied note", "/proc/version", "back").code == 0
    assert (tmp_path / "back/n1/copied note").read_text() == "hello"
    assert (tmp_path / "back/n1/version").read_text().startswith("Linux version")


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["-n", "n1", "site/site.yaml", "missing"], "missing: No such file"),
        (["-n", "n1", "-r", "site"], "add --recursive"),
        (["-n", "n1", "site/site.yaml", "./site/site.yaml"], "one would replace the other"),
        (["-n", "n1", "/proc/version"], "no fixed size"),
        (["-n", "n1"], "name a source and a target"),
        (["-n", "n[3-4]", "site/site.yaml"], "protected: n4"),
        (["-n", "n1", "--download", "/"], "has no name"),
        (["-n", "n1", "--download", "n2:/etc/hostname"], "name the nodes with -n"),
    ],
)
def test_one_gap_stops_the_whole_copy(site, node, arguments, complaint):
    result = site("copy", *arguments, node)
    assert (result.code, os.listdir(node)) == (2, [])
    assert complaint in result.err


def test_a_dry_run_copies_nothing(site, node):
    result = site("copy", "-n", "n1", "--dry-run", "site/site.yaml", node)
    assert (result.code, os.listdir(node)) == (0, [])
    assert "1 file of" in result.err


def test_the_nodes_refusal_is_a_failure_with_its_reason(site, node, tmp_path):
    up = site("copy", "-n", "n1", "-o", "json", "site/site.yaml", node / "no/such")
    assert (up.code, up.by_node()) == (1, {"n1": "failed"})
    assert "No such file" in up.by_node("error")["n1"]
    down = site("copy", "-n", "n1", "-o", "json", "--download", node, "back")
    assert "add --recursive" in down.by_node("error")["n1"]
    assert not (tmp_path / "back").exists()


def test_an_interrupted_copy_leaves_the_old_file(site, node, tmp_path):
    with open(tmp_path / "image", "wb") as image:
        image.truncate(2**34)
    (node / "image").write_text("old")
    process = site.start("copy", "-n", "n1", "-o", "json", "image", node)
    wait_until(lambda: list(node.glob(".clusterctl.*/image")), "the copy to start")
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert (result.code, result.by_node()) == (130, {"n1": "unknown"})
    wait_until(lambda: os.listdir(node) == ["image"], "the node to clean up")
    assert (node / "image").read_text() == "old"


def test_a_target_in_the_form_of_scp_goes_to_no_other_node(site, sshd):
    result = site("copy", "site/site.yaml", "n2:", env={"CLUSTERCTL_NODES": "n1"})
    assert (result.code, (sshd.directory / "home/n2:").exists()) == (2, False)


def test_a_missing_source_does_not_cost_the_others(site, node, tmp_path):
    (node / "there").write_text("here")
    sources = (node / "missing", node / "there")
    result = site("copy", "-n", "n1", "-o", "json", "--download", *sources, "back")
    assert (result.by_node(), result.by_node("files")) == ({"n1": "failed"}, {"n1": 1})
    assert "missing': No such file" in result.by_node("error")["n1"]
    assert os.listdir(tmp_path / "back/n1") == ["there"]


def test_an_interrupted_download_leaves_nothing(site, node, tmp_path):
    with open(node / "image", "wb") as image:
        image.truncate(2**34)
    process = site.start("copy", "-n", "n1", "--download", node / "image", "back")
    wait_until(lambda: list(tmp_path.glob("back/n1/.image.*")), "the download to start")
    process.send_signal(signal.SIGINT)
    assert (finish(process).code, os.listdir(tmp_path / "back/n1")) == (130, [])


def test_a_source_that_changes_on_the_way_is_not_placed(site, node, tmp_path):
    with open(tmp_path / "image", "wb") as image:
        image.truncate(2**34)
    process = site.start("copy", "-n", "n1", "-o", "json", "image", node)
    wait_until(lambda: list(node.glob(".clusterctl.*/image")), "the copy to start")
    os.utime(tmp_path / "image", (1, 1))
    result = finish(process)
    assert result.by_node() == {"n1": "failed"}
    assert "changed while it was being copied" in result.by_node("error")["n1"]
    wait_until(lambda: not os.listdir(node), "the node to clean up")
