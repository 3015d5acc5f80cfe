"""Decrypts age files with the workstation's identities."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyrage

from clusterctl.errors import ConfigError, reason
from clusterctl.runs.console import Console


def is_ssh_key(content: bytes) -> bool:
    return b"PRIVATE KEY-----" in content


class Identities:
    """Each is loaded when it is first needed, so a passphrase is asked for once at most."""

    def __init__(self, paths: Sequence[str], console: Console) -> None:
        self._paths = paths
        self._console = console
        self._keys: dict[str, list[Any]] = {}
        self._unusable: dict[str, str] = {}

    def decrypt_file(self, path: str) -> bytes:
        try:
            content = Path(path).read_bytes()
        except OSError as error:
            raise ConfigError(f"{path}: {reason(error)}") from None
        complaint = "no identity is usable" if self._paths else "workstation.identities is empty"
        for keys in filter(None, map(self.keys_of, self._paths)):
            try:
                plain: bytes = pyrage.decrypt(content, keys)
            except (pyrage.DecryptError, OSError) as error:
                complaint = reason(error)
            else:
                return plain
        reasons = [complaint, *(f"{file}: {why}" for file, why in self._unusable.items())]
        raise ConfigError(f"{path}: cannot be decrypted: {'; '.join(reasons)}")

    def opens(self, identity: str, content: bytes) -> bool:
        with suppress(pyrage.DecryptError, OSError):
            pyrage.decrypt(content, self.keys_of(identity))
            return True
        return False

    def keys_of(self, path: str) -> list[Any]:
        if path not in self._keys:
            self._keys[path] = []
            try:
                self._keys[path] = list(self._read(path))
            except (OSError, ValueError, pyrage.IdentityError) as error:
                self._unusable[path] = reason(error)
        return self._keys[path]

    def _read(self, path: str) -> Iterator[Any]:
        content = Path(path).read_bytes()
        if is_ssh_key(content):
            yield pyrage.ssh.Identity.from_buffer(self._unlocked(path, content))
        for line in content.decode("utf-8-sig", errors="replace").splitlines():
            if line.startswith("AGE-SECRET-KEY-"):
                yield pyrage.x25519.Identity.from_str(line.strip())

    def _unlocked(self, path: str, content: bytes) -> bytes:
        with suppress(pyrage.IdentityError):
            pyrage.ssh.Identity.from_buffer(content)
            return content
        from cryptography.exceptions import UnsupportedAlgorithm
        from cryptography.hazmat.primitives import serialization as keys

        try:
            with suppress(TypeError):  # It needs a passphrase.
                keys.load_ssh_private_key(content, None)
                return content
            if not self._console.interactive:
                raise ValueError("there is no terminal to ask for its passphrase")
            passphrase = self._console.ask(f"Passphrase of {path}: ", secret=True)
            key = keys.load_ssh_private_key(content, os.fsencode(passphrase))
        except (TypeError, UnsupportedAlgorithm) as error:
            raise ValueError(reason(error)) from None
        return key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.OpenSSH, keys.NoEncryption())
