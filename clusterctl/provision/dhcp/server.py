"""Reads the DHCP server's configuration, with everything that it includes."""

import posixpath
import time
from collections.abc import Iterator, Sequence
from functools import cached_property
from hashlib import sha256

import msgspec

from clusterctl import storage
from clusterctl.config.model.services import Dhcp
from clusterctl.provision.dhcp import dnsmasq, isc
from clusterctl.provision.dhcp.declaration import Declaration, DhcpError, Entry, Include
from clusterctl.provision.service_host import ServiceHost, as_lines

# Prints what was asked for, a file's path and its content, each followed by a NUL.
READ = r"""
show() {
    [ -f "$2" ] && [ -r "$2" ] || { echo "$2 is missing or cannot be read" >&2; exit 1; }
    printf '%s\0%s\0' "$1" "$2"; tr -d '\0' <"$2" || exit; printf '\0'
}
while IFS= read -r asked; do
    if [ -d "$asked" ] && [ -r "$asked" ]; then
        for file in "${asked%/}"/*; do [ ! -f "$file" ] || show "$asked" "$file"; done
    else show "$asked" "$asked"; fi
done
"""
_RESOLVE = """
xargs -r -n1 -P16 sh -c 'getent ahostsv4 "$1" | sed -n "s/ .*STREAM.*/ $1/p"' sh
"""


class DhcpServer:
    def __init__(self, host: ServiceHost, settings: Dhcp, context: str) -> None:
        self.host = host
        self._settings = settings
        self._main = Include(settings.config_path, "services.dhcp.configPath")
        self._fetched: dict[str, dict[str, str]] = {}
        self._parsed: dict[str, list[Entry]] = {}
        identity = repr((context, host.destination, settings.config_path, settings.format))
        self._cache_key = sha256(identity.encode()).digest()
        self._cache_name = f"dhcp-{self._cache_key.hex()[:16]}"

    @cached_property
    def declarations(self) -> list[Declaration]:
        """As they are on the server now."""
        self._load()
        declarations = list(self._flattened(self._main, ()))
        self._resolve_names(declarations)
        # The declarations alone are kept, since the files may hold keys.
        copy = msgspec.msgpack.encode((time.time(), declarations))
        storage.write_cache(self._cache_name, self._cache_key, copy)
        return declarations

    def recent_copy(self) -> tuple[float, list[Declaration]] | None:
        """The age and the content of a copy that is younger than `cacheTtl`."""
        if (stored := storage.read_cache(self._cache_name, self._cache_key)) is None:
            return None
        made, declarations = msgspec.msgpack.decode(stored, type=tuple[float, list[Declaration]])
        age = time.time() - made
        return (age, declarations) if 0 <= age < self._settings.cache_ttl.seconds else None

    def files(self) -> dict[str, str]:
        """Every file by its path, with the secrets of keys hidden."""
        self._load()
        texts = {path: text for files in self._fetched.values() for path, text in files.items()}
        return {path: isc.without_secrets(texts[path]) for path in self._parsed}

    def _load(self) -> None:
        """One round trip for each level of includes."""
        level = [self._main]
        while level:
            self._fetch([self._path(include) for include in level])
            found = []
            for include in level:
                for path, text in self._files_of(include):
                    if path not in self._parsed:
                        self._parsed[path] = self._parse(text, path, include)
                        found += self._parsed[path]
            level = [entry for entry in found if isinstance(entry, Include)]

    def _fetch(self, paths: Sequence[str]) -> None:
        if not (missing := [path for path in dict.fromkeys(paths) if path not in self._fetched]):
            return
        answer = self.host.script(READ, stdin=as_lines(missing))
        fields = iter(answer.checked(f"the DHCP configuration on {self.host.name}").split("\0"))
        self._fetched |= {path: {} for path in missing}
        for asked, path, text in zip(fields, fields, fields, strict=False):
            self._fetched[asked][path] = text.removeprefix("\ufeff")

    def _path(self, include: Include) -> str:
        directory = posixpath.dirname(self._settings.config_path)
        return posixpath.normpath(posixpath.join(directory, include.path))

    def _files_of(self, include: Include) -> list[tuple[str, str]]:
        asked = self._path(include)
        files = self._fetched[asked].items()
        return [file for file in files if file[0] == asked or _is_read(file[0], include.suffixes)]

    def _parse(self, text: str, path: str, include: Include) -> list[Entry]:
        if text.count("\r") > 1 and "\n" not in text.strip():
            raise DhcpError(f"{path}: its lines end in CR alone, so the server sees one line")
        if self._settings.format == "dnsmasq":
            return dnsmasq.parse(text, path, hosts_only=include.hosts_only)
        return isc.parse(text, path)

    def _flattened(self, include: Include, within: tuple[str, ...]) -> Iterator[Declaration]:
        for path, _ in self._files_of(include):
            if path in within and self._settings.format == "isc":
                raise DhcpError(f"{include.source}: {path} includes itself")
            # Taken out, so that a file which is included twice declares its hosts once.
            entries, self._parsed[path] = self._parsed[path], []
            for entry in entries:
                entry.filename = entry.filename or include.filename
                entry.next_server = entry.next_server or include.next_server
                if isinstance(entry, Include):
                    yield from self._flattened(entry, (*within, path))
                else:
                    yield entry

    def _resolve_names(self, declarations: Sequence[Declaration]) -> None:
        """dhcpd looks up a `fixed-address` that is a name, so its host's answer counts."""
        names = {a for each in declarations for a in each.addresses if a[0].isalpha()}
        if not names:
            return
        answer = self.host.script(_RESOLVE, stdin=as_lines(names))
        found: dict[str, list[str]] = {}
        for line in answer.checked(f"resolving names on {self.host.name}").splitlines():
            address, name = line.split()
            found.setdefault(name, []).append(address)
        for each in declarations:
            each.addresses = tuple(ip for a in each.addresses for ip in found.get(a, [a]))


def _is_read(path: str, suffixes: Sequence[str]) -> bool:
    """Which files of a directory dnsmasq reads."""
    name = posixpath.basename(path)
    wanted = tuple(suffix[1:] for suffix in suffixes if suffix.startswith("*"))
    unwanted = tuple(suffix for suffix in suffixes if suffix and not suffix.startswith("*"))
    is_backup = name.endswith("~") or (name.startswith("#") and name.endswith("#"))
    return not is_backup and not name.endswith(unwanted) and name.endswith(wanted or "")
