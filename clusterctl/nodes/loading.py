"""A context's inventory, from the cache where the documents are unchanged."""

from collections.abc import Sequence

import msgspec

from clusterctl import storage
from clusterctl.config.configuration import Configuration, digest
from clusterctl.nodes.inventory import Inventory


def load_inventory(configuration: Configuration, names: Sequence[str]) -> Inventory:
    if not names:
        return Inventory({})
    chosen = digest(name.encode(errors="replace") for name in (configuration.cache_name, *names))
    cache_name = f"inventory-{chosen.hex()}"
    if stored := storage.read_cache(cache_name, configuration.cache_key):
        return msgspec.msgpack.decode(stored, type=Inventory)
    from clusterctl.nodes.entries import build_inventory

    inventory = build_inventory(configuration.inventories(names))
    # The value of a variable may be a secret, so it is never written to a cache.
    if not (configuration.inventories_use_variables or configuration.problems):
        storage.write_cache(cache_name, configuration.cache_key, msgspec.msgpack.encode(inventory))
    return inventory
