"""Configuration documents, each checked against the schema of its kind."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import msgspec

from clusterctl.config import secret_documents
from clusterctl.config.conform import conform
from clusterctl.config.merge import merge, nested
from clusterctl.config.schema import KINDS, MERGED, child, schema_of
from clusterctl.config.sources import SourceFile
from clusterctl.config.variables import Variables
from clusterctl.errors import ConfigError, suggestion
from clusterctl.value import Path, Value, located


class Document(NamedTuple):
    kind: str
    name: str
    body: Value
    """Variables are substituted, and each overrides table is a tree."""

    @property
    def spec(self) -> Value:
        return self.body if self.kind == "Config" else self.body.at("spec")


def parse_files(files: Iterable[SourceFile], problems: list[str]) -> list[Value]:
    """The documents of these files, as they were written."""
    from clusterctl import yamlfile

    written = []
    for file in files:
        try:
            written += yamlfile.parse(file.content, file.path)
        except ConfigError as error:
            problems += error.problems
    return written


def interpret(written: Value, variables: Variables, problems: list[str]) -> Document | None:
    kind = written.text("kind")
    if not isinstance(written.data, dict):
        problems.append(written.problem((), "a document is a mapping with apiVersion and kind"))
        return None
    if kind not in KINDS:
        message = f"must be one of {', '.join(KINDS)}{suggestion(kind, KINDS)}"
        if kind.startswith("ENC["):
            message = f"is encrypted; decrypt the file, then run: {secret_documents.ENCRYPT}"
        problems.append(written.at("kind").problem(["kind"], message))
        return None
    body = conform(written, schema_of(kind), variables, problems)
    for path in _overrides_paths(kind, body):
        tree = conform(nested(body.at(*path)), schema_of(MERGED), variables, problems, path)
        body.at(*path[:-1]).entries[str(path[-1])] = tree
    return Document(kind, body.text("metadata", "name"), body)


def _overrides_paths(kind: str, body: Value) -> list[Path]:
    spec: Path = () if kind == "Config" else ("spec",)
    paths: list[Path] = [(*spec, "overrides")]
    paths += [(*spec, "profiles", name) for name in body.at(*spec, "profiles").entries]
    paths += [("contexts", index, "overrides") for index in range(len(body.at("contexts").items))]
    return [path for path in paths if isinstance(body.at(*path).data, dict)]


def schema_mistakes(document: Document) -> list[str]:
    from clusterctl.config.validation import mistakes

    if document.kind == "NodeInventory" and document.spec.at("nodes").items:
        return _inventory_mistakes(document)
    found = mistakes(document.body, schema_of(document.kind))
    for path in _overrides_paths(document.kind, document.body):
        found += mistakes(document.body.at(*path), schema_of(MERGED), partial=True, path=path)
    if document.kind == "Secret":
        found += secret_documents.mistakes(document.body)
    return found


def _inventory_mistakes(document: Document) -> list[str]:
    """The typed model passes a sound entry many times faster. jsonschema explains the others."""
    from clusterctl.config.model.nodes import NodeEntry
    from clusterctl.config.validation import mistakes

    schema, entries = schema_of(document.kind), document.spec.at("nodes")
    no_entries = {"spec": document.spec.holding({"nodes": entries.holding([])})}
    found = mistakes(merge(document.body, document.body.holding(no_entries)), schema)
    entry_schema = child(child(child(schema, "spec"), "nodes"), 0)
    for index, entry in enumerate(entries.items):
        try:
            msgspec.convert(entry.plain(), NodeEntry)
        except msgspec.ValidationError:
            found += mistakes(entry, entry_schema, path=("spec", "nodes", index))
    return found


def duplicates(documents: Iterable[Document]) -> Iterator[str]:
    seen: dict[tuple[str, str], Document] = {}
    for document in documents:
        first = seen.setdefault((document.kind, document.name), document)
        if first is not document and document.kind != "Config":
            called = f'"{document.name}"' if document.name else "without a name"
            yield located(
                document.body.place,
                (),
                f"the {document.kind} {called} is already defined at {first.body.place};"
                " remove one, or pass --no-default-config to read only the files you name",
            )
