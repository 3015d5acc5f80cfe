"""Configuration documents, each checked against the schema of its kind."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from clusterctl.config.conform import conform
from clusterctl.config.merge import nested
from clusterctl.config.schema import KINDS, MERGED, schema_of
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
    if kind not in KINDS:
        message = f"must be one of {', '.join(KINDS)}{suggestion(kind, KINDS)}"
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

    found = mistakes(document.body, schema_of(document.kind))
    for path in _overrides_paths(document.kind, document.body):
        found += mistakes(document.body.at(*path), schema_of(MERGED), partial=True, path=path)
    if document.kind == "Secret":
        found += _secret_mistakes(document.body)
    return found


def _secret_mistakes(body: Value) -> Iterator[str]:
    encrypt = "sops --encrypt --encrypted-regex '^(data|binaryData)$' --in-place FILE"
    if body.at("sops", "mac_only_encrypted").data:
        yield body.at("sops", "mac_only_encrypted").problem(
            ["sops"], f"--mac-only-encrypted leaves names open to change; use: {encrypt}"
        )
    for section in ("data", "binaryData"):
        for key, value in body.at(section).entries.items():
            if not value.text().startswith("ENC[") or not body.at("sops").entries:
                yield value.problem([section, key], f"is not encrypted; run: {encrypt}")
            elif not value.text().endswith(",type:str]"):
                yield value.problem([section, key], "sops did not store it as text; quote it")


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
