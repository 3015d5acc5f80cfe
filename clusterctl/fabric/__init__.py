"""The InfiniBand fabric, seen from a host on it and from the nodes' adapters."""
