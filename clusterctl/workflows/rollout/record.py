"""A rollout on disk: what was asked for, then a line for each change in a node's progress.

A line is on disk before the step that it announces, which is what lets a rollout carry on after
kill -9 without repeating anything.
"""

import os
import re
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from io import FileIO
from pathlib import Path
from typing import Any

import msgspec

from clusterctl import storage
from clusterctl.errors import ClusterctlError, ConfigError, Refused, UsageError, reason, suggestion
from clusterctl.workflows.rollout.order import FORMAT_VERSION, Order, Progress, Stage


class _Version(msgspec.Struct):
    version: int


class Record:
    def __init__(self, order: Order) -> None:
        self.order = order
        self.progress = dict.fromkeys(order.nodes, Progress())
        self._path = _path(order.id)
        self._file: FileIO | None = None
        self._why_closed = "the rollout was interrupted"
        self._lock = threading.Lock()

    @classmethod
    def load(cls, rollout_id: str) -> "Record":
        if rollout_id not in (known := stored_ids()):
            raise UsageError(f'there is no rollout "{rollout_id}"{suggestion(rollout_id, known)}')
        return cls._parsed(_path(rollout_id))

    @classmethod
    def _parsed(cls, path: Path) -> "Record":
        header, *changes = storage.whole_lines(path.read_bytes()) or [b""]
        try:
            if msgspec.json.decode(header, type=_Version).version > FORMAT_VERSION:
                raise ConfigError(f"{path} was written by a newer clusterctl")
            record = cls(msgspec.json.decode(header, type=Order))
            for change in changes:
                record.progress |= msgspec.json.decode(change, type=dict[str, Progress])
        except msgspec.DecodeError as error:
            raise ConfigError(f"the rollout record {path} is damaged: {error}") from None
        return record

    def create(self) -> None:
        storage.private_dir(self._path.parent)
        storage.replace_file(self._path, msgspec.json.encode(self.order) + b"\n")

    @contextmanager
    def driven(self) -> Iterator[None]:
        """Become the one process that carries this rollout on."""
        with self._path.open("r+b", buffering=0) as file:
            if not storage.hold(file):
                raise self._running()
            self.progress = self._parsed(self._path).progress
            file.seek(file.truncate(file.read().rfind(b"\n") + 1))
            self._file = file
            try:
                yield
            finally:
                with self._lock:
                    self._file = None

    @property
    def is_running(self) -> bool:
        return storage.is_held(self._path)

    def refuse_if_running(self) -> None:
        if self.is_running:
            raise self._running()

    def _running(self) -> Refused:
        return Refused(f"rollout {self.order.id} is running; press Ctrl-C there first")

    def open_nodes(self) -> list[str]:
        return [node for node, progress in self.progress.items() if not progress.stage.is_final]

    def at(self, *stages: Stage) -> list[str]:
        return [node for node, progress in self.progress.items() if progress.stage in stages]

    def move(self, nodes: Iterable[str], stage: Stage, **changes: Any) -> None:
        self.update(nodes, stage=stage, since=time.time(), **changes)

    def update(self, nodes: Iterable[str], **changes: Any) -> None:
        with self._lock:
            changed = {n: msgspec.structs.replace(self.progress[n], **changes) for n in nodes}
            if changed:
                self._append(changed)
                self.progress.update(changed)

    def _append(self, changed: Mapping[str, Progress]) -> None:
        if self._file is None:
            raise ClusterctlError(self._why_closed)
        try:
            storage.write_all(self._file, msgspec.json.encode(changed) + b"\n")
            os.fsync(self._file.fileno())
        except OSError as error:
            # Nothing may follow half a line, and no step may start without its line.
            self._file, self._why_closed = None, f"cannot write {self._path}: {reason(error)}"
            raise ClusterctlError(self._why_closed) from None


def _path(rollout_id: str) -> Path:
    return storage.state_dir() / "rollouts" / f"{rollout_id}.jsonl"


def new_id() -> str:
    return f"r{os.urandom(3).hex()}"


def stored_ids() -> list[str]:
    names = (path.stem for path in _path("").parent.glob("*.jsonl"))
    return [name for name in names if re.fullmatch("r[0-9a-f]+", name)]


def stored_records(context: str) -> list[Record]:
    """This context's rollouts, oldest first."""
    records = map(Record.load, stored_ids())
    ours = (record for record in records if record.order.context == context)
    return sorted(ours, key=lambda record: record.order.started)
