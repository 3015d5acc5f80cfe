"""Remembers which switch port each adapter was last seen on. A dead link does not tell."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import msgspec

from clusterctl import storage
from clusterctl.errors import ConfigError
from clusterctl.fabric.links import Place

FORMAT_VERSION = 1

Cables = dict[str, Place]
"""An adapter's GUID to the other end."""


class _File(msgspec.Struct):
    version: int = FORMAT_VERSION
    contexts: dict[str, dict[str, Cables]] = msgspec.field(default_factory=dict)


class Cabling:
    def __init__(self, path: Path, context: str) -> None:
        self._path = path
        self._context = context

    def known(self) -> dict[str, Cables]:
        return self._read().contexts.get(self._context, {})

    def remember(self, cables: Mapping[str, Cables]) -> None:
        # Looking at the fabric must work on a read-only home too.
        with suppress(OSError):
            storage.private_dir(self._path.parent)
            with storage.locked(self._path):
                stored = self._read()
                stored.contexts.setdefault(self._context, {}).update(cables)
                storage.replace_file(self._path, msgspec.json.encode(stored), durable=False)

    def _read(self) -> _File:
        try:
            return msgspec.json.decode(self._path.read_bytes(), type=_File)
        except OSError:
            return _File()
        except msgspec.DecodeError as error:
            raise ConfigError(f"{self._path} is damaged ({error}); remove it") from None
