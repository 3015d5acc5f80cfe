"""Fetches files and folders from a node. Whatever it sends stays inside the folder for it."""

import codecs
import os
import posixpath
import re
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO

from clusterctl import storage
from clusterctl.errors import Failed, UsageError, reason
from clusterctl.output.text import decoded
from clusterctl.ssh.capture import Capture
from clusterctl.ssh.command import Completed, Sink, Stream

Execute = Callable[[Sequence[str], Sink], int]

# A single file comes through cat, because tar believes the sizes in /proc and /sys.
_SCRIPT = (
    "export LC_ALL=C; unset TAR_OPTIONS; cd;"
    ' case $1 in /*) path=$1 ;; *) path=./$1 ;; esac; mode=$(stat -L -c %a -- "$path") || exit 2;'
    ' if [ -f "$path" ]; then echo "clusterctl file $mode"; exec cat -- "$path";'
    ' elif [ ! -d "$path" ]; then echo "not a regular file" >&2;'
    ' elif [ -z "$2" ]; then echo "it is a folder; add --recursive" >&2;'
    ' elif cd -- "$path"; then echo "clusterctl tree $mode";'
    " exec tar --hard-dereference --quoting-style=escape -cf - .; fi; exit 2"
)
_HEADER = re.compile(rb"clusterctl (file|tree) ([0-7]{1,4})\n")
_MAX_GREETING = 2**16
_HARMLESS = re.compile(
    rb"tar: .*: (file changed as we read it|File removed before we read it|socket ignored)\n"
)
# In a name, tar writes colons and all that is not printable ASCII as escapes.
_UNREAD = re.compile(rb"tar: (\.(?:[^:\\\n]|\\[abfnrtv:\\]|\\[0-3][0-7]{2})*): (.*)\n")
_WENT_ON = b"tar: Exiting with failure status due to previous errors\n"
_MOST_NAMED = 3


def local_name(source: str) -> str:
    name = posixpath.basename(source.rstrip("/"))
    if name in ("", ".", ".."):
        raise UsageError(
            f'"{source}" has no name to be saved under; end it with the folder\'s name'
        )
    return name


class Download:
    """Everything that comes from one node."""

    def __init__(self, folder: Path, execute: Execute) -> None:
        self._folder = folder
        self._execute = execute
        self.files = 0
        self.size = 0
        self.left_out: list[str] = []
        """Devices, pipes, links that lead out of what was fetched, and what could not be read."""

    def fetch(self, source: str, *, recursive: bool) -> None:
        """Raises Failed if a part of a folder cannot be read, once the rest is saved."""
        name = local_name(source)
        argv = ["sh", "-c", _SCRIPT, "clusterctl", source, "recursive" * recursive]
        try:
            with ExitStack() as stack:
                answer = _Answer(lambda kind, mode: self._receive(stack, name, kind, mode))
                unread = answer.check(self._execute(argv, answer.write), source)
                assert answer.content
                if answer.kind == "tree":
                    self._unpack(answer.content, name, unread)
                else:
                    self._count(answer.content.tell())
        except (tarfile.TarError, KeyError, RecursionError) as error:
            raise Failed(f"{source}: the node sent a damaged archive: {error}") from None
        except OSError as error:
            raise Failed(f"cannot save {self._folder / name}: {reason(error)}") from None
        if unread:
            paths = [posixpath.normpath(f"{name}/{path}") for path in unread]
            self.left_out += paths
            named = [f"{path}: {why}" for path, why in zip(paths, unread.values(), strict=True)]
            if len(named) > _MOST_NAMED:
                named[_MOST_NAMED:] = [f"and {len(named) - _MOST_NAMED} more"]
            raise Failed(f"{source} is saved without {'; '.join(named)}")

    def _receive(self, stack: ExitStack, name: str, kind: str, mode: int) -> IO[bytes]:
        self._folder.mkdir(parents=True, exist_ok=True)
        if kind == "file":
            return stack.enter_context(_replacing(self._folder / name, mode))
        # tar pads a file that it cannot read with zeros, and says so only at its end.
        return stack.enter_context(tempfile.TemporaryFile(dir=self._folder))

    def _count(self, size: int) -> None:
        self.files += 1
        self.size += size

    def _unpack(self, archive: IO[bytes], name: str, unread: Collection[str]) -> None:
        archive.seek(0)
        folders = {"."}
        with tarfile.open(fileobj=archive, mode="r:") as tar:
            for member in tar:
                inside = posixpath.normpath(posixpath.join(name, member.name))
                # Only a folder that this archive made is written in, so no link is followed.
                if (
                    inside.split("/")[0] != name
                    or (posixpath.dirname(inside) or ".") not in folders
                ):
                    raise Failed(f'the node sent "{member.name}", which is outside {name}')
                path = self._folder / inside
                if member.isdir():
                    _make_folder(path, member.mode)
                    folders.add(inside)
                elif member.issym() and _stays_inside(inside, member.linkname):
                    path.unlink(missing_ok=True)
                    path.symlink_to(member.linkname)
                elif member.name in unread:
                    continue
                elif member.isfile() and (content := tar.extractfile(member)):
                    with content, _replacing(path, member.mode) as stream:
                        shutil.copyfileobj(content, stream)
                        self._count(stream.tell())
                else:
                    self.left_out.append(inside)


