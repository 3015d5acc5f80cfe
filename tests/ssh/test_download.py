"""What is made of a node's answer, whatever that is."""

import io
import os
import subprocess
import tarfile

import pytest

from clusterctl.errors import Failed
from clusterctl.ssh.download import Download

FOLDER, FILE, LINK, HARD = tarfile.DIRTYPE, tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, link in [(".", FOLDER, ""), *members]:
            member = tarfile.TarInfo(name)
            member.type, member.linkname, member.mode = kind, link, 0o6755
            member.size = 3 * (kind == FILE)
            tar.addfile(member, io.BytesIO(b"new"))
    return b"clusterctl tree 755\n" + stream.getvalue()


@pytest.fixture
def outside(tmp_path):
    (tmp_path / "outside").mkdir()
    (tmp_path / "outside/file").write_text("old")
    yield tmp_path / "outside"
    assert {p.name: p.read_text() for p in (tmp_path / "outside").iterdir()} == {"file": "old"}


@pytest.fixture
def fetch(tmp_path):
    def fetch(stdout, stderr=b"", exit_code=0):
        def execute(_, sink):
            for start in range(0, len(stdout), 7):
                sink("stdout", stdout[start : start + 7])
            sink("stderr", stderr)
            return exit_code

        download = Download(tmp_path / "n1", execute)
        download.fetch("/var/log", recursive=True)
        return download

    return fetch


@pytest.mark.parametrize(
    "members",
    [
        [("../../outside/file", FILE, "")],
        [("OUTSIDE/file", FILE, "")],
        [("../other", FILE, "")],
        [("link", LINK, "OUTSIDE"), ("link/file", FILE, "")],
        [("link", LINK, "."), ("link/file", FILE, "")],
        [("sub", FOLDER, ""), ("sub", LINK, "."), ("sub/file", FILE, "")],
    ],
)
def test_nothing_is_written_outside_the_nodes_folder(fetch, outside, members):
    def placed(text):
        return text.replace("OUTSIDE", str(outside))

    with pytest.raises(Failed):
        fetch(archive(*((placed(name), kind, placed(link)) for name, kind, link in members)))


def test_links_that_lead_out_and_devices_are_left_out_and_named(fetch, tmp_path):
    odd = {"root": "/etc", "up": "../x", "round": "here/../x"}
    links = [(name, LINK, to) for name, to in (odd | {"here": "."}).items()]
    others = [("disk", tarfile.BLKTYPE, ""), ("hard", HARD, "../../x"), ("program", FILE, "")]
    download = fetch(archive(*links, *others))
    assert download.left_out == [f"log/{name}" for name in (*odd, "disk", "hard")]
    assert sorted(os.listdir(tmp_path / "n1/log")) == ["here", "program"]
    assert (tmp_path / "n1/log/program").stat().st_mode & 0o7777 == 0o755


def test_a_link_that_is_already_there_is_not_followed(fetch, outside, tmp_path):
    (tmp_path / "n1/log").mkdir(parents=True)
    (tmp_path / "n1/log/sub").symlink_to(outside)
    (tmp_path / "n1/log/file").symlink_to(outside / "file")
    assert (
        fetch(archive(("sub", FOLDER, ""), ("sub/file", FILE, ""), ("file", FILE, ""))).files == 2
    )


def test_a_greeting_of_the_login_shell_is_no_part_of_the_file(fetch, tmp_path):
    fetch(b"Welcome!\nclusterctl file 640\nclusterctl file 777\n")
    assert (tmp_path / "n1/log").read_text() == "clusterctl file 777\n"
    with pytest.raises(Failed, match="Input/output error"):
        fetch(b"clusterctl file 640\nhalf", b"cat: Input/output error", 1)
    assert [p.read_text() for p in (tmp_path / "n1").iterdir()] == ["clusterctl file 777\n"]


def test_a_log_may_grow_but_one_that_shrank_is_not_whole(fetch, tmp_path):
    answer = archive(("./messages", FILE, ""), ("./other", FILE, ""))
    with pytest.raises(Failed, match="shrank"):
        fetch(answer, b"tar: ./messages: File shrank by 2 bytes; padding with zeros\n", 1)
    assert os.listdir(tmp_path / "n1/log") == ["other"]
    assert fetch(answer, b"tar: ./messages: file changed as we read it\n", 1).files == 2
    assert fetch(answer, b"tar: ./old.1: File removed before we read it\n", 1).files == 2


@pytest.mark.parametrize(
    ("said", "exit_code"),
    [
        (b"tar: ./a: Cannot open: Permission denied\n", 2),
        (b"tar: memory exhausted\n", 1),
        (b"", 137),
    ],
)
def test_nothing_is_saved_of_an_archive_that_tar_gave_up(fetch, tmp_path, said, exit_code):
    with pytest.raises(Failed):
        fetch(archive(("./b", FILE, "")), said, exit_code)
    assert os.listdir(tmp_path / "n1") == []


def test_what_cannot_be_read_is_named_and_the_rest_is_saved(tmp_path):
    closed = ["closed", "a: b\\:", "two\nlines", "gr\u00fcn", os.fsdecode(b"\xff'\"")]
    (tmp_path / "log/private").mkdir(0, parents=True)
    for name in (*closed, "open"):
        (tmp_path / "log" / name).touch(0o644 * (name == "open"))
    as_a_user = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] * (os.geteuid() == 0)

    def execute(argv, sink):
        done = subprocess.run([*as_a_user, *argv], capture_output=True)
        sink("stdout", done.stdout)
        sink("stderr", done.stderr)
        return done.returncode

    download = Download(tmp_path / "n1", execute)
    with pytest.raises(Failed, match="Permission denied; and 3 more"):
        download.fetch(str(tmp_path / "log"), recursive=True)
    assert sorted(download.left_out) == sorted(f"log/{name}" for name in (*closed, "private"))
    assert os.listdir(tmp_path / "n1/log") == ["open"]
    (tmp_path / "log/private").rmdir()
