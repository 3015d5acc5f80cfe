"""known_hosts files, read as OpenSSH reads them."""

import base64
import binascii
import hmac
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from clusterctl.errors import ConfigError, reason


class HostKey(NamedTuple):
    kind: str
    blob: bytes
    marker: str = ""


def lookup_name(host: str, port: int) -> str:
    return host.lower() if port == 22 else f"[{host.lower()}]:{port}"


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", "."))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """OpenSSH's pattern lists: `*` and `?`, and one negated match vetoes all others."""
    hits = [p for p in patterns if _compiled(p.removeprefix("!")).fullmatch(name)]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)


class KnownHosts:
    def __init__(self, files: Iterable[str]) -> None:
        self._plain: defaultdict[str, list[HostKey]] = defaultdict(list)
        self._patterns: list[tuple[list[str], HostKey]] = []
        self._hashed: list[tuple[bytes, bytes, HostKey]] = []
        for file in files:
            self._read(Path(file))

    def keys_for(self, name: str) -> list[HostKey]:
        encoded = name.encode()
        return [
            *self._plain.get(name, ()),
            *(key for patterns, key in self._patterns if matches(name, patterns)),
            *(k for salt, mac, k in self._hashed if hmac.digest(salt, encoded, "sha1") == mac),
        ]

    def _read(self, path: Path) -> None:
        try:
            text = path.read_text("utf-8-sig", errors="replace")
        except FileNotFoundError:
            return
        except OSError as error:
            raise ConfigError(f"{path}: cannot be read: {reason(error)}") from None
        for number, line in enumerate(text.splitlines(), 1):
            words = line.split()
            if words and not words[0].startswith("#"):
                try:
                    self._add(words)
                except (ValueError, binascii.Error):
                    raise ConfigError(f"{path}:{number}: this is not a host key line") from None

    def _add(self, words: list[str]) -> None:
        marker = words.pop(0) if words[0].startswith("@") else ""
        hosts, kind, blob = words[:3]
        key = HostKey(kind, base64.b64decode(blob, validate=True), marker)
        if hosts.startswith("|1|"):
            salt, mac = map(base64.b64decode, hosts[3:].split("|"))
            self._hashed.append((salt, mac, key))
        elif set(hosts) & set("*?!"):
            self._patterns.append((hosts.lower().split(","), key))
        else:
            for host in hosts.lower().split(","):
                self._plain[host].append(key)
