"""The node's side of a copy, run by the shells that nodes have."""

import io
import os
import subprocess
import tarfile

import pytest

from clusterctl.ssh import placing
from tests.lab.programs import require, require_root

NOBODY = 65534


@pytest.fixture(params=["dash", "bash"])
def run(request):
    def run(argv, stdin=b"", **options):
        argv = [require(request.param), *argv[1:]]
        return subprocess.run(argv, input=stdin, capture_output=True, **options)

    return run


@pytest.fixture
def node(tmp_path):
    (tmp_path / "node").mkdir()
    return tmp_path / "node"


def state(path):
    return path.read_bytes(), path.stat().st_mode & 0o7777, path.stat().st_uid


def archive(files, whole=True):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in files.items():
            member = tarfile.TarInfo(f"tree/{name}")
            member.size, member.mode = len(content), 0o604
            tar.addfile(member, io.BytesIO(content))
        if whole:
            tar.addfile(tarfile.TarInfo("whole"))
    return stream.getvalue()


def test_set_file_makes_folders_and_imposes_mode_and_owner(run, node):
    require_root()
    path = node / "etc/new/key"
    assert run(placing.set_file(str(path), 3, 0o644), b"old").returncode == 0
    assert run(placing.set_file(str(path), 3, 0o400, "nobody", "root"), b"new").returncode == 0
    assert state(path) == (b"new", 0o400, NOBODY)
    assert path.parent.stat().st_mode & 0o777 == 0o755


@pytest.mark.parametrize(
    ("size", "owner", "complaint"), [(9, "", b"did not arrive whole"), (3, "no-one", b"no-one")]
)
def test_a_failure_leaves_the_old_file_and_nothing_else(run, node, size, owner, complaint):
    (node / "key").write_text("old")
    result = run(placing.set_file(str(node / "key"), size, 0o600, owner), b"new")
    assert result.returncode != 0
    assert complaint in result.stderr
    assert {path.name: path.read_text() for path in node.iterdir()} == {"key": "old"}


@pytest.mark.parametrize("name", ["-", "-rf", "a b", "$(id)", "it's", "*", "two\nlines", "n" * 255])
def test_a_new_file_takes_the_mode_and_a_replaced_one_keeps_its_own(run, node, name):
    require_root()
    run(placing.copy_file(str(node), name, 3, 0o751), b"one", check=True)
    assert state(node / name) == (b"one", 0o751, 0)
    os.chown(node / name, NOBODY, NOBODY)
    (node / name).chmod(0o2750)
    run(placing.copy_file(str(node), name, 3, 0o644), b"two", check=True)
    assert state(node / name) == (b"two", 0o2750, NOBODY)
    assert os.listdir(node) == [name]


def test_a_link_is_followed_unless_another_user_made_it(run, node):
    require_root()
    (node / "real").write_text("old")
    (node / "link").symlink_to("real")
    run(placing.copy_file(str(node), "link", 3, 0o600), b"new", check=True)
    os.lchown(node / "link", NOBODY, NOBODY)
    refused = run(placing.copy_file(str(node), "link", 3, 0o600), b"bad")
    assert b"a link that another user made" in refused.stderr
    assert ((node / "real").read_text(), (node / "link").is_symlink()) == ("new", True)


def test_only_a_regular_file_is_replaced(run, node):
    os.mkfifo(node / "pipe")
    assert b"not a regular file" in run(placing.copy_file(str(node), "pipe", 0, 0o600)).stderr
    assert (node / "pipe").is_fifo()


def test_a_tree_is_merged_into_what_is_there(run, node):
    old = {f"a/f{n}": b"old" for n in range(250)} | {"a/b/.dot": b"old", "a/stays": b"old"}
    run(placing.copy_tree(str(node), ""), archive(old), check=True)
    (node / "a/f0").chmod(0o600)
    (node / "a/f99").chmod(0o400)
    os.link(node / "a/f1", node / "a/twin")
    (node / "a/link").symlink_to("../pointed")
    new = {name: name.encode() for name in (*old, "a/twin", "a/link", "a/c/d") if name != "a/stays"}
    run(placing.copy_tree(str(node), ""), archive(new), check=True)
    files = {str(p.relative_to(node)): p.read_bytes() for p in node.rglob("*") if p.is_file()}
    assert files == old | new | {"pointed": b"a/link"}
    assert [state(node / "a" / n)[1] for n in ("f0", "f99", "c/d")] == [0o600, 0o400, 0o604]
    assert not list(node.rglob(".clusterctl*"))


def test_a_tree_that_was_cut_between_two_files_changes_nothing(run, node):
    result = run(placing.copy_tree(str(node), ""), archive({"a": b"x"}, whole=False))
    assert (result.returncode, os.listdir(node)) == (1, [])
