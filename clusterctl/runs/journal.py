"""The record of every change: written before it starts, then outcome by outcome."""

import getpass
import json
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from clusterctl import storage
from clusterctl.errors import ClusterctlError, reason
from clusterctl.nodeset import fold
from clusterctl.runs.outcome import Outcome

FORMAT_VERSION = 1

_TABLES = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started REAL NOT NULL,
    finished REAL,
    user TEXT NOT NULL,
    shell INTEGER NOT NULL,
    context TEXT NOT NULL,
    action TEXT NOT NULL,
    nodes TEXT NOT NULL,
    overrides TEXT NOT NULL,
    exit_code INTEGER
);
CREATE TABLE IF NOT EXISTS outcomes (
    run INTEGER NOT NULL REFERENCES runs,
    node TEXT NOT NULL,
    status TEXT NOT NULL,
    error TEXT,
    PRIMARY KEY (run, node)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class JournalError(ClusterctlError):
    """The journal cannot be read or written."""


class Journal:
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._guard():
            storage.private_dir(path.parent)
            path.touch(mode=0o600)
            self._database = sqlite3.connect(path, timeout=10, isolation_level=None)
            with storage.locked(path):
                self._set_up()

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

    def begin(
        self, context: str, action: str, nodes: Sequence[str], overrides: Sequence[str]
    ) -> int:
        who = (getpass.getuser(), os.getsid(0))
        with self._guard():
            run = self._database.execute(
                "INSERT INTO runs (started, user, shell, context, action, nodes, overrides)"
                " VALUES (?, ?, ?, ?, ?, ?, ?)",
                (time.time(), *who, context, _storable(action), fold(nodes), json.dumps(overrides)),
            ).lastrowid
            # The run is on disk. Its outcomes survive kill -9 without a sync for each.
            self._database.execute("PRAGMA synchronous = NORMAL")
        assert run is not None
        return run

    def record(self, run: int, outcome: Outcome) -> None:
        with self._guard():
            self._database.execute(
                "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?)",
                (run, outcome.node, outcome.status.value, _storable(outcome.error or "") or None),
            )

    def finish(self, run: int, exit_code: int) -> None:
        with self._guard():
            self._database.execute(
                "UPDATE runs SET finished = ?, exit_code = ? WHERE id = ?",
                (time.time(), exit_code, run),
            )

    def close(self) -> None:
        self._database.close()


def _storable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
