"""known_hosts files, read as OpenSSH reads them."""

import base64
import codecs
import fnmatch
import hashlib
import hmac
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Literal, NamedTuple

from clusterctl.errors import ConfigError, reason

REVOKED = "@revoked"
AUTHORITY = "@cert-authority"

Verdict = Literal["trusted", "revoked", "changed", "unlisted"]

_HASHED = "|1|"
_WILDCARDS = frozenset("*?!")
_INNER_PAD = bytes(byte ^ 0x36 for byte in range(256))
_OUTER_PAD = bytes(byte ^ 0x5C for byte in range(256))


class HostKey(NamedTuple):
    kind: str
    blob: bytes
    marker: str = ""

    @property
    def fingerprint(self) -> str:
        return f"SHA256:{_base64(hashlib.sha256(self.blob).digest()).rstrip('=')}"

    @property
    def text(self) -> str:
        return f"{self.kind} {_base64(self.blob)}"


class Entry(NamedTuple):
    """A line that holds a key."""

    file: str
    number: int
    hosts: str
    key: HostKey

    @property
    def place(self) -> str:
        return f"{self.file}:{self.number}"

    @property
    def hashed(self) -> bool:
        return self.hosts.startswith(_HASHED)


def lookup_name(host: str, port: int) -> str:
    return host.lower() if port == 22 else f"[{host.lower()}]:{port}"


def without_port(name: str) -> str:
    return name[1:].rpartition("]:")[0] if name.startswith("[") else name


def hashed_name(name: str, salt: bytes) -> str:
    return f"{_HASHED}{_base64(salt)}|{_base64(hmac.digest(salt, name.encode(), 'sha1'))}"


def _base64(content: bytes) -> str:
    return base64.b64encode(content).decode()


@cache
def _compiled(pattern: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(pattern.replace("[", "[[]")))


def matches(name: str, patterns: Iterable[str]) -> bool:
    """OpenSSH's pattern lists: `*` and `?`, and one negated match vetoes all others."""
    hits = [p for p in patterns if _compiled(p.removeprefix("!")).match(name)]
    return bool(hits) and not any(hit.startswith("!") for hit in hits)


def read_lines(file: str) -> list[bytes]:
    """The lines of a file, each with its ending. A file that does not exist has none."""
    try:
        return Path(file).read_bytes().removeprefix(codecs.BOM_UTF8).splitlines(keepends=True)
    except FileNotFoundError:
        return []
    except OSError as error:
        raise ConfigError(f"{file}: cannot be read: {reason(error)}") from None


def _entries(file: str) -> Iterator[Entry]:
    for number, line in enumerate(read_lines(file), 1):
        words = line.split()
        if not words or words[0].startswith(b"#") or _is_protocol_1(words):
            continue
        try:
            yield Entry(file, number, *_hosts_and_key(words))
        except ValueError as error:
            # ssh would skip the line, and with it perhaps a revocation.
            problem = f"this is not a host key line ({error}); mend it or delete it"
            raise ConfigError(f"{file}:{number}: {problem}") from None


def _is_protocol_1(words: list[bytes]) -> bool:
    return len(words) > 3 and words[1].isdigit() and words[2].isdigit()


def _hosts_and_key(words: list[bytes]) -> tuple[str, HostKey]:
    marker = words.pop(0).decode(errors="replace") if words[0].startswith(b"@") else ""
    if marker not in ("", REVOKED, AUTHORITY):
        raise ValueError(f"a marker is {REVOKED} or {AUTHORITY}")
    if len(words) < 3:
        raise ValueError("it needs hosts, a key type and a key")
    hosts = words[0].decode(errors="replace")
    if hosts.startswith("|") and not re.fullmatch(r"\|1(\|[A-Za-z0-9+/]{27}=){2}", hosts):
        raise ValueError("its hashed name is damaged")
    return hosts, _key(words[1], words[2], marker)


@lru_cache(maxsize=64)
def _key(kind: bytes, encoded: bytes, marker: str) -> HostKey:
    kind = b"ssh-rsa" if kind in (b"rsa-sha2-256", b"rsa-sha2-512") else kind
    try:
        blob = base64.b64decode(encoded, validate=True)
    except ValueError:
        blob = b""
    if not blob.startswith(len(kind).to_bytes(4) + kind) or not _is_whole(kind, blob):
        raise ValueError("its key is damaged, or is not of the type before it")
    return HostKey(kind.decode(), blob, marker)


