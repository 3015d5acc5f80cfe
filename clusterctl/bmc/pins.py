"""The certificates that BMCs showed at first contact."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from clusterctl import storage
from clusterctl.errors import ConfigError, Unreachable, reason

FORMAT_VERSION = 1


class _PinFile(msgspec.Struct):
    version: int
    pins: dict[str, str]


class PinMismatch(Unreachable):
    """The BMC is not the one that was met before. No credential was sent."""


class Pins:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._known = self._read()
        self._new: dict[str, str] = {}
        self._lock = threading.Lock()

    def check(self, bmc: str, fingerprint: str) -> None:
        with self._lock:
            pinned = self._known.get(bmc) or self._new.setdefault(bmc, fingerprint)
        if pinned != fingerprint:
            raise PinMismatch(
                f"its certificate is not the one pinned in {self._path}; no password was sent"
            )

    def save(self) -> None:
        """Record all new pins in one write. A pin that another command made first stays."""
        with self._lock, self._guard():
            if self._new:
                storage.private_dir(self._path.parent)
                with storage.locked(self._path):
                    pins = dict(sorted((self._new | self._read()).items()))
                    content = msgspec.json.encode(_PinFile(FORMAT_VERSION, pins))
                    storage.replace_file(self._path, msgspec.json.format(content) + b"\n")

    def _read(self) -> dict[str, str]:
        if not self._path.exists():
            return {}
        with self._guard():
            stored = msgspec.json.decode(self._path.read_bytes(), type=_PinFile)
        if stored.version > FORMAT_VERSION:
            raise ConfigError(f"the pin file {self._path} was written by a newer clusterctl")
        return stored.pins

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, msgspec.DecodeError) as error:
            raise ConfigError(f"cannot use the pin file {self._path}: {reason(error)}") from None
