"""Groups that commands on a role's host answer for."""

import re
import time
from collections.abc import Callable, Iterator, Sequence

import msgspec

from clusterctl import storage
from clusterctl.config.configuration import digest
from clusterctl.config.model.nodes import ExecSource
from clusterctl.duration import Duration
from clusterctl.errors import Failed, TargetError, Unreachable
from clusterctl.nodes.groups import EVERY
from clusterctl.nodeset import NodeSetError, natural_order

_CACHE_FORMAT = b"1"


class _Refusal(NodeSetError):
    """The command ran, and ended with an error."""


class ExecGroups:
    def __init__(
        self,
        name: str,
        commands: ExecSource,
        run: Callable[[Sequence[str]], str],
        *,
        cache_ttl: Duration,
        cache_scope: str,
    ) -> None:
        """`cache_scope` tells this site, cluster, context and host from any other."""
        for field, message in misplaced_words(commands):
            raise NodeSetError(f"groups.sources.{name}.exec.{field}: {message}")
        self._name = name
        self._commands = commands
        self.can_reverse = bool(commands.reverse)
        self._run = run
        self._seconds = cache_ttl.seconds
        self._scope = cache_scope
        self._answers: dict[tuple[str, ...], str] = {}

    def members(self, group: str) -> str | Sequence[str] | None:
        """Commands print nothing for a mistyped name, so only a listed group can be empty."""
        if group == EVERY:
            return (self._commands.all and self._ask(self._commands.all)) or None
        if not group or group.startswith("-"):
            return None
        try:
            answer = self._ask([group if word == "$GROUP" else word for word in self._commands.map])
        except _Refusal:
            if self._commands.list and group not in self.groups():
                return None
            raise
        return answer or ([] if group in self.groups() else None)

    def groups(self) -> Sequence[str]:
        return _names(self._ask(self._commands.list)) if self._commands.list else []

    def groups_of(self, node: str) -> Sequence[str]:
        argv = [node if word == "$NODE" else word for word in self._commands.reverse or ()]
        return _names(self._ask(argv))

    def _ask(self, argv: Sequence[str]) -> str:
        command = tuple(argv)
        if command not in self._answers:
            self._answers[command] = (self._cached if self._seconds else self._fresh)(command)
        return self._answers[command]

    def _cached(self, argv: Sequence[str]) -> str:
        name = f"group-{digest(ascii(part).encode() for part in (self._scope, *argv)).hex()}"
        now = time.time()
        if stored := storage.read_cache(name, _CACHE_FORMAT):
            asked, answer = msgspec.msgpack.decode(stored, type=tuple[float, str])
            if 0 <= now - asked < self._seconds:
                return answer
        answer = self._fresh(argv)
        storage.write_cache(name, _CACHE_FORMAT, msgspec.msgpack.encode((now, answer)))
        return answer

    def _fresh(self, argv: Sequence[str]) -> str:
        try:
            return self._run(argv).strip()
        except TargetError as error:
            message = f'the group source "{self._name}" failed: {error}'
            if isinstance(error, Unreachable):
                raise Unreachable(message) from None
            raise (_Refusal if isinstance(error, Failed) else NodeSetError)(message) from None


def _names(answer: str) -> list[str]:
    return natural_order(set(re.findall(r"[^\s,]+", answer)))


def misplaced_words(commands: ExecSource) -> Iterator[tuple[str, str]]:
    """A remote shell would read such a word as empty, and answer for every node."""
    for field, word in (("map", "GROUP"), ("reverse", "NODE")):
        argv = getattr(commands, field) or ()
        if f"${word}" not in argv and re.search(rf"\$\{{?{word}\b", " ".join(argv)):
            yield field, f'${word} must be an argument of its own, as in [sinfo, -p, "${word}"]'