def _is_whole(kind: bytes, blob: bytes) -> bool:
    """A public key is a row of fields, each with its length in front. A certificate is not."""
    end = 0
    while end < len(blob):
        end += 4 + int.from_bytes(blob[end : end + 4])
    return end == len(blob) or b"-cert-" in kind


class _HashedNames:
    """Every line has a salt of its own, so a name can only be found by trying line after line."""

    def __init__(self) -> None:
        self._unsolved: dict[Entry, tuple[bytes, bytes, bytes]] = {}
        self._solved: defaultdict[str, list[Entry]] = defaultdict(list)
        self._lock = threading.Lock()

    def add(self, entry: Entry) -> None:
        salt, mac = map(base64.b64decode, entry.hosts.removeprefix(_HASHED).split("|"))
        block = salt.ljust(64, b"\0")
        self._unsolved[entry] = (block.translate(_INNER_PAD), block.translate(_OUTER_PAD), mac)

    def find(self, name: str, *, first: bool = False) -> list[Entry]:
        encoded, sha1 = name.encode(), hashlib.sha1
        with self._lock:
            found = self._solved[name]
            hits = []
            if not (first and found):
                # HMAC written out: with its pads made once, it takes half the time of `hmac`.
                for entry, (inner, outer, mac) in self._unsolved.items():
                    if sha1(outer + sha1(inner + encoded).digest()).digest() == mac:
                        hits.append(entry)
                        if first:
                            break
            for entry in hits:
                del self._unsolved[entry]
            found += hits
            return list(found)


class KnownHosts:
    """What some files say about hosts. Safe to ask from many threads."""

    def __init__(self, files: Iterable[str]) -> None:
        self.entries = [entry for file in dict.fromkeys(files) for entry in _entries(file)]
        self._plain: defaultdict[str, list[Entry]] = defaultdict(list)
        self._patterns: list[tuple[list[str], Entry]] = []
        self._hashed = _HashedNames()
        self._hashed_by_key: defaultdict[HostKey, list[Entry]] = defaultdict(list)
        self._by_key: dict[HostKey, _HashedNames] = {}
        for entry in self.entries:
            self._index(entry)

    def _index(self, entry: Entry) -> None:
        if entry.hashed:
            self._hashed.add(entry)
            self._hashed_by_key[entry.key].append(entry)
        elif _WILDCARDS.isdisjoint(entry.hosts):
            for host in set(entry.hosts.lower().split(",")):
                self._plain[host].append(entry)
        else:
            self._patterns.append((entry.hosts.lower().split(","), entry))

    def entries_for(self, name: str) -> list[Entry]:
        """The lines that `ssh-keygen -F` finds."""
        return sorted([*self._in_clear(name), *self._hashed.find(name.lower())])

    def keys_for(self, name: str) -> list[HostKey]:
        return [entry.key for entry in self.entries_for(name)]

    def likely_keys_for(self, name: str) -> list[HostKey]:
        """One key of each type and marker that `name` may have, without trying any hashed line."""
        keys = [*self._hashed_kinds, *(entry.key for entry in self._in_clear(name))]
        return list({(key.kind, key.marker): key for key in keys}.values())

    @cached_property
    def _hashed_kinds(self) -> list[HostKey]:
        return list({(key.kind, key.marker): key for key in self._hashed_by_key}.values())

    def judge(self, name: str, offered: HostKey) -> Verdict:
        """What ssh would make of a host's key. Quick for a trusted one, however long the file."""
        if self._lists(name, offered._replace(marker=REVOKED)):
            return "revoked"
        if self._lists(name, offered):
            return "trusted"
        if any(not key.marker for key in self.keys_for(name)):
            return "changed"
        # For a host that has no line with its port, ssh accepts one without.
        bare = without_port(name)
        verdict = self.judge(bare, offered) if bare != name else "unlisted"
        return "unlisted" if verdict == "changed" else verdict

    def _in_clear(self, name: str) -> list[Entry]:
        name = name.lower()
        by_pattern = (entry for patterns, entry in self._patterns if matches(name, patterns))
        return [*self._plain.get(name, ()), *by_pattern]

    def _lists(self, name: str, key: HostKey) -> bool:
        if any(entry.key == key for entry in self._in_clear(name)):
            return True
        if key not in self._by_key:
            names = _HashedNames()
            for entry in self._hashed_by_key.get(key, ()):
                names.add(entry)
            self._by_key.setdefault(key, names)
        return bool(self._by_key[key].find(name.lower(), first=True))
