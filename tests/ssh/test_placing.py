"""The node's side of a copy, run by the shells that nodes have."""

import io
import os
import re
import subprocess
import tarfile
import tempfile
from pathlib import Path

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


@pytest.mark.parametrize("ending", ["", "/"])
def test_another_users_link_to_a_folder_is_not_followed(run, node, ending):
    require_root()
    (node / "real").mkdir()
    (node / "link").symlink_to("real")
    os.lchown(node / "link", NOBODY, NOBODY)
    for argv, content in [
        (placing.copy_file(f"{node}/link{ending}", "a", 1, 0o600), b"x"),
        (placing.copy_tree(f"{node}/link{ending}", ""), archive({"a": b"x"})),
        (placing.copy_tree(str(node), ""), archive({"link/a": b"x"})),
    ]:
        assert b"a link that another user made" in run(argv, content).stderr
    assert os.listdir(node / "real") == []


def test_a_merge_keeps_owners_and_leaves_folders_alone(run, node):
    require_root()
    names = ["-", "a b/*", "a b/two\nlines", "a b/-/..x"]
    run(placing.copy_tree(str(node), ""), archive(dict.fromkeys(names, b"old")), check=True)
    for path in node.rglob("*"):
        os.chown(path, NOBODY, NOBODY)
        path.chmod(0o2510)
    run(placing.copy_tree(str(node), ""), archive(dict.fromkeys(names, b"new")), check=True)
    assert {state(node / name) for name in names} == {(b"new", 0o2510, NOBODY)}
    assert {(p.stat().st_uid, p.stat().st_mode & 0o7777) for p in node.rglob("*")} == {
        (NOBODY, 0o2510)
    }


def test_a_merge_starts_one_program_for_each_folder(node):
    files = archive({f"d{n}/f{m}": b"x" for n in range(40) for m in range(2)})
    _, *arguments = placing.copy_tree(str(node), "")
    subprocess.run(["sh", *arguments], input=files, check=True)
    traced = subprocess.run(["sh", "-x", *arguments], input=files, capture_output=True, check=True)
    started = re.findall(rb"^\++ (?:mv|cp|stat|chmod|find|mktemp|rm)\b", traced.stderr, re.M)
    assert 40 <= len(started) < 55


@pytest.mark.parametrize("mount", ["-t tmpfs none", "--bind ."])
def test_a_file_below_a_mount_point_is_renamed_and_not_written_in_place(node, tmp_path, mount):
    require_root()
    (node / "a b/mounted").mkdir(parents=True)
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/mv").write_text(
        f'#!/bin/sh\ncase $* in *./file) pwd >>{tmp_path}/from;; esac\nexec {require("mv")} "$@"\n'
    )
    (tmp_path / "bin/mv").chmod(0o755)
    script = (
        f'cd "{node}/a b/mounted" && mount {mount} "$PWD" && cd "$PWD" && echo old >file &&'
        f' PATH={tmp_path}/bin:$PATH "$@" && cat file && ls -A'
    )
    argv = ["unshare", "-m", "sh", "-ec", script, "-", *placing.copy_tree(f"{node}/a b", "")]
    said = subprocess.check_output(argv, input=archive({"mounted/file": b"new\n"})).decode()
    assert said == "new\nfile\n"
    assert (tmp_path / "from").read_text().startswith(f"{node}/a b/mounted/")


def test_a_user_replaces_their_own_file_in_a_shared_folder_but_not_anothers(run):
    require_root()
    with tempfile.TemporaryDirectory() as top:
        shared = Path(top, "shared")
        shared.mkdir()
        for folder in (shared.parent, shared):
            folder.chmod(0o777)
        for name, owner in (("own", NOBODY), ("roots", 0)):
            (shared / name).write_text("old")
            os.chown(shared / name, owner, owner)

        def copy(*names):
            files = archive({f"shared/{name}": b"new" for name in names})
            return run(
                placing.copy_tree(top, ""), files, user=NOBODY, group=NOBODY, extra_groups=[]
            )

        assert b"cannot keep the owner" in copy("own", "roots").stderr
        assert (shared / "own").read_text() == "old"
        assert copy("own").returncode == 0
        assert (state(shared / "own"), os.listdir(top)) == ((b"new", 0o644, NOBODY), ["shared"])
