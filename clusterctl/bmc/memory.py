"""What was discovered about each BMC. Losing it costs a few requests and nothing else."""

import msgspec

from clusterctl import storage

_NAME = "bmcs"
_FORMAT = b"bmcs 2"


class Memory(msgspec.Struct):
    systems: dict[str, tuple[str, bool]] = {}
    """By host: the path of its system, and whether that offers a boot override."""
    dialects: dict[str, tuple[int, bool]] = {}
    """By host: how its last IPMI session was opened."""

    @classmethod
    def load(cls) -> "Memory":
        stored = storage.read_cache(_NAME, _FORMAT)
        return msgspec.msgpack.decode(stored, type=cls) if stored else cls()

    def save(self) -> None:
        stored = self.load()
        merged = Memory(stored.systems | self.systems, stored.dialects | self.dialects)
        if merged != stored:
            storage.write_cache(_NAME, _FORMAT, msgspec.msgpack.encode(merged))
