"""The one routine that lays a later value over an earlier one."""

from clusterctl.value import Value


def merge(earlier: Value | None, later: Value) -> Value:
    """Mappings merge key by key. Lists and scalars replace."""
    if earlier is None or not (isinstance(earlier.data, dict) and isinstance(later.data, dict)):
        return later
    entries = dict(earlier.data)
    for key, value in later.data.items():
        entries[key] = merge(entries.get(key), value)
    return later.holding(entries)


def nested(table: Value) -> Value:
    """An overrides table as a tree. Only the keys at its top are split at dots."""
    tree = table.holding({})
    for dotted_path, value in table.entries.items():
        branch = value
        for key in reversed(dotted_path.split(".")):
            branch = Value({key: branch}, value.file, value.key_line, value.key_column)
        tree = merge(tree, branch)
    return tree
