"""Finds a job's settings: the defaults, its type or tool, the tool's option, then the flags."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from functools import partial, reduce
from typing import Any

import msgspec

from clusterctl.config.layers import in_layer
from clusterctl.config.merge import RESET, merge
from clusterctl.config.model.fields import typed
from clusterctl.config.model.jobs import JobDefaults, Schedulers
from clusterctl.config.project import jobs_schema
from clusterctl.config.schema import Schema, child
from clusterctl.errors import ConfigError, UsageError, suggestion
from clusterctl.jobs import flags
from clusterctl.jobs.job import Job
from clusterctl.jobs.variables import Concealer, expanded
from clusterctl.value import Value

_ENVIRONMENT = ("envVars", "envPrepend", "envAppend")
_FROM_CONTAINER = {"cpus": "cpu", "memory": "mem", "workdir": "workdir", "env": "envVars"}
# These hold a number or one of a few words, which the script or manifest is built from.
_CHOICES = (
    ("scheduler",),
    ("priority",),
    ("kubernetes", "mode"),
    ("kubernetes", "timeout"),
    ("kubernetes", "defaults", "imagePullPolicy"),
)
_ONLY_KUBERNETES = ("image", "mode", "namespace", "volume", "pull")
_NOT_KUBERNETES = ("queue", "module")


class Request(msgspec.Struct, frozen=True, kw_only=True):
    """The command line."""

    command: tuple[str, ...]
    scheduler: str | None = None
    type: str | None = None
    name: str | None = None
    cpu: str | None = None
    mem: str | None = None
    time: str | None = None
    queue: str | None = None
    module: tuple[str, ...] = ()
    env: tuple[str, ...] = ()
    workdir: str | None = None
    image: str | None = None
    mode: str | None = None
    namespace: str | None = None
    volume: tuple[str, ...] = ()
    pull: str | None = None
    keep: bool = False

    def among(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name)]

    def texts(self, *names: str) -> dict[str, str | None]:
        return {name: getattr(self, name) for name in names}


class Resolution:
    def __init__(self, jobs: Value, request: Request) -> None:
        self._request = request
        self.role = jobs.at("role")
        self._schema = child(jobs_schema(), "defaults")
        self.schedulers = self._scheduler_sections(jobs.at("schedulers"))
        self.entries = [("defaults", jobs.at("defaults")), *_selected(jobs, request)]
        """What applies to this command, lowest first, each with its path below `jobs`."""
        chosen = flags.table(request.texts("scheduler", "image"), self._schema)
        self._scheduler = self._scheduler_of(merge(self._merged(), Value(chosen)))
        if self._scheduler == "kubernetes":
            container = self.schedulers.at("kubernetes", "defaults")
            self.entries.insert(1, ("schedulers.kubernetes.defaults", _as_settings(container)))
        self._refuse_foreign_flags()
        self.entries.append(("", self._flags()))
        self.settings = self._completed(self._merged())

    def _scheduler_of(self, settings: Value) -> str:
        named = settings.text("scheduler")
        container = settings.text("image") or self._request.among(*_ONLY_KUBERNETES)
        return "kubernetes" if named == "auto" and container else named

    def _refuse_foreign_flags(self) -> None:
        scheduler = self._scheduler
        foreign = _NOT_KUBERNETES if scheduler == "kubernetes" else _ONLY_KUBERNETES
        if names := self._request.among(*foreign):
            raise UsageError(f"--{names[0]} means nothing to the scheduler {scheduler}")

    def _flags(self) -> Value:
        request = self._request
        names = ("scheduler", "name", "cpu", "time", "queue", "workdir", "image")
        table = flags.table(request.texts(*names), self._schema)
        if request.mem is not None:
            docker = self._scheduler == "kubernetes"
            rule = _container_rule("memory") if docker else child(self._schema, "mem")
            table["mem"] = flags.checked(request.mem, "--mem", rule)
        if request.module:
            table["modules"] = flags.modules(request.module, self._schema)
        if request.env:
            table["envVars"] = flags.variables(request.env)
        return Value(table)

    def _scheduler_sections(self, configured: Value) -> Value:
        request, schema = self._request, child(jobs_schema(), "schedulers")
        own = child(schema, "kubernetes")
        table = flags.table(request.texts("mode", "namespace"), own)
        if request.keep:
            table["cleanup"] = flags.given(False, "--keep")
        if request.pull is not None:
            policy = flags.checked(request.pull, "--pull", _container_rule("imagePullPolicy"))
            table["defaults"] = Value({"imagePullPolicy": policy})
        return merge(with_octal_modes(configured), Value({"kubernetes": Value(table)}), schema)

    def _merged(self) -> Value:
        return reduce(partial(merge, schema=self._schema), (entry for _, entry in self.entries))

    def _completed(self, settings: Value) -> Value:
        table = dict(settings.entries)
        table.pop("options", None)
        if self._scheduler != table["scheduler"].data:
            table["scheduler"] = in_layer(Value(self._scheduler), "image")
        table.setdefault("name", in_layer(Value(_name_of(self._request.command)), "command"))
        for key in table.keys() & _ENVIRONMENT:
            entries = table[key].entries.items()
            table[key] = table[key].holding({n: self._expanded(v, key, n) for n, v in entries})
        return Value({key: without_resets(value) for key, value in table.items()})

    def _expanded(self, value: Value, table: str, name: str) -> Value:
        environment = dict(os.environ)
        slots = self._scheduler in ("auto", "sge") and self.schedulers.at("sge", "expandMakeflags")
        if name == "MAKEFLAGS" and slots and slots.data:
            # Only the running job knows it.
            environment["NSLOTS"] = "${NSLOTS}"
        of_container = self.schedulers.get("kubernetes", "defaults", "env", name)
        return expanded(value, (table, name), environment, bare=value is not of_container)

    def concealer(self, scheduler: str) -> Concealer:
        # The name is part of the job's id, which messages must keep.
        settings = (value for key, value in self.settings.entries.items() if key != "name")
        return Concealer(*settings, self.schedulers.at(scheduler))

    def job(self, *, as_written: bool = False) -> Job:
        """With `as_written` it is only fit to be shown: variables are not substituted."""
        top = self.entries[-1][1]
        given = [*top.entries, *(f"envVars.{name}" for name in top.at("envVars").entries)]
        sections = {
            name: {
                key: _plain(without_resets(value), (name, key), as_written)
                for key, value in section.entries.items()
            }
            for name, section in self.schedulers.entries.items()
        }
        return Job(
            self._request.command,
            typed(_plain(self.settings, (), as_written), JobDefaults),
            typed(sections, Schedulers),
            frozenset([*given, *self._request.among("namespace", "pull")]),
            self._request.volume,
        )


def _selected(jobs: Value, request: Request) -> Iterator[tuple[str, Value]]:
    if request.type is not None:
        types = jobs.at("types").entries
        if request.type not in types:
            known = f"; there are: {', '.join(types)}" if types else "; jobs.types is empty"
            hint = suggestion(request.type, types) or known
            raise UsageError(f'there is no job type "{request.type}"{hint}')
        yield f"types.{request.type}", types[request.type]
        return
    name = os.path.basename(request.command[0])
    if tool := jobs.get("tools", name):
        yield f"tools.{name}", tool
        arguments = _tokens(request.command[1:])
        for key, option in tool.at("options").entries.items():
            if _holds(arguments, _pattern(key, option)):
                yield f'tools.{name}.options."{key}"', option
                return


def _tokens(words: Sequence[str]) -> list[str]:
    return [part for word in words for part in word.split("=", int(word.startswith("--")))]


def _pattern(key: str, option: Value) -> list[str]:
    try:
        return _tokens(shlex.split(key))
    except ValueError:
        raise ConfigError(f"{option.key_place}: the option {key} lacks a closing quote") from None


def _holds(arguments: list[str], pattern: list[str]) -> bool:
    starts = range(len(arguments)) if pattern else ()
    return any(arguments[start : start + len(pattern)] == pattern for start in starts)


def _container_rule(key: str) -> Schema:
    return reduce(child, ("schedulers", "kubernetes", "defaults", key), jobs_schema())


def _as_settings(container: Value) -> Value:
    entries = container.entries
    return Value({ours: entries[key] for key, ours in _FROM_CONTAINER.items() if key in entries})


def _name_of(command: Sequence[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", os.path.basename(command[0]))[:64]
    return name if name[:1].isalpha() else f"job{name}"


def with_octal_modes(value: Value, path: tuple[str, ...] = ()) -> Value:
    """Kubernetes wants a volume's file mode 0644 as a number, and our YAML keeps it as text."""
    if isinstance(value.data, dict):
        entries = value.data.items()
        return value.holding({key: with_octal_modes(item, (*path, key)) for key, item in entries})
    if isinstance(value.data, list):
        return value.holding([with_octal_modes(item, path) for item in value.data])
    is_mode = "volumes" in path and (path[-1] == "defaultMode" or path[-2:] == ("items", "mode"))
    octal = is_mode and re.fullmatch(r"0[0-7]{3}", value.text())
    return value.holding(int(octal[0], 8)) if octal else value


def without_resets(value: Value) -> Value:
    if not value.items:
        return value
    return value.holding(value.items[value.items[0].data == RESET :])


def _plain(value: Value, path: tuple[str, ...], as_written: bool) -> Any:
    if isinstance(value.data, dict):
        return {key: _plain(item, (*path, key), as_written) for key, item in value.data.items()}
    if isinstance(value.data, list):
        return [_plain(item, path, as_written) for item in value.data]
    if not (as_written and value.written) or path in _CHOICES or isinstance(value.data, bool):
        return value.data
    # The text must still tell whether the directory is relative.
    relative = path == ("workdir",) and not value.text().startswith(("/", "~"))
    return "./" * (relative and value.written.startswith("$")) + value.written
