"""Judges the key that a host offers against the files as they are now."""

import os
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from clusterctl import storage
from clusterctl.errors import Unreachable
from clusterctl.ssh.known_hosts import HostKey, KnownHosts, Verdict, hashed_name
from clusterctl.ssh.route import Route

Stamp = tuple[tuple[int, ...], ...]


def stamp(files: Iterable[str]) -> Stamp:
    """Differs once any of these files has changed."""
    return tuple(_stamp(file) for file in files if file != os.devnull)


def _stamp(file: str) -> tuple[int, ...]:
    try:
        found = os.stat(file)
    except OSError:
        return ()
    return (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)


class _Reading:
    def __init__(self, files: tuple[str, ...]) -> None:
        self.stamp = stamp(files)
        self.known = KnownHosts(files)
        self.verdicts: dict[tuple[str, HostKey], Verdict] = {}
        self.learned: dict[str, HostKey] = {}
        """What we have appended since. Reading the file again for each would be quadratic."""


class Trust:
    def __init__(self) -> None:
        self._readings: dict[tuple[str, ...], _Reading] = {}
        self._swept: list[Stamp] = []
        self._lock = threading.Lock()

    def _reading(self, route: Route) -> _Reading:
        files = route.key_files
        reading = self._readings.get(files)
        if reading and reading.stamp == stamp(files):
            return reading
        with self._lock:
            reading = self._readings.get(files)
            if not reading or reading.stamp != stamp(files):
                reading = self._readings[files] = _Reading(files)
        return reading

    def changed(self) -> bool:
        """Whether any file that has been read has changed since this was last asked."""
        before, self._swept = self._swept, [stamp(files) for files in list(self._readings)]
        return before != self._swept

    def known(self, route: Route) -> KnownHosts:
        return self._reading(route).known

    def vouches(self, route: Route, key: HostKey) -> bool:
        return self._verdict(route, key) == "trusted"

    def _verdict(self, route: Route, key: HostKey) -> Verdict:
        reading, name = self._reading(route), route.key_name
        if learned := reading.learned.get(name):
            return "trusted" if learned == key else "changed"
        if (name, key) not in reading.verdicts:
            reading.verdicts[name, key] = reading.known.judge(name, key)
        return reading.verdicts[name, key]

    def check(self, route: Route, key: HostKey) -> None:
        verdict = self._verdict(route, key)
        if verdict == "revoked":
            raise Unreachable("its host key is revoked")
        if verdict == "changed":
            raise Unreachable(
                f"its host key has changed to {key.fingerprint};"
                " if that is expected, run: clusterctl hostkey refresh"
            )
        if verdict == "unlisted":
            if route.option("stricthostkeychecking") != "accept-new":
                raise Unreachable(
                    f"its host key {key.fingerprint} is not on file; see: clusterctl hostkey scan"
                )
            self._learn(route, key)

    def _learn(self, route: Route, key: HostKey) -> None:
        reading, name = self._reading(route), route.key_name
        written = hashed_name(name, os.urandom(20)) if route.enabled("hashknownhosts") else name
        for path in [Path(file) for file in route.own_key_files[:1] if file != os.devnull]:
            # As with ssh, a file that cannot be written does not stop the login.
            with self._lock, suppress(OSError):
                storage.private_dir(path.parent)
                with storage.locked(path):
                    current = reading.stamp == stamp(route.key_files)
                    _append(path, f"{written} {key.text}\n".encode())
                    if current:
                        reading.learned[name] = key
                        reading.stamp = stamp(route.key_files)


def _append(path: Path, line: bytes) -> None:
    with path.open("a+b") as stream:
        stream.seek(max(0, stream.tell() - 1))
        stream.write(line if stream.read(1) in (b"", b"\n") else b"\n" + line)
