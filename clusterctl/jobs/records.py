"""Remembers the jobs that were submitted, so that an id alone finds each again."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote, unquote

import msgspec

from clusterctl import storage
from clusterctl.errors import UsageError, reason
from clusterctl.jobs.job import Handle
from clusterctl.runs.console import Console

FORMAT_VERSION = 1


class _Record(msgspec.Struct):
    version: int
    job: Handle


class Records:
    def __init__(self, context: str, console: Console) -> None:
        self._directory = storage.state_dir() / "jobs" / f"context-{quote(context, safe='')}"
        self._console = console

    def save(self, handle: Handle) -> None:
        # Python's own JSON carries a path that is not UTF-8.
        content = json.dumps(msgspec.to_builtins(_Record(FORMAT_VERSION, handle))).encode()
        try:
            for directory in (storage.state_dir(), self._directory):
                storage.private_dir(directory)
            storage.replace_file(self._path(handle), content, durable=False)
        except OSError as error:
            self._console.warn(f"Going on without a record of job {handle.id}: {reason(error)}")

    def latest(self, handle: Handle) -> Handle:
        with suppress(OSError):
            return _read(self._path(handle))
        return handle

    def forget(self, handle: Handle) -> None:
        with suppress(OSError):
            self._path(handle).unlink()

    def find(self, ids: Iterable[str]) -> dict[str, list[Handle]]:
        """For each id. Two schedulers may have given out the same one."""
        found: dict[str, list[Handle]] = {job_id: [] for job_id in ids}
        for path in self._directory.glob("*.json"):
            if (job_id := unquote(path.name.partition("@")[0])) in found:
                found[job_id].append(_read(path))
        return found

    def _path(self, handle: Handle) -> Path:
        parts = (quote(part, safe="") for part in (handle.id, handle.scheduler, handle.role))
        return self._directory / f"{'@'.join(parts)}.json"


def _read(path: Path) -> Handle:
    try:
        record = msgspec.convert(json.loads(path.read_bytes()), _Record)
    except (ValueError, msgspec.ValidationError):
        raise UsageError(f"{path} is damaged; remove it, and name the --scheduler") from None
    if record.version > FORMAT_VERSION:
        raise UsageError(f"{path} was written by a newer clusterctl")
    return record.job
