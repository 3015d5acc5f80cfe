"""Changes a known_hosts file that a team shares, and leaves every other line as it is."""

import os
import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from clusterctl import storage
from clusterctl.errors import ConfigError, reason
from clusterctl.ssh.known_hosts import Entry, HostKey, KnownHosts, hashed_name, read_lines


def require_writable(file: str) -> None:
    path = Path(file).resolve()
    if path.exists() and not path.is_file():
        raise ConfigError(f"{file}: host keys can only be kept in a regular file")
    folder = next(parent for parent in path.parents if parent.exists())
    if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
        raise ConfigError(f"{file}: changing it needs write access to the file and its folder")


def rewrite(
    file: str,
    keys: Mapping[str, Sequence[HostKey]],
    aliases: Mapping[str, Collection[str]],
) -> set[str]:
    """Give each name exactly these keys, which may be none. Returns the names that changed.

    A name's aliases leave a line together with it. Patterns and markers speak for other hosts
    too, so they stay.
    """
    path = Path(file)
    if not path.exists() and not any(keys.values()):
        return set()
    require_writable(file)
    try:
        storage.private_dir(path.parent)
        with storage.locked(path):
            edit = _Edit(file)
            changed = {n for n in keys if edit.replace(n, keys[n], aliases.get(n, ()))}
            if changed:
                storage.replace_file(path, edit.content(), mode=0o664)
    except OSError as error:
        raise ConfigError(f"{file}: cannot be written: {reason(error)}") from None
    return changed


def own_entries(known: KnownHosts, name: str) -> list[Entry]:
    """The lines that vouch for this host by its very name."""
    return [
        entry
        for entry in known.entries_for(name)
        if not entry.key.marker and (entry.hashed or name in entry.hosts.lower().split(","))
    ]


class _Edit:
    def __init__(self, file: str) -> None:
        self._known = KnownHosts([file])
        self._lines = read_lines(file)
        self._added: list[str] = []
        vouching = [entry for entry in self._known.entries if not entry.key.marker]
        self._all_hashed = bool(vouching) and all(entry.hashed for entry in vouching)

    def replace(self, name: str, keys: Sequence[HostKey], aliases: Collection[str]) -> bool:
        own = own_entries(self._known, name)
        stale = [entry for entry in own if entry.key not in keys]
        new = [key for key in keys if all(entry.key != key for entry in own)]
        dropped = [host for entry in stale for host in self._drop(entry, {name, *aliases})]
        hashed = self._all_hashed or any(entry.hashed for entry in own)
        in_clear = ",".join(dict.fromkeys([name, *dropped]))
        for key in new:
            hosts = hashed_name(name, os.urandom(20)) if hashed else in_clear
            self._added.append(f"{hosts} {key.text}")
        return bool(stale or new)

    def _drop(self, entry: Entry, names: set[str]) -> list[str]:
        """Take names off a line, and the line away with its last one. Returns those taken."""
        line = self._lines[entry.number - 1]
        field = re.search(rb"\S+", line)
        if entry.hashed or not field:
            self._lines[entry.number - 1] = b""
            return []
        hosts = os.fsdecode(field[0]).split(",")
        left = [host for host in hosts if host.lower() not in names]
        rest = line[: field.start()] + os.fsencode(",".join(left)) + line[field.end() :]
        vouches = any(host and not host.startswith("!") for host in left)
        self._lines[entry.number - 1] = rest if vouches else b""
        return [host.lower() for host in hosts if host.lower() in names]

    def content(self) -> bytes:
        kept = b"".join(self._lines)
        ending = b"\r\n" if b"\r\n" in kept else b"\n"
        if self._added and kept and not kept.endswith(b"\n"):
            kept += ending
        return kept + b"".join(line.encode() + ending for line in self._added)
