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
from clusterctl.config.model.jobs import VARIABLE, JobDefaults, Schedulers
from clusterctl.config.project import jobs_schema
from clusterctl.config.schema import child
from clusterctl.config.variables import VariableError, Variables
from clusterctl.errors import ConfigError, UsageError, suggestion
from clusterctl.jobs import flags
from clusterctl.jobs.job import Job
from clusterctl.value import Value

_ENVIRONMENT = ("envVars", "envPrepend", "envAppend")
_FROM_CONTAINER = {"cpus": "cpu", "memory": "mem", "workdir": "workdir", "env": "envVars"}
_REFERENCE = re.compile(rf"\$\$|\$\{{[^}}]*\}}?|\$({VARIABLE})")
# These choose what is printed, or are numbers, so they cannot stay as they were written.
_NEVER_AS_WRITTEN = ("scheduler", "priority", "mode", "timeout", "imagePullPolicy")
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
        self._schema = child(jobs_schema(), "defaults")
        self.schedulers = self._scheduler_sections(jobs.at("schedulers"))
        self.entries = [("defaults", jobs.at("defaults")), *_selected(jobs, request)]
        """What applies to this command, lowest first, each with its path below `jobs`."""
        self.entries.append(("", self._flags()))
        self.settings = self._merged()
        if self._scheduler() == "kubernetes":
            container = self.schedulers.at("kubernetes", "defaults")
            self.entries.insert(1, ("schedulers.kubernetes.defaults", _as_settings(container)))
            self.settings = self._merged()
        self._refuse_foreign_flags()
        self._complete()

    def _scheduler(self) -> str:
        named = self.settings.text("scheduler")
        container = self.settings.text("image") or self._request.among(*_ONLY_KUBERNETES)
        return "kubernetes" if named == "auto" and container else named

    def _refuse_foreign_flags(self) -> None:
        scheduler = self._scheduler()
        foreign = _NOT_KUBERNETES if scheduler == "kubernetes" else _ONLY_KUBERNETES
        if names := self._request.among(*foreign):
            raise UsageError(f"--{names[0]} means nothing to the scheduler {scheduler}")

    def _flags(self) -> Value:
        request = self._request
        names = ("scheduler", "name", "cpu", "mem", "time", "queue", "workdir", "image")
        table = flags.table(request.texts(*names), self._schema)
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
            rule = child(child(own, "defaults"), "imagePullPolicy")
            policy = flags.checked(request.pull, "--pull", rule)
            table["defaults"] = Value({"imagePullPolicy": policy})
        return merge(with_octal_modes(configured), Value({"kubernetes": Value(table)}), schema)

    def _merged(self) -> Value:
        return reduce(partial(merge, schema=self._schema), (entry for _, entry in self.entries))

    def _complete(self) -> None:
        table = dict(self.settings.entries)
        table.pop("options", None)
        if self._scheduler() != table["scheduler"].data:
            table["scheduler"] = in_layer(Value(self._scheduler()), "image")
        table.setdefault("name", in_layer(Value(_name_of(self._request.command)), "command"))
        container = self.schedulers.at("kubernetes", "defaults", "env").entries
        for key in table.keys() & _ENVIRONMENT:
            variables = {
                name: _expanded(value, key, name, bare=value is not container.get(name))
                for name, value in table[key].entries.items()
            }
            table[key] = table[key].holding(variables)
        self.settings = Value({key: without_resets(value) for key, value in table.items()})

    def job(self, *, as_written: bool = False) -> Job:
        """With `as_written` it is only fit to be shown: variables are not substituted."""
        top = self.entries[-1][1]
        given = [*top.entries, *(f"envVars.{name}" for name in top.at("envVars").entries)]
        sections = {
            name: {
                key: _plain(without_resets(value), key, as_written)
                for key, value in section.entries.items()
            }
            for name, section in self.schedulers.entries.items()
        }
        settings = {key: _plain(v, key, as_written) for key, v in self.settings.entries.items()}
        return Job(
            self._request.command,
            typed(settings, JobDefaults),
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


def _as_settings(container: Value) -> Value:
    entries = container.entries
    return Value({ours: entries[key] for key, ours in _FROM_CONTAINER.items() if key in entries})


def _name_of(command: Sequence[str]) -> str:
    name = re.sub(r"[^A-Za-z0-9_.+-]", "_", os.path.basename(command[0]))[:64]
    return name if name[:1].isalpha() else f"job{name}"


def _expanded(value: Value, table: str, name: str, *, bare: bool) -> Value:
    if not re.fullmatch(VARIABLE, name):
        raise ConfigError(f'{value.key_place}: {table}: "{name}" is not a variable name')
    text = value.text()
    if "$" not in text or value.file == "-e":
        return value
    braced = _REFERENCE.sub(lambda found: f"${{{found[1]}}}" if found[1] else found[0], text)
    try:
        result = value.holding(Variables(os.environ).substitute(braced if bare else text))
    except VariableError as error:
        raise ConfigError(value.problem([table, name], str(error))) from None
    result.written = text
    return result


def with_octal_modes(value: Value, key: str = "") -> Value:
    """Kubernetes wants the file mode 0644 as a number, and our YAML keeps it as text."""
    if isinstance(value.data, dict):
        return value.holding({k: with_octal_modes(item, k) for k, item in value.data.items()})
    if isinstance(value.data, list):
        return value.holding([with_octal_modes(item) for item in value.data])
    octal = key in ("mode", "defaultMode") and re.fullmatch(r"0[0-7]{3}", value.text())
    return value.holding(int(octal[0], 8)) if octal else value


def without_resets(value: Value) -> Value:
    if not value.items:
        return value
    return value.holding(value.items[value.items[0].data == RESET :])


def _plain(value: Value, key: str, as_written: bool) -> Any:
    if isinstance(value.data, dict):
        return {name: _plain(item, name, as_written) for name, item in value.data.items()}
    if isinstance(value.data, list):
        return [_plain(item, key, as_written) for item in value.data]
    hidden = as_written and key not in _NEVER_AS_WRITTEN and not isinstance(value.data, bool)
    return value.plain(as_written=hidden)
