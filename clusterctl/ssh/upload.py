"""Local files and folders, as the input of a command that places them on a node."""

import os
import stat
import tarfile
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from clusterctl.errors import Failed, UsageError, reason
from clusterctl.ssh import placing

_CHUNK = 2**20
_MAX_BYTES_IN_MEMORY = 64 * 2**20


class _File(NamedTuple):
    path: str
    seen: os.stat_result

    def chunks(self) -> Iterator[bytes]:
        """Every node gets the same content, or too little of it to put in place."""
        try:
            with open(self.path, "rb") as stream:
                for _ in range(0, self.seen.st_size, _CHUNK):
                    chunk = stream.read(_CHUNK)
                    if _version(os.fstat(stream.fileno())) != _version(self.seen):
                        raise Failed(f"{self.path} changed while it was being copied")
                    yield chunk
        except OSError as error:
            raise Failed(f"{self.path}: {reason(error)}") from None


def _version(seen: os.stat_result) -> tuple[int, ...]:
    return seen.st_ino, seen.st_size, seen.st_mtime_ns


class Upload:
    """Looks at every source now, so that one which is missing stops the whole copy."""

    def __init__(self, sources: Sequence[str], target: str, *, recursive: bool) -> None:
        self._parts: list[bytes | _File] = []
        self.files = 0
        self.size = 0
        found = {source: os.stat(source) for source in sources}
        folders = [source for source in sources if stat.S_ISDIR(found[source].st_mode)]
        if folders and not recursive:
            raise UsageError(f"{folders[0]} is a folder; add --recursive or -R (-r means root)")
        first = sources[0]
        if len(sources) == 1 and not folders:
            self._add_content(first, found[first])
            mode = stat.S_IMODE(found[first].st_mode)
            self.argv = placing.copy_file(target, source_name(first), self.size, mode)
        else:
            self._add_header("tree", tarfile.DIRTYPE, 0o755)
            for source in sources:
                self._add(source, f"tree/{source_name(source)}", found[source])
            self._add_header("whole", tarfile.REGTYPE, 0o600)
            self._parts.append(bytes(2 * tarfile.BLOCKSIZE))
            self.argv = placing.copy_tree(target, source_name(first) if len(sources) == 1 else "")
        if self.size <= _MAX_BYTES_IN_MEMORY:
            self._parts = [b"".join(self)]

    def __iter__(self) -> Iterator[bytes]:
        for part in self._parts:
            yield from part.chunks() if isinstance(part, _File) else [part]

    def _add(self, path: str, name: str, seen: os.stat_result) -> None:
        if stat.S_ISLNK(seen.st_mode):
            self._add_header(name, tarfile.SYMTYPE, 0o777, link=os.readlink(path))
        elif stat.S_ISDIR(seen.st_mode):
            # The node must be able to move a folder into place, and to clean up after a failure.
            self._add_header(name, tarfile.DIRTYPE, seen.st_mode | stat.S_IRWXU)
            for entry in sorted(os.listdir(path)):
                below = os.path.join(path, entry)
                self._add(below, f"{name}/{entry}", os.lstat(below))
        else:
            self._add_header(name, tarfile.REGTYPE, seen.st_mode, size=seen.st_size)
            self._add_content(path, seen)
            self._parts.append(bytes(-seen.st_size % tarfile.BLOCKSIZE))

    def _add_header(self, name: str, kind: bytes, mode: int, size: int = 0, link: str = "") -> None:
        member = tarfile.TarInfo(name)
        member.type, member.mode, member.size, member.linkname = kind, mode, size, link
        self._parts.append(member.tobuf(tarfile.GNU_FORMAT))

    def _add_content(self, path: str, seen: os.stat_result) -> None:
        if not stat.S_ISREG(seen.st_mode):
            raise UsageError(f"{path} is not a regular file")
        with open(path, "rb") as stream:
            if stream.read(1) and not seen.st_size:
                raise UsageError(f"{path} has no fixed size; save it to a file first")
        self._parts.append(_File(path, seen))
        self.files += 1
        self.size += seen.st_size


def source_name(source: str) -> str:
    """As with cp, `folder/.` stands for what the folder holds."""
    name = os.path.basename(source.rstrip("/"))
    return "." if name in ("", "..") else name
