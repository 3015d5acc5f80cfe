"""Finds the user's keeper, or starts one."""

import hashlib
import os
import resource
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path

import clusterctl
from clusterctl import storage
from clusterctl.ssh.keeper.messages import FORMAT_VERSION
from clusterctl.ssh.trust import stamp

_LIBRARIES = ("paramiko", "cryptography")
_MAX_SOCKET_PATH = 100
_INHERITED = ("PATH", "HOME", "LANG", "LC_ALL", "TMPDIR", "LD_LIBRARY_PATH")
"""Nothing else: a password in the caller's environment is not to outlive the caller there."""


def socket_path() -> Path:
    """After an upgrade, or under another limit on open files, a new keeper takes over."""
    tree = os.walk(Path(__file__).parents[1])
    code = sorted(f"{at}/{name}" for at, _, names in tree for name in names if name.endswith(".py"))
    code += [spec.origin or "" for name in _LIBRARIES if (spec := find_spec(name))]
    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    build = (clusterctl.__version__, stamp(code), limit)
    return storage.runtime_dir() / f"{_family()}-{_digest(build)}.sock"


def all_socket_paths() -> list[Path]:
    """With those of the keepers that have been replaced, and still hold connections."""
    return sorted(storage.runtime_dir().glob(f"{_family()}-*.sock"))


def _family() -> str:
    """One for each container: there an address means another host."""
    view = [str(FORMAT_VERSION)]
    with suppress(OSError):
        view += [os.readlink(f"/proc/self/ns/{kind}") for kind in ("net", "mnt")]
    return f"keeper-{_digest(view)}"


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:8]


def connect(path: Path) -> socket.socket:
    wire = socket.socket(socket.AF_UNIX)
    try:
        with _private_address(path) as address:
            wire.connect(address)
    except OSError:
        wire.close()
        raise
    return wire


def connect_or_start(path: Path) -> socket.socket:
    with suppress(FileNotFoundError, ConnectionRefusedError):
        return connect(path)
    storage.private_dir(path.parent)
    with storage.locked(path.with_name("keeper")):
        with suppress(FileNotFoundError, ConnectionRefusedError):
            return connect(path)
        _start(path)
    return connect(path)


def _start(path: Path) -> None:
    """The socket listens before the keeper runs, so nobody has to wait for it to come up."""
    with socket.socket(socket.AF_UNIX) as listener, _private_address(path) as address:
        path.unlink(missing_ok=True)
        listener.bind(address)
        path.chmod(0o600)
        listener.listen(socket.SOMAXCONN)
        environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
        environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
        keeper = [sys.executable, "-P", "-m", "clusterctl.ssh.keeper.server"]
        # Through a shell that ends at once, so that the keeper is nobody's child.
        subprocess.run(
            ["/bin/sh", "-c", '"$@" &', "sh", *keeper, str(listener.fileno()), path],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=[listener.fileno()],
            cwd="/",
            env=environment,
            start_new_session=True,
            check=False,
        )


@contextmanager
def _private_address(path: Path) -> Iterator[str]:
    """Whoever can open the socket can run commands as the user, and whoever owns it sees them."""
    directory = os.open(path.parent, os.O_RDONLY | os.O_DIRECTORY)
    try:
        found = os.fstat(directory)
        if found.st_uid != os.geteuid() or found.st_mode & 0o077:
            raise PermissionError(f"{path.parent} is not private")
        short = len(os.fsencode(path)) <= _MAX_SOCKET_PATH
        yield str(path) if short else f"/proc/self/fd/{directory}/{path.name}"
    finally:
        os.close(directory)
