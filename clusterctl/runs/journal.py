"""The record of every change: written before it starts, then outcome by outcome."""

import hashlib
import json
import os
import pwd
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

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
    process TEXT NOT NULL, -- PID@START of clusterctl
    context TEXT NOT NULL,
    command TEXT NOT NULL,
    action TEXT NOT NULL,
    overrides TEXT NOT NULL, -- a JSON list
    node_set INTEGER REFERENCES node_sets -- NULL for a change that is not made to machines
);
CREATE INDEX runs_by_context ON runs (context);
CREATE INDEX runs_by_shell ON runs (shell, context);
-- A later row for a node replaces an earlier one. A finished run names each node at most once.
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


class JournalError(ClusterctlError):
    """The journal cannot be read or written."""


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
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
            self._database.execute("PRAGMA journal_mode = WAL")
            self._database.executescript(_TABLES)

    @contextmanager
    def _guard(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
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
        who = (_user(), os.uname().nodename, processes.this_shell(), processes.this_process())
        what = (context, command, action, json.dumps(overrides))
        self.query("PRAGMA synchronous = FULL")
        with self._transaction():
            self.query(
                "INSERT INTO runs (started, user, workstation, shell, process, context, command,"
                " action, overrides, node_set) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(time.time(), *who, *what, self._node_set(nodes) if nodes else None),
            )
            run = self._last_id()
        # The run is on disk. Its outcomes survive kill -9 without a sync for each.
        self.query("PRAGMA synchronous = NORMAL")
        return run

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
        error = outcome.error and outcome.error[:_LONGEST_ERROR]
        self.query(_ADD_OUTCOME, run, outcome.status.value, error, 1, outcome.node)

    def outcomes(self, run: int) -> dict[str, tuple[Status, str | None]]:
        """The last status and error that were recorded for each node."""
        statement = "SELECT status, error, size, nodes FROM outcomes WHERE run = ? ORDER BY id"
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
            self.query("DELETE FROM outcomes WHERE run = ?", run)
            self._database.executemany(_ADD_OUTCOME, ((run, *row) for row in rows))
            ending = (time.time(), int(exit_code), run)
            self.query("UPDATE runs SET finished = ?, exit_code = ? WHERE id = ?", *ending)

    def close(self) -> None:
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
