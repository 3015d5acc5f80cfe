"""All the documents that a command reads, validated once and then cached."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import msgspec

import clusterctl
from clusterctl import storage
from clusterctl.config import documents
from clusterctl.config.documents import Document
from clusterctl.config.sealing import fingerprint
from clusterctl.config.sources import SourceFile
from clusterctl.config.variables import Variables
from clusterctl.errors import ConfigError
from clusterctl.value import Value

_PACKAGE = Path(__file__).parents[1]
_CODE_BEHIND_THE_CACHE = ("", "config", "config/schemas", "nodes")


class _Cached(msgspec.Struct):
    """Holds written text only: the value of a variable may be a secret."""

    written: list[Value]
    variables: list[str]
    fingerprint: bytes
    inventory_variables: set[str]


class Configuration:
    def __init__(self, files: Sequence[SourceFile], *, strict: bool = True) -> None:
        """Unless `strict`, mistakes are kept in `problems`, and the documents may hold anything."""
        self.files = files
        self.is_strict = strict
        self.problems: list[str] = []
        self.is_complete = True
        """Whether every document could be read."""
        self.cache_name = digest(os.fsencode(file.path) for file in files).hex()
        self.cache_key = digest([_code_version(), *(file.content for file in files)])
        self._variables = Variables(os.environ)
        self.inventory_variables: set[str] = set()
        self.documents = (self._from_cache() or self._validated) if files else []
        """A NodeInventory here may lack its entries: `inventories` has them."""
        if strict and self.problems:
            raise ConfigError(*self.problems)

    def of_kind(self, kind: str) -> dict[str, Document]:
        return {document.name: document for document in self.documents if document.kind == kind}

    def content_of(self, document: Document) -> bytes:
        """The bytes of its file, as they were when it was validated."""
        return next(file.content for file in self.files if file.path == document.body.file)

    def inventories(self, names: Sequence[str]) -> list[Document]:
        whole = {d.name: d for d in self._validated if d.kind == "NodeInventory"}
        return [whole[name] for name in names]

    def _from_cache(self) -> list[Document] | None:
        stored = storage.read_cache(f"documents-{self.cache_name}", self.cache_key)
        if stored is None:
            return None
        cached = msgspec.msgpack.decode(stored, type=_Cached)
        if cached.fingerprint != fingerprint(cached.variables):
            return None
        self.inventory_variables = cached.inventory_variables
        return [d for w in cached.written if (d := documents.interpret(w, self._variables, []))]

    @cached_property
    def _validated(self) -> list[Document]:
        written = documents.parse_files(self.files, self.problems)
        all_parsed = not self.problems
        found = [d for w in written if (d := self._checked(w, self.problems))]
        self.is_complete = all_parsed and len(found) == len(written)
        self.problems += documents.duplicates(found)
        if self.problems:
            return found
        used = sorted(self._variables.used)
        small = list(map(_without_nodes, written))
        cached = _Cached(small, used, fingerprint(used), self.inventory_variables)
        content = msgspec.msgpack.encode(cached)
        storage.write_cache(f"documents-{self.cache_name}", self.cache_key, content)
        return found

    def _checked(self, written: Value, problems: list[str]) -> Document | None:
        variables = Variables(os.environ)
        document = documents.interpret(written, variables, problems)
        self._variables.used |= variables.used
        if document:
            problems += documents.schema_mistakes(document)
            if document.kind == "NodeInventory":
                self.inventory_variables |= variables.used
        return document


def _without_nodes(written: Value) -> Value:
    """An inventory is large, and is cached apart in the form in which it is used."""
    if written.text("kind") != "NodeInventory":
        return written
    return written.holding({key: v for key, v in written.entries.items() if key != "spec"})


def digest(parts: Iterable[bytes]) -> bytes:
    total = hashlib.sha256()
    for part in parts:
        total.update(len(part).to_bytes(8))
        total.update(part)
    return total.digest()[:16]


def _code_version() -> bytes:
    """Two installations from git can differ and still carry one version number."""
    stamps = [
        (entry.name, entry.stat().st_mtime_ns, entry.stat().st_size)
        for folder in _CODE_BEHIND_THE_CACHE
        for entry in os.scandir(_PACKAGE / folder)
        if entry.is_file()
    ]
    return ascii((clusterctl.__version__, sorted(stamps))).encode()
