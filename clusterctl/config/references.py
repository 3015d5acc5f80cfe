"""Rules that span several fields or documents, checked on the merged tree."""

from collections.abc import Iterator, Mapping

from clusterctl.config import secret_documents
from clusterctl.config.documents import Document
from clusterctl.config.schema import MERGED, marked, schema_of
from clusterctl.errors import suggestion
from clusterctl.value import Path, Value, dotted, located

_NOUNS = {"hosts": "role", "credentials": "credential"}


def broken_references(tree: Value, secrets: Mapping[str, Document]) -> Iterator[str]:
    schema = schema_of(MERGED)
    for path, value, section in marked(tree, schema, "x-refers"):
        yield from _unknown_name(path, value, tree.at(section).entries, _NOUNS[section])
    for path, value, keys in marked(tree, schema, "x-one-of"):
        chosen = [key for key in keys if value.at(key).data not in (None, "", False)]
        if len(chosen) != 1 and isinstance(value.data, dict):
            places = " and ".join(f"{key} ({value.at(key).key_place})" for key in chosen)
            found = f"it has {places or 'none'}"
            yield located(value.key_place, path, f"needs exactly one of {', '.join(keys)}; {found}")
        if reference := value.get("secretRef"):
            yield from _unknown_secret((*path, "secretRef"), reference, secrets)


def _unknown_name(path: Path, name: Value, known: Mapping[str, object], noun: str) -> Iterator[str]:
    if name.text() and name.text() not in known and not name.is_unresolved:
        hint = suggestion(name.text(), known)
        yield name.problem(path, f'there is no {noun} "{name.shown()}"{hint}')


def _unknown_secret(path: Path, reference: Value, secrets: Mapping[str, Document]) -> Iterator[str]:
    yield from _unknown_name((*path, "name"), reference.at("name"), secrets, "Secret")
    # A key with {name} is checked for each node, when that is to get it.
    is_per_node = path[0] == "services" and "{name}" in reference.text("key")
    if not is_per_node and (secret := secrets.get(reference.text("name"))):
        keys = secret_documents.keys(secret.body)
        yield from _unknown_name((*path, "key"), reference.at("key"), keys, "key")


def without_effect(tree: Value) -> Iterator[str]:
    """A note for each field that is set and does nothing."""
    for path, value, _ in marked(tree, schema_of(MERGED), "x-no-effect"):
        if any(leaf.layer != "defaults" for _, leaf in value.leaves()):
            yield f"{value.key_place}: {dotted(path)} has no effect"
