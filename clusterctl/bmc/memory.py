"""What was discovered about each BMC. Losing it costs a few requests and nothing else."""

import msgspec

from clusterctl import storage

_NAME = "bmcs"
_FORMAT = b"bmcs 1"


class Memory(msgspec.Struct):
    systems: dict[str, tuple[str, bool]] = {}
    """By host: the path of its system, and whether that offers a boot override."""
    cipher_suites: dict[str, int] = {}

    @classmethod
    def load(cls) -> "Memory":
        stored = storage.read_cache(_NAME, _FORMAT)
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()

    def save(self) -> None:
        stored = self.load()
        merged = Memory(stored.systems | self.systems, stored.cipher_suites | self.cipher_suites)
        if merged != stored:
            storage.write_cache(_NAME, _FORMAT, msgspec.msgpack.encode(merged))
