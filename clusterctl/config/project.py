"""A project's `clusterctl-jobs.yaml`. Only the `job` commands read it."""

import os
from collections.abc import Callable
from pathlib import Path

import msgspec

from clusterctl import storage
from clusterctl.config.configuration import digest
from clusterctl.config.conform import conform
from clusterctl.config.merge import nested
from clusterctl.config.schema import MERGED, Schema, child, schema_of
from clusterctl.config.sealing import fingerprint
from clusterctl.config.sources import JOBS_FILE, read_trusted
from clusterctl.config.variables import Variables
from clusterctl.errors import ConfigError, reason
from clusterctl.value import Value

VARIABLE = "CLUSTERCTL_JOBS"


class ProjectFile(msgspec.Struct, frozen=True):
    """Its tables are trees that hold nothing but `jobs`."""

    settings: Value
    profiles: dict[str, Value]


class _Cached(msgspec.Struct):
    written: Value
    fingerprint: bytes


def jobs_schema() -> Schema:
    return child(schema_of(MERGED), "jobs")


def find(warn: Callable[[str], None]) -> list[Path]:
    """The project's file, then the working directory's."""
    here, named = Path.cwd(), os.environ.get(VARIABLE, "")
    first = Path(os.path.expanduser(named)).absolute()
    if not first.is_file():
        if named:
            warn(f"Ignoring ${VARIABLE}: {first} is not a file")
        root = next((up for up in (here, *here.parents) if (up / ".git").exists()), here)
        first = root / JOBS_FILE
    found = {path.resolve(): path for path in (first, here / JOBS_FILE) if os.path.lexists(path)}
    return list(found.values())


def read(path: Path, cache_key: bytes) -> ProjectFile:
    """A file that was valid with the same variables is neither parsed nor validated again."""
    try:
        content = read_trusted(path)
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {reason(error)}") from None
    name, key = f"project-{digest([bytes(path)]).hex()}", digest([cache_key, content])
    stored = storage.read_cache(name, key)
    cached = msgspec.msgpack.decode(stored, type=_Cached) if stored else None
    written = cached.written if cached else parse(content, str(path))
    variables, problems = Variables(os.environ), list[str]()
    project = interpret(written, variables, problems)
    used = fingerprint(variables.used)
    if problems or not cached or cached.fingerprint != used:
        if problems := problems + mistakes(project):
            raise ConfigError(*problems)
        storage.write_cache(name, key, msgspec.msgpack.encode(_Cached(written, used)))
    return project


def parse(content: bytes, file: str) -> Value:
    from clusterctl import yamlfile

    first, *more = yamlfile.parse(content, file) or [Value({}, file)]
    if more:
        raise ConfigError(f"{more[0].place}: this file holds one document; remove the --- above")
    return first


def interpret(written: Value, variables: Variables | None, problems: list[str]) -> ProjectFile:
    def tree(table: Value, *path: str) -> Value:
        body = nested(_mapping(table, path, problems))
        # A table that was copied from a Site starts with `jobs`.
        body = body.entries["jobs"] if list(body.entries) == ["jobs"] else body
        return table.holding({"jobs": conform(body, jobs_schema(), variables, problems, path)})

    entries = dict(_mapping(written, (), problems).entries)
    profiles = _mapping(entries.pop("profiles", Value({})), ("profiles",), problems).entries
    return ProjectFile(
        tree(written.holding(entries)),
        {name: tree(table, "profiles", name) for name, table in profiles.items()},
    )


def _mapping(value: Value, path: tuple[str, ...], problems: list[str]) -> Value:
    if not isinstance(value.data, dict | None):
        problems.append(value.problem(path, "must be a mapping"))
    return value.holding(value.entries)


def mistakes(project: ProjectFile) -> list[str]:
    from clusterctl.config import validation

    found = validation.mistakes(project.settings.at("jobs"), jobs_schema())
    for name, table in project.profiles.items():
        found += validation.mistakes(table.at("jobs"), jobs_schema(), path=("profiles", name))
    return found
