"""Writes docs/fields.md from the JSON Schemas."""

import json

from clusterctl import duration

HEAD = """\
# Field reference

<!-- Generated from schemas/ by `make generate`. Edit clusterctl/config/model/ instead. -->

Every field of `clusterctl/v1alpha1`. [Configuration](configuration.md) explains how they combine,
and `clusterctl config schema KIND` prints the JSON Schema. `NAME` is a key of your choice, and `[]`
an item of a list.

Every document has `apiVersion: clusterctl/v1alpha1`, a `kind`, and `metadata`, which a Site, a
Cluster and a Secret need for their name.
"""
HEADER_FIELDS = ("apiVersion", "kind", "metadata")
TYPES = {"string": "text", "integer": "whole number", "object": "mapping", "array": "list"}
MARKS = {"x-text": "text", "x-node-set": "node set", "x-overrides": "overrides"}


def fields(schema, path=""):
    """Each field's path, schema and whether it is required, parents first."""
    for key, field in schema.get("properties", {}).items():
        yield f"{path}{key}", field, key in schema.get("required", ())
        yield from fields(field, f"{path}{key}.")
    if isinstance(schema.get("additionalProperties"), dict):
        yield from fields(schema["additionalProperties"], f"{path}NAME.")
    if "items" in schema:
        yield from fields(schema["items"], f"{path[:-1]}[].")


def _type(schema):
    if "enum" in schema:
        return " or ".join(f"`{choice}`" for choice in schema["enum"])
    if schema.get("x-expected") == duration.EXPECTED:
        return "duration"
    if "x-refers" in schema:
        return {"hosts": "role", "credentials": "credential"}[schema["x-refers"]]
    if schema.get("x-path") in ("file", "program"):
        return f"local {schema['x-path']}"
    if marks := [name for mark, name in MARKS.items() if mark in schema]:
        return marks[0]
    if schema.get("type") == "array":
        return f"list: {_type(schema['items'])}".removesuffix(": mapping")
    if isinstance(values := schema.get("additionalProperties"), dict) and values:
        return f"mapping: {_type(values)}".removesuffix(": mapping")
    named = schema.get("type", "anything")
    kinds = " or ".join(TYPES.get(t, t) for t in ([named] if isinstance(named, str) else named))
    bounds = [
        f"{w} {schema[k]}" for k, w in (("minimum", "from"), ("maximum", "to")) if k in schema
    ]
    return " ".join((kinds, *bounds))


def _description(schema):
    inner = schema.get("additionalProperties") or schema.get("items") or {}
    return schema.get("description") or inner.get("description", "")


def _table(rows):
    lines = ["| Field | Type | Default | Meaning |", "| --- | --- | --- | --- |"]
    for path, schema, required in rows:
        if "properties" in schema and not (_description(schema) or required):
            continue
        default = "required" if required else ""
        if "default" in schema:
            value = schema["default"]
            default = f"`{value if isinstance(value, str) else json.dumps(value)}`"
        cells = (f"`{path}`", _type(schema), default, _description(schema))
        lines.append("| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |")
    return "\n".join(lines) + "\n"


def _sections(body):
    """The large sections get a heading each."""
    sections = {}
    for row in fields(body):
        sections.setdefault(row[0].partition(".")[0].removesuffix("[]"), []).append(row)
    small = [row for rows in sections.values() if len(rows) < 3 for row in rows]
    yield _table(small)
    for name, rows in sections.items():
        if len(rows) >= 3:
            yield f"### {name}\n"
            yield _table(rows)


def field_reference(schemas):
    """`schemas` holds the text of each schema by its file name."""
    by_kind = {(schema := json.loads(text))["title"]: schema for text in schemas.values()}
    del by_kind["Merged"]
    parts = [HEAD, _table(fields(by_kind["Config"]["properties"]["metadata"], "metadata."))]
    for kind, schema in by_kind.items():
        own = {k: v for k, v in schema["properties"].items() if k not in HEADER_FIELDS}
        body, note = {"properties": own}, ""
        if "spec" in own:
            body, note = own["spec"], " These fields stand under `spec`."
        if kind == "Cluster":
            del body["properties"]["jobs"]
            note += " It also takes `jobs`, as a Site does."
        parts += [f"## {kind}\n", f"{schema['description']}{note}\n"]
        parts += _sections(body) if kind == "Site" else [_table(fields(body))]
    return "\n".join(parts)
