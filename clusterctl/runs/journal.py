"""The record of every change: written before it starts, then outcome by outcome.

Several hosts may share the directory over NFS, so SQLite's write-ahead log, which needs shared
memory, cannot be used. Without it each commit waits for the disk. So a run's outcomes go to a
plain file of its own as they arrive, and move into the database when it ends.
"""

import hashlib
import json
import os
import pwd
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from io import FileIO
from pathlib import Path
from typing import Any

import msgspec

from clusterctl import storage
from clusterctl.errors import ClusterctlError, Status, reason
from clusterctl.nodeset import expand, fold
from clusterctl.runs import processes
from clusterctl.runs.outcome import Outcome

FORMAT_VERSION = 1

_LONGEST_ERROR = 1000
_LOCK_SECONDS = 30

_TABLES = f"""
BEGIN IMMEDIATE;
-- The same sets come again and again, so each is stored and indexed once.
CREATE TABLE node_sets (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE, -- SHA-256 of the sorted names, joined by commas
    size INTEGER NOT NULL,
    nodes TEXT NOT NULL -- folded
);
CREATE TABLE members (
    node TEXT NOT NULL,
    node_set INTEGER NOT NULL REFERENCES node_sets,
    PRIMARY KEY (node, node_set)
) WITHOUT ROWID;
CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started REAL NOT NULL, -- seconds since 1970
    finished REAL,
    exit_code INTEGER,
    user TEXT NOT NULL,
    workstation TEXT NOT NULL,
    shell TEXT NOT NULL, -- PID@START of the session's leader
    context TEXT NOT NULL,
    command TEXT NOT NULL,
    action TEXT NOT NULL,
    overrides TEXT NOT NULL, -- a JSON list
    node_set INTEGER REFERENCES node_sets -- NULL for a change that is not made to machines
);
CREATE INDEX runs_by_context ON runs (context);
CREATE INDEX runs_by_shell ON runs (shell, context);
-- Of finished runs. Each names a node at most once.
CREATE TABLE outcomes (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL REFERENCES runs,
    status TEXT NOT NULL,
    error TEXT,
    size INTEGER NOT NULL,
    nodes TEXT NOT NULL -- folded
);
CREATE INDEX outcomes_by_run ON outcomes (run);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_ADD_OUTCOME = "INSERT INTO outcomes (run, status, error, size, nodes) VALUES (?, ?, ?, ?, ?)"
_ARRIVAL = msgspec.json.Decoder(tuple[str, Status, str | None])
"""A later line for a node replaces an earlier one."""


class JournalError(ClusterctlError):
    """The journal cannot be read or written."""


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._arrivals: dict[int, FileIO] = {}
        with self._guard():
            storage.private_dir(path.parent)
            with storage.locked(path):
                # Closing an existing file would drop the locks that this process holds on it.
                with suppress(FileExistsError):
                    path.touch(mode=0o600, exist_ok=False)
                self._database = sqlite3.connect(path, _LOCK_SECONDS, isolation_level=None)
                try:
                    self._set_up()
                except BaseException:
                    self.close()
                    raise

    def _set_up(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise JournalError(f"the journal {self._path} was written by a newer clusterctl")
        if version == 0:
            self._database.executescript(_TABLES)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, msgspec.DecodeError) as error:
            raise JournalError(f"cannot use the journal {self._path}: {reason(error)}") from None

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._guard(), self._database:
            self._database.execute("BEGIN IMMEDIATE")
            yield

    def query(self, statement: str, *values: object) -> list[Any]:
        texts = [_storable(value) if isinstance(value, str) else value for value in values]
        with self._guard():
            return self._database.execute(statement, texts).fetchall()

    def try_writing(self) -> None:
        with self._transaction():
            self.query(f"PRAGMA user_version = {FORMAT_VERSION}")

    def begin(
        self,
        *,
        context: str,
        command: str,
        action: str,
        nodes: Sequence[str],
        overrides: Sequence[str],
    ) -> int:
        who = (_user(), os.uname().nodename, processes.this_shell())
        what = (context, command, action, json.dumps(overrides))
        with self._transaction():
            self.query(
                "INSERT INTO runs (started, user, workstation, shell, context, command, action,"
                " overrides, node_set) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(time.time(), *who, *what, self._node_set(nodes) if nodes else None),
            )
            run = self._last_id()
            # Before the commit, so that nobody sees the run and takes it for killed.
            path = self._arrivals_path(run)
            storage.private_dir(path.parent)
            path.unlink(missing_ok=True)
            self._arrivals[run] = FileIO(path, "x")
            storage.hold(self._arrivals[run])
        return run

    def _arrivals_path(self, run: int) -> Path:
        return self._path.with_name(f"{self._path.name}-runs") / f"{run}.jsonl"

    def is_running(self, run: int) -> bool:
        with self._guard():
            return storage.is_held(self._arrivals_path(run))

    def _node_set(self, nodes: Sequence[str]) -> int:
        names = sorted(set(nodes))
        digest = hashlib.sha256(",".join(names).encode()).digest()
        if known := self.query("SELECT id FROM node_sets WHERE digest = ?", digest):
            return int(known[0][0])
        self.query("INSERT INTO node_sets VALUES (NULL, ?, ?, ?)", digest, len(names), fold(names))
        new = self._last_id()
        self._database.executemany("INSERT INTO members VALUES (?, ?)", ((n, new) for n in names))
        return new

    def _last_id(self) -> int:
        return int(self.query("SELECT last_insert_rowid()")[0][0])

    def record(self, run: int, outcome: Outcome) -> None:
        error = outcome.error and _storable(outcome.error[:_LONGEST_ERROR])
        line = msgspec.json.encode((outcome.node, outcome.status, error))
        with self._guard():
            storage.write_all(self._arrivals[run], line + b"\n")

    def outcomes(self, run: int) -> dict[str, tuple[Status, str | None]]:
        """The last status and error that were recorded for each node."""
        with self._guard(), suppress(FileNotFoundError):
            lines = storage.whole_lines(self._arrivals_path(run).read_bytes())
            return {node: (status, error) for node, status, error in map(_ARRIVAL.decode, lines)}
        statement = "SELECT status, error, size, nodes FROM outcomes WHERE run = ?"
        return {
            node: (Status(status), error)
            for status, error, size, nodes in self.query(statement, run)
            for node in ([nodes] if size == 1 else expand(nodes))
        }

    def finish(self, run: int, exit_code: int) -> None:
        """Equal outcomes become one row, so that a run of 10,000 nodes stays small."""
        alike = defaultdict(list)
        for node, outcome in self.outcomes(run).items():
            alike[outcome].append(node)
        rows = [(status.value, error, len(n), fold(n)) for (status, error), n in alike.items()]
        with self._transaction():
            self._database.executemany(_ADD_OUTCOME, ((run, *row) for row in rows))
            ending = (time.time(), int(exit_code), run)
            self.query("UPDATE runs SET finished = ?, exit_code = ? WHERE id = ?", *ending)
        with self._guard():
            self._arrivals.pop(run).close()
            self._arrivals_path(run).unlink(missing_ok=True)

    def close(self) -> None:
        for file in self._arrivals.values():
            file.close()
        self._database.close()


def _user() -> str:
    try:
        name = pwd.getpwuid(os.getuid()).pw_name
    except KeyError:
        name = str(os.getuid())
    behind = os.environ.get("SUDO_USER", name)
    return name if behind == name else f"{behind} as {name}"


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
