"""The server's side of an RMCP+ session: IPMI 2.0, sections 13.6 to 13.32."""

import hmac
import os
import struct
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.ciphers import Cipher, algorithms, modes

HEADER = b"\x06\x00\xff\x07"
MESSAGE, OPEN, RAKP_1, RAKP_3 = 0x00, 0x10, 0x12, 0x14
# By authentication, integrity and confidentiality algorithm.
SUITES = {(1, 1, 1): 3, (3, 4, 1): 17}
_HASHES = {3: ("sha1", 12), 17: ("sha256", 16)}
_GUID = bytes(range(16))
_PROTECTED = 0xC0


def packet(kind: int, payload: bytes, session: bytes = bytes(4), sequence: int = 0) -> bytes:
    return HEADER + struct.pack("<BB4sIH", 6, kind, session, sequence, len(payload)) + payload


@dataclass
class Session:
    suite: int
    theirs: bytes
    password: bytes
    ours: bytes = field(default_factory=lambda: os.urandom(4))
    _our_random: bytes = field(default_factory=lambda: os.urandom(16))
    _their_random: bytes = b""
    _user: bytes = b""
    _key: bytes = b""
    _sequence: int = 0

    def challenge(self, rakp_1: bytes) -> bytes:
        """The body of RAKP 2."""
        self._their_random, self._user = rakp_1[8:24], rakp_1[24:25] + rakp_1[27:]
        randoms = self._their_random + self._our_random
        proof = self._mac(self.password, self.theirs + self.ours + randoms + _GUID + self._user)
        return self.theirs + self._our_random + _GUID + proof

    def confirm(self, rakp_3: bytes) -> bytes | None:
        """The body of RAKP 4, if the client knows the password."""
        expected = self._mac(self.password, self._our_random + self.theirs + self._user)
        if not hmac.compare_digest(rakp_3[8:], expected):
            return None
        self._key = self._mac(self.password, self._their_random + self._our_random + self._user)
        return self.theirs + self._check(self._key, self._their_random + self.ours + _GUID)

    def unseal(self, datagram: bytes, payload: bytes) -> bytes | None:
        size = _HASHES[self.suite][1]
        signature = self._check(self._derived(1), datagram[4:-size])
        if not (self._key and hmac.compare_digest(datagram[-size:], signature)):
            return None
        padded = self._cipher(payload[:16]).decryptor().update(payload[16:])
        return padded[: -1 - padded[-1]]

    def seal(self, message: bytes) -> bytes:
        start, gap = os.urandom(16), -(len(message) + 1) % 16
        padded = message + bytes([*range(1, gap + 1), gap])
        payload = start + self._cipher(start).encryptor().update(padded)
        self._sequence += 1
        signed = packet(_PROTECTED | MESSAGE, payload, self.theirs, self._sequence)
        gap = -(len(signed) + 2) % 4
        signed += b"\xff" * gap + bytes([gap, 7])
        return signed + self._check(self._derived(1), signed[4:])

    def _cipher(self, start: bytes) -> Cipher[modes.CBC]:
        return Cipher(algorithms.AES(self._derived(2)[:16]), modes.CBC(start))

    def _derived(self, number: int) -> bytes:
        return self._mac(self._key, bytes([number]) * 20)

    def _check(self, key: bytes, content: bytes) -> bytes:
        return self._mac(key, content)[: _HASHES[self.suite][1]]

    def _mac(self, key: bytes, content: bytes) -> bytes:
        return hmac.digest(key, content, _HASHES[self.suite][0])
