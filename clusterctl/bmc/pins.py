"""The certificates that BMCs showed at first contact.

A new pin is first appended to a list of claims beside the pin file, so that another command sees
it before any password is sent. The pin file itself is written once, when the command ends.
"""

import os
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from clusterctl import storage
from clusterctl.bmc.driver import Distrusted
from clusterctl.errors import ConfigError, reason

FORMAT_VERSION = 1

_ABSENT = (FileNotFoundError, NotADirectoryError)


class _PinFile(msgspec.Struct):
    version: int
    pins: dict[str, str]


class Pins:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.must_record = True
        """Whether a BMC is refused when its first certificate cannot be written down."""
        self._waiting: list[tuple[str, str]] = []
        self._claims = Path(f"{path.resolve()}.new")
        self._known: dict[str, str] = {}
        self._edition: object = "unread"
        self._claims_read = 0
        self._claimed = False
        self._lock = threading.RLock()
        with self._guard():
            self._refresh()

    def get(self, bmc: str) -> str | None:
        return self._known.get(bmc)

    def check(self, bmc: str, fingerprint: str) -> None:
        if (self.get(bmc) or self._claim(bmc, fingerprint)) != fingerprint:
            raise Distrusted(
                f"its certificate is not the one pinned in {self.path}, so no password was sent;"
                " if the BMC was replaced, use: bmc forget"
            )

    def save(self) -> None:
        if self._claimed:
            with self._exclusively():
                self._write()

    def forget(self, bmcs: Iterable[str]) -> set[str]:
        """Returns those that had a pin."""
        with self._exclusively():
            forgotten = {bmc for bmc in bmcs if self._known.pop(bmc, None)}
            self._waiting.clear()
            if forgotten:
                self._write()
        return forgotten

    def _claim(self, bmc: str, fingerprint: str) -> str:
        # Whoever has the lock records the claims of all the threads that wait for it.
        self._waiting.append((bmc, fingerprint))
        with self._lock:
            if bmc not in self._known:
                try:
                    with self._exclusively():
                        self._append([*self._take_waiting(), (bmc, fingerprint)])
                except ConfigError:
                    if self.must_record:
                        raise
            return self._known.setdefault(bmc, fingerprint)

    def _take_waiting(self) -> Iterator[tuple[str, str]]:
        while self._waiting:
            yield self._waiting.pop()

    def _append(self, claims: Iterable[tuple[str, str]]) -> None:
        if new := {bmc: fingerprint for bmc, fingerprint in claims if bmc not in self._known}:
            with self._claims.open("ab") as stream:
                # The newline in front ends whatever a full disk left of the last claim.
                stream.writelines(b"\n" + msgspec.json.encode(claim) for claim in new.items())
            with suppress(FileNotFoundError, PermissionError):
                shutil.copymode(self.path, self._claims)
            self._known.update(new)
            self._claimed = True

    def _write(self) -> None:
        content = msgspec.json.encode(_PinFile(FORMAT_VERSION, self._known), order="sorted")
        storage.replace_file(self.path, msgspec.json.format(content) + b"\n")
        self._claims.unlink(missing_ok=True)
        self._claimed = False

    def _refresh(self) -> None:
        """Take in what other commands have pinned meanwhile."""
        edition = None
        with suppress(*_ABSENT):
            found = os.stat(self.path)
            edition = (found.st_ino, found.st_mtime_ns, found.st_size)
        if edition != self._edition:
            self._known = self._read() if edition else {}
            self._edition, self._claims_read = edition, 0
        with suppress(*_ABSENT), self._claims.open("rb") as claims:
            claims.seek(self._claims_read)
            for line in claims:
                # A claim that is cut short was never acted on.
                with suppress(msgspec.DecodeError):
                    self._known.setdefault(*msgspec.json.decode(line, type=tuple[str, str]))
                    self._claims_read = claims.tell()

    def _read(self) -> dict[str, str]:
        text = self.path.read_text("utf-8-sig")
        stored = msgspec.json.decode(text, type=_PinFile)
        if stored.version > FORMAT_VERSION:
            raise ConfigError(f"the pin file {self.path} was written by a newer clusterctl")
        return stored.pins

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        with self._lock, self._guard():
            storage.private_dir(self.path.parent)
            with storage.locked(self.path):
                self._refresh()
                yield

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, UnicodeError, msgspec.DecodeError) as error:
            raise ConfigError(f"cannot use the pin file {self.path}: {reason(error)}") from None
