"""Where clusterctl keeps its own files, and how it writes them."""

import fcntl
import os
import stat
import threading
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import BinaryIO

_drafts: set[Path] = set()
_drafting = threading.Lock()


def _xdg(variable: str, default: str) -> Path:
    base = Path(os.environ.get(variable, ""))
    return (base if base.is_absolute() else Path.home() / default) / "clusterctl"


def config_dir() -> Path:
    return _xdg("XDG_CONFIG_HOME", ".config")


def state_dir() -> Path:
    return _xdg("XDG_STATE_HOME", ".local/state")


def cache_dir() -> Path:
    return _xdg("XDG_CACHE_HOME", ".cache")


def runtime_dir() -> Path:
    """For sockets, which mean nothing on another machine that shares the home directory."""
    base = Path(os.environ.get("XDG_RUNTIME_DIR", ""))
    # After `su`, the variable still names the other user's directory.
    if base.is_absolute() and base.is_dir() and base.stat().st_uid == os.geteuid():
        return base / "clusterctl"
    return state_dir() / f"run-{this_machine()}"


def this_machine() -> str:
    return os.uname().nodename.partition(".")[0]


def private_dir(path: Path) -> Path:
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Keep other processes from changing `path` between our read and our write."""
    lock = os.open(f"{path.resolve()}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o666)
    try:
        # Whoever may write a shared file must be able to take its lock.
        with suppress(FileNotFoundError, PermissionError):
            _take_permissions(lock, path.stat())
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    finally:
        os.close(lock)


def hold(file: FileIO) -> bool:
    """Mark a file as in use until it is closed or this process dies. False if another has."""
    while not _try_lock(file, fcntl.LOCK_EX):
        if not _try_lock(file, fcntl.LOCK_SH):
            return False
        # It was only somebody asking `is_held`.
        fcntl.flock(file, fcntl.LOCK_UN)
        time.sleep(0.01)
    return True


def is_held(path: Path) -> bool:
    """Unlike a process id, a lock also tells the other machines that share the directory."""
    with suppress(FileNotFoundError), FileIO(path) as file:
        return not _try_lock(file, fcntl.LOCK_SH)
    return False


def _try_lock(file: FileIO, kind: int) -> bool:
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def write_all(file: FileIO, content: bytes) -> None:
    """Without a buffer, which would try a failed write again when the file is closed."""
    while content:
        content = content[file.write(content) :]


def whole_lines(content: bytes) -> list[bytes]:
    """What follows the last newline of a log was cut off by a crash."""
    return content.split(b"\n")[:-1]


def replace_file(path: Path, content: bytes, *, mode: int = 0o600, durable: bool = True) -> None:
    """Write all of `content` or none. An existing file keeps its mode, owner and links to it."""
    with replacing(path.resolve(), mode=mode, durable=durable) as stream:
        stream.write(content)


@contextmanager
def replacing(path: Path, *, mode: int = 0o600, durable: bool = True) -> Iterator[BinaryIO]:
    """A stream that takes the place of `path` if the block ends well."""
    draft = path.with_name(f".{path.name[:50]}.{os.urandom(6).hex()}")
    try:
        with _drafting:
            _drafts.add(draft)
            descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode)
        with open(descriptor, "wb") as stream:
            with suppress(FileNotFoundError):
                _take_permissions(stream.fileno(), path.stat())
            yield stream
            stream.flush()
            if durable:
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
        _drafts.discard(draft)


def abandon_drafts() -> None:
    """For the end of the process, which other threads may be writing at. None is begun after it."""
    _drafting.acquire(timeout=5)
    for draft in _drafts.copy():
        with suppress(OSError):
            draft.unlink()


def _take_permissions(descriptor: int, model: os.stat_result) -> None:
    with suppress(PermissionError):
        os.fchown(descriptor, model.st_uid if os.geteuid() == 0 else -1, model.st_gid)
    os.fchmod(descriptor, stat.S_IMODE(model.st_mode))


def read_cache(name: str, key: bytes) -> memoryview | None:
    """What was stored under `name`, if it was stored with this `key` and is undamaged."""
    try:
        stored = memoryview((cache_dir() / name).read_bytes())
    except OSError:
        return None
    content = stored[len(key) + 4 :]
    return content if stored[: len(key) + 4] == _cache_header(key, content) else None


def write_cache(name: str, key: bytes, content: bytes) -> None:
    # A cache that cannot be written costs speed and nothing else.
    with suppress(OSError):
        path = private_dir(cache_dir()) / name
        replace_file(path, _cache_header(key, content) + content, durable=False)


def _cache_header(key: bytes, content: bytes | memoryview) -> bytes:
    return key + zlib.crc32(content).to_bytes(4)
