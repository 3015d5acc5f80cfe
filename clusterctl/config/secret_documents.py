"""What can be told about a Secret without its key."""

import re
from collections.abc import Iterable, Iterator

from clusterctl.value import Value

ENCRYPT = "sops --encrypt --encrypted-regex '^(data|binaryData)$' --in-place FILE"
SECTIONS = ("data", "binaryData")


def keys(body: Value) -> dict[str, str]:
    """Each key, with the section that holds it."""
    return {key: section for section in SECTIONS for key in body.at(section).entries}


def meant(key: str, known: Iterable[str]) -> list[str]:
    """The keys that a reference stands for, where `{name}` is any node's name."""
    pattern = re.compile(".+".join(map(re.escape, key.split("{name}"))))
    return list(filter(pattern.fullmatch, known))


def key_types(body: Value) -> dict[str, Value]:
    """The kinds of key that it is encrypted to, including any that a later sops may add."""
    return {
        kind: listed
        for group in (body.at("sops"), *body.at("sops", "key_groups").items)
        for kind, listed in group.entries.items()
        if kind != "key_groups" and (listed.items or listed.entries or "__" in kind)
    }


def mistakes(body: Value) -> Iterator[str]:
    if body.at("sops", "mac_only_encrypted").data:
        yield body.at("sops", "mac_only_encrypted").problem(
            ["sops"], f"--mac-only-encrypted leaves names open to change; use: {ENCRYPT}"
        )
    for section in SECTIONS:
        for key, value in body.at(section).entries.items():
            if mistake := _value_mistake(value, has_metadata=bool(body.at("sops").entries)):
                yield value.problem([section, key], mistake)
    for key, value in body.at("binaryData").entries.items():
        if twin := body.get("data", key):
            yield value.problem(["binaryData", key], f"is also a key of data ({twin.key_place})")


def _value_mistake(value: Value, *, has_metadata: bool) -> str | None:
    # sops leaves an empty text as it is.
    if has_metadata and value.data == "":
        return None
    if not (has_metadata and value.text().startswith("ENC[")):
        return f"is not encrypted; run: {ENCRYPT}"
    return (
        None if value.text().endswith(",type:str]") else "sops did not store it as text; quote it"
    )