class _Answer:
    """Skips what the login shell says, reads the header, and passes the rest on."""

    def __init__(self, receive: Callable[[str, int], IO[bytes]]) -> None:
        self._receive = receive
        self._greeting = b""
        self._errors = Capture()
        self.kind = ""
        self.content: IO[bytes] | None = None

    def write(self, stream: Stream, content: bytes) -> None:
        try:
            if stream == "stderr":
                self._errors.write(stream, content)
            elif self.content:
                self.content.write(content)
            elif len(self._greeting) < _MAX_GREETING:
                self._greeting += content
                if header := _HEADER.search(self._greeting):
                    self.kind = header[1].decode()
                    self.content = self._receive(self.kind, int(header[2], 8))
                    self.content.write(self._greeting[header.end() :])
        except OSError as error:
            # The transport would take an OSError for a lost connection.
            raise Failed(f"cannot save it here: {reason(error)}") from None

    def check(self, exit_code: int, source: str) -> dict[str, str]:
        """Returns the members of an archive that are missing or not whole, each with the cause."""
        complaint = _HARMLESS.sub(b"", self._errors.stderr)
        unread = {_unescaped(path): decoded(why) for path, why in _UNREAD.findall(complaint)}
        reached_end = exit_code == 1 or (exit_code == 2 and _WENT_ON in complaint)
        unexplained = b"tar: " in _UNREAD.sub(b"", complaint).replace(_WENT_ON, b"")
        if self.kind != "tree" or not reached_end or unexplained or self._errors.truncated:
            Completed(exit_code, b"", complaint[:2000]).checked(source)
        if not self.content:
            raise Failed(f"{source}: the node did not send it")
        return unread if exit_code else {}


def _unescaped(name: bytes) -> str:
    return os.fsdecode(
        codecs.decode(name.replace(b"\\:", b":"), "unicode_escape").encode("latin-1")
    )


def _stays_inside(link: str, destination: str) -> bool:
    """`..` may only lead the way: after another link it could go anywhere."""
    steps = destination.split("/")
    ups = steps.count("..")
    return bool(steps[0]) and steps[:ups] == [".."] * ups and ups < link.count("/")


def _make_folder(path: Path, mode: int) -> None:
    if path.is_symlink():
        path.unlink()
    path.mkdir(mode & 0o777 | 0o700, exist_ok=True)


@contextmanager
def _replacing(path: Path, mode: int) -> Iterator[IO[bytes]]:
    """A node does not get to make a set-user-ID program here."""
    if path.is_symlink():
        path.unlink()
    is_new = not path.exists()
    with storage.replacing(path, durable=False) as stream:
        if is_new:
            os.fchmod(stream.fileno(), mode & 0o777)
        yield stream
