"""Decrypts age files with the workstation's identities."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyrage

from clusterctl.errors import ConfigError, reason


def decrypt(path: str, identities: Sequence[str]) -> bytes:
    try:
        keys = [key for file in filter(os.path.isfile, identities) for key in _keys(Path(file))]
        plain: bytes = pyrage.decrypt(Path(path).read_bytes(), keys)
    except (OSError, pyrage.DecryptError, pyrage.IdentityError) as error:
        raise ConfigError(
            f"{path}: cannot be decrypted with workstation.identities: {reason(error)}"
        ) from None
    return plain


def _keys(path: Path) -> Iterator[Any]:
    content = path.read_bytes()
    if b"PRIVATE KEY-----" in content:
        yield pyrage.ssh.Identity.from_buffer(content)
    for line in content.decode(errors="replace").splitlines():
        if line.startswith("AGE-SECRET-KEY-"):
            yield pyrage.x25519.Identity.from_str(line.strip())
