"""Ties a cache entry to the values of variables, which may be passwords, without storing them."""

import hashlib
import os
from collections.abc import Collection
from contextlib import suppress

from clusterctl import storage

_KEY_BYTES = 32
_NONCE_BYTES = 12


def fingerprint(variables: Collection[str]) -> bytes:
    """Changes with their values, and is no help in guessing them."""
    return _derived(variables, b"fingerprint") if variables else b""


def sealed(content: bytes, variables: Collection[str]) -> bytes:
    """What was computed from `variables`, in a form that only the same values open."""
    if not variables:
        return content
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce = os.urandom(_NONCE_BYTES)
    return nonce + AESGCM(_derived(variables, b"seal")).encrypt(nonce, content, None)


def unsealed(content: memoryview | None, variables: Collection[str]) -> bytes | memoryview | None:
    if not (content and variables):
        return content
    from cryptography.exceptions import InvalidTag
    from cryptography.hazmat.primitives.ciphers.aead import AESGCM

    nonce, text = bytes(content[:_NONCE_BYTES]), bytes(content[_NONCE_BYTES:])
    with suppress(InvalidTag):
        return AESGCM(_derived(variables, b"seal")).decrypt(nonce, text, None)
    return None


def _derived(variables: Collection[str], purpose: bytes) -> bytes:
    values = ascii([(name, os.environ.get(name)) for name in sorted(variables)]).encode()
    return hashlib.blake2b(values, key=_key(), person=purpose, digest_size=_KEY_BYTES).digest()


def _key() -> bytes:
    """Kept apart from the cache: a salt beside a hash would not stop anyone trying passwords."""
    path = storage.runtime_dir() / "cache.key"
    with suppress(OSError):
        if len(key := path.read_bytes()) == _KEY_BYTES:
            return key
    key = os.urandom(_KEY_BYTES)
    with suppress(OSError):
        storage.private_dir(path.parent)
        storage.replace_file(path, key, durable=False)
    return key
