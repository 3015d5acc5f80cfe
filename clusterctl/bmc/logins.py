"""Keeps one wrong password from being tried on every BMC, which would lock the account."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from clusterctl.bmc.driver import Distrusted
from clusterctl.errors import Skipped

FIRST_TRIES = 3
_PATIENCE_SECONDS = 2.0


class Rejected(Distrusted):
    def __init__(self, credential: str) -> None:
        super().__init__(f'it rejected the credential "{credential}"')


class Trial:
    """Lets few logins through until some BMC has accepted the credential."""

    def __init__(self, credential: str, *, proven: bool = False) -> None:
        self._credential = credential
        self._proven = proven
        self._rejections = 0
        self._under_way = 0
        self._width = FIRST_TRIES
        self._last_entry = 0.0
        self._changed = threading.Condition()

    @contextmanager
    def login(self) -> Iterator[None]:
        """The block calls `accepted`, raises Rejected, or learns nothing about the credential."""
        if self._proven:
            yield
            return
        self._enter()
        rejected = False
        try:
            yield
        except Rejected:
            rejected = True
            raise
        finally:
            with self._changed:
                self._rejections += rejected
                self._under_way -= 1
                self._changed.notify_all()

    def accepted(self) -> None:
        self._proven = True

    def _enter(self) -> None:
        with self._changed:
            while not self._proven and not self._has_room():
                if self._rejections >= FIRST_TRIES and not self._under_way:
                    raise Skipped(
                        f"the first {self._rejections} BMCs all rejected the credential"
                        f' "{self._credential}", so it was not tried here'
                    )
                self._changed.wait(_PATIENCE_SECONDS / 4)
            self._under_way += 1
            self._last_entry = time.monotonic()

    def _has_room(self) -> bool:
        if self._rejections >= FIRST_TRIES:
            return False
        full = self._under_way + self._rejections >= self._width
        if full and time.monotonic() - self._last_entry > _PATIENCE_SECONDS:
            # The first BMCs may be dead, and must not hold up the others until they time out.
            self._width *= 2
            return True
        return not full
