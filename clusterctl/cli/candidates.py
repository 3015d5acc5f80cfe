"""The values that completion offers. They come from the configuration, never from the network."""

import re
from collections.abc import Iterable, Iterator

from clusterctl.config.schema import KINDS, MERGED, child, schema_of, types_of
from clusterctl.context import Context
from clusterctl.nodeset import natural_order
from clusterctl.output.formats import FORMAT_NAMES
from clusterctl.slurm.state import STATE_GROUPS


def values(ctx: Context, command: str, parameter: str, word: str) -> Iterable[str]:
    """What a parameter may hold, judged by its name. The caller keeps what starts with `word`."""
    match command.split(), parameter:
        case _, "nodes":
            return _node_sets(ctx, word)
        case (_, "context") | (["config", "use-context" | "diff"], "name" | "first" | "second"):
            return ctx.contexts.names
        case _, "profile":
            return ctx.resolved.profiles
        case _, "output":
            return FORMAT_NAMES
        case _, "set":
            return _settings(ctx, word, "=")
        case ["config", *_], "path":
            return _settings(ctx, word, "")
        case ["tunnel", *_], "name" | "names":
            return ctx.settings.tunnels
        case ["slurm", "node", *_], "state":
            return STATE_GROUPS
        case ["config", "schema"], "kind":
            return (*KINDS, MERGED)
        case ["node", "attrs"], "key":
            return sorted(ctx.machines.inventory.attribute_keys())
        case _, "role":
            return ctx.settings.hosts
        case _, "sudo_credential":
            return ctx.settings.credentials
        case _, "host":
            return [*ctx.settings.hosts, *ctx.machines.inventory.nodes]
    return ()


def _node_sets(ctx: Context, word: str) -> Iterator[str]:
    operand = re.split(r"[,!&^\s]", word)[-1]
    names = _groups(ctx, operand[1:]) if operand.startswith("@") else ctx.machines.inventory.nodes
    start = word.removesuffix(operand) + "@" * operand.startswith("@")
    return (start + name for name in names)


def _groups(ctx: Context, reference: str) -> list[str]:
    inventory, sources = ctx.machines.inventory, ctx.settings.groups.sources

    def groups_of(source: str) -> list[str]:
        if configured := sources.get(source):
            return natural_order(configured.static or inventory.by_attribute(configured.attribute))
        built_in = {"last": ["ok", "failed", "retry"], "slurm": list(STATE_GROUPS)}
        return built_in.get(source) or natural_order(inventory.by_attribute(source))

    source, colon, _ = reference.partition(":")
    if colon:
        return [f"{source}:{group}" for group in groups_of(source)]
    named = [*sources, *sorted(inventory.attribute_keys()), "last"]
    named += ["slurm"] * bool(ctx.settings.slurm.role)
    return ["all", *(g for name in sources for g in groups_of(name)), *(f"{n}:" for n in named)]


def _settings(ctx: Context, word: str, ending: str) -> Iterator[str]:
    """The next step of a dotted path, or the values that the schema lists for a whole one."""
    path, equals, _ = word.partition("=")
    steps = path.split(".") if equals else path.split(".")[:-1]
    schema = schema_of(MERGED)
    for step in steps:
        schema = child(schema, step)
    if equals:
        switches = ["true", "false"] if "boolean" in types_of(schema) else []
        yield from (f"{path}={value}" for value in schema.get("enum", switches))
        return
    for key in schema.get("properties") or ctx.resolved.tree.at(*steps).entries:
        is_section = "object" in types_of(child(schema, key))
        yield ".".join([*steps, key]) + ("." if is_section else ending)
