"""Derives the JSON Schemas from the typed model."""

import ast
import inspect
import json
import pkgutil
from functools import cache
from itertools import pairwise
from typing import Any

import msgspec
from msgspec import inspect as types

from clusterctl import duration
from clusterctl.config.model.documents import KINDS
from clusterctl.config.model.settings import Settings
from clusterctl.config.schema import MERGED, Schema, file_name

_DIALECT = "https://json-schema.org/draft/2020-12/schema"
_SIMPLE = {types.BoolType: "boolean", types.FloatType: "number"}


def schema_files() -> dict[str, str]:
    """What schemas/ must hold, by file name."""
    files = {}
    for kind, model in {**KINDS, MERGED: Settings}.items():
        schema = {"$schema": _DIALECT, "title": kind, **_schema(types.type_info(model))}
        files[file_name(kind)] = json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
    return files


def _schema(info: types.Type) -> Schema:
    match info:
        case types.Metadata(extra_json_schema={"x-model": str(name)}):
            return _schema(types.type_info(pkgutil.resolve_name(name)))
        case types.Metadata():
            return _with_rules(_schema(info.type), info.extra_json_schema or {})
        case types.UnionType():
            # None stands for an absent field. It is not a value that a document may hold.
            return _either([_schema(t) for t in info.types if not isinstance(t, types.NoneType)])
        case types.StructType():
            return _section(info)
        case types.DictType():
            return {"type": "object", "additionalProperties": _schema(info.value_type)}
        case types.VarTupleType():
            return _given(type="array", items=_schema(info.item_type), minItems=info.min_length)
        case types.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case types.StrType():
            return _given(type="string", minLength=info.min_length)
        case types.IntType():
            return _given(type="integer", minimum=info.ge, maximum=info.le)
        case types.CustomType(cls=duration.Duration):
            pattern = duration.PATTERN + r"(?!\n)"
            return {"type": "string", "pattern": pattern, "x-expected": duration.EXPECTED}
        case types.AnyType():
            return {}
    return {"type": _SIMPLE[type(info)]}


def _given(**keywords: object) -> Schema:
    return {keyword: value for keyword, value in keywords.items() if value is not None}


def _with_rules(schema: Schema, rules: Schema) -> Schema:
    if rules.get("x-text"):
        schema["type"] = ["string", "number", "boolean"]
    return schema | rules


def _either(choices: list[Schema]) -> Schema:
    if len(choices) == 1:
        return choices[0]
    joined = {keyword: value for choice in choices for keyword, value in choice.items()}
    return joined | {"type": [choice["type"] for choice in choices]}


def _section(info: types.StructType) -> Schema:
    descriptions = _descriptions(info.cls)
    properties = {
        field.encode_name: _schema(field.type)
        | _given(description=descriptions.get(field.name), default=_default(field))
        for field in info.fields
    }
    return _given(
        type="object",
        description=info.cls.__doc__,
        properties=properties,
        required=[field.encode_name for field in info.fields if field.required] or None,
        additionalProperties=False,
    )


def _default(field: types.Field) -> Any:
    default = field.default
    if default in (msgspec.NODEFAULT, "", ()) or isinstance(default, msgspec.Struct):
        return None
    return msgspec.to_builtins(default, enc_hook=str)


@cache
def _descriptions(model: type) -> dict[str, str]:
    """The string below each field. Python keeps none of them, so the source is read."""
    if model is msgspec.Struct:
        return {}
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    found = dict(_descriptions(model.__mro__[1]))
    for statements in pairwise(definition.body):
        match statements:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found
