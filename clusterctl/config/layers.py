"""The layers of one context, from the defaults up to the command line."""

import os
from collections.abc import Iterator, Sequence
from functools import partial, reduce

import msgspec

from clusterctl.config.configuration import Configuration
from clusterctl.config.conform import coerced, conform
from clusterctl.config.contexts import Scope
from clusterctl.config.merge import merge, nested
from clusterctl.config.schema import MERGED, Schema, child, defaults, schema_of, types_of
from clusterctl.errors import ConfigError, UsageError, suggestion
from clusterctl.value import Value

ENVIRONMENT = "environment"
COMMAND_LINE = "command line"

VARIABLES = {
    "CLUSTERCTL_FANOUT": "fanout.max",
    "CLUSTERCTL_COMMAND_TIMEOUT": "fanout.commandTimeout",
    "CLUSTERCTL_CONNECT_TIMEOUT": "ssh.connectTimeout",
    "CLUSTERCTL_KNOWN_HOSTS": "ssh.knownHostsFile",
    "CLUSTERCTL_SSH_BINARY": "ssh.binary",
    "CLUSTERCTL_SCP_BINARY": "ssh.scpBinary",
    "CLUSTERCTL_SOPS_BINARY": "workstation.sopsBinary",
    "CLUSTERCTL_SSHUTTLE_BINARY": "workstation.sshuttleBinary",
    "CLUSTERCTL_BROWSER": "workstation.browser",
}
_NOT_SETTINGS = ("site", "inventories", "overrides", "profiles")


def document_layers(scope: Scope) -> Iterator[Value]:
    yield in_layer(Value.of(defaults(schema_of(MERGED))), "defaults")
    if scope.site:
        yield in_layer(_settings_of(scope.site.spec), "site")
    if scope.cluster:
        yield in_layer(_settings_of(scope.cluster.spec), "cluster")
        yield in_layer(_table(scope.cluster.spec.at("overrides")), "cluster")
    if scope.workstation:
        spec = scope.workstation.spec
        yield in_layer(Value({"workstation": _settings_of(spec)}), "workstation")
        yield in_layer(_table(spec.at("overrides")), "workstation")
    if scope.entry:
        if user := scope.entry.get("user"):
            yield in_layer(Value({"defaultUser": user}), "context")
        yield in_layer(_table(scope.entry.at("overrides")), "context")


def _settings_of(spec: Value) -> Value:
    return spec.holding({key: v for key, v in spec.entries.items() if key not in _NOT_SETTINGS})


def _table(value: Value) -> Value:
    return value.holding(value.entries)


def profiles(configuration: Configuration, scope: Scope) -> dict[str, list[Value]]:
    """Each profile's tables, in layer order."""
    configs = [document for document in configuration.documents if document.kind == "Config"]
    found: dict[str, list[Value]] = {}
    for document in filter(None, (scope.site, scope.cluster, scope.workstation, *configs)):
        for name, table in document.spec.at("profiles").entries.items():
            found.setdefault(name, []).append(table)
    return found


def profile_layers(known: dict[str, list[Value]], name: str | None) -> list[Value]:
    if not name:
        return []
    if name not in known:
        raise ConfigError(f'there is no profile "{name}"{suggestion(name, known)}')
    return [in_layer(table, "profile") for table in known[name]]


def environment_layers() -> Iterator[Value]:
    for variable, path in VARIABLES.items():
        if text := os.environ.get(variable):
            value = Value(coerced(text, _schema_at(path)), f"${variable}")
            yield in_layer(nested(Value({path: value})), ENVIRONMENT)


def option_layers(assignments: Sequence[str]) -> Iterator[Value]:
    for assignment in assignments:
        path, equals, text = assignment.partition("=")
        if not equals or not path:
            raise UsageError("--set takes PATH=VALUE, as in: --set fanout.max=16")
        tree = nested(Value({path: _option_value(text, _schema_at(path))}))
        yield in_layer(conform(tree, schema_of(MERGED), None, []), COMMAND_LINE)


def _option_value(text: str, schema: Schema) -> Value:
    """YAML, except that text needs no second pair of quotes inside the shell's."""
    if "string" in types_of(schema) and text not in ("null", "~") and text[:1] not in ("'", '"'):
        return Value(coerced(text, schema), "--set")
    if not isinstance(simple := coerced(text, schema), str):
        return Value(simple, "--set")
    from clusterctl import yamlfile

    return _without_lines(next(iter(yamlfile.parse(os.fsencode(text), "--set")), Value(None)))


def _without_lines(value: Value) -> Value:
    return _mapped(value, file="--set", line=0, key_line=0)


def _schema_at(dotted_path: str) -> Schema:
    return reduce(child, dotted_path.split("."), schema_of(MERGED))


def in_layer(value: Value, layer: str) -> Value:
    return _mapped(value, layer=layer)


def _mapped(value: Value, **changes: object) -> Value:
    data = value.data
    if isinstance(data, dict):
        data = {key: _mapped(item, **changes) for key, item in data.items()}
    elif isinstance(data, list):
        data = [_mapped(item, **changes) for item in data]
    return msgspec.structs.replace(value, data=data, **changes)


def merged(layers: Sequence[Value]) -> Value:
    return reduce(partial(merge, schema=schema_of(MERGED)), layers)
