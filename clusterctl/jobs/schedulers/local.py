"""No scheduler: the job starts at once, on this machine."""

import fcntl
import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from clusterctl import storage
from clusterctl.errors import Failed, UsageError, reason
from clusterctl.jobs import script, units
from clusterctl.jobs.job import Handle, Job, Progress, State
from clusterctl.jobs.schedulers import supervisor
from clusterctl.jobs.schedulers.batch import Batch

_ALWAYS_PASSED = ("HOME", "USER", "LOGNAME", "LANG")


class Local(Batch):
    name = "local"
    id_pattern = "local-[0-9a-f]{8}"
    longest_pause = 0.5

    def render(self, job: Job) -> str:
        # The shell reads the script from standard input, and the job must not.
        lines = [f"#!{job.settings.shell}", "{", *self._preparation(job), script.last_line(job)]
        return "\n".join([*lines, "} </dev/null", ""])

    def check(self, job: Job, count: int) -> list[str]:
        if job.node:
            self.nodes()
        idle = [f"--{flag}" for flag in ("cpu", "mem", "queue") if flag in job.flags]
        notes = [f"A local job is not held to {' or '.join(idle)}."] * bool(idle)
        return [*super().check(job, count), *notes]

    def _path(self, job: Job, name: str) -> str:
        # Output that is only passing through does not depend on a writable directory.
        if job.followed and not (job.settings.stdout or job.settings.stderr):
            return str(_spool() / name)
        return super()._path(job, name)

    def _send(self, job: Job, text: str) -> str:
        job_id = f"local-{os.urandom(4).hex()}"
        try:
            storage.private_dir(storage.state_dir())
            self._launch(job, job_id, text)
        except OSError as error:
            raise Failed(f"cannot start the job: {error.filename}: {reason(error)}") from None
        return job_id

    def _launch(self, job: Job, job_id: str, text: str) -> None:
        settings, directory = job.settings, storage.private_dir(_spool() / job_id)
        limit = units.seconds(settings.time) if settings.time else 0
        few = {name: os.environ[name] for name in _ALWAYS_PASSED if name in os.environ}
        with ExitStack() as files:
            stdout, stderr = (
                name and files.enter_context(open(self._path(job, name), "ab"))
                for name in self._files(job, job_id)
            )
            # The supervisor holds this lock for as long as it lives.
            lock = files.enter_context(open(directory / supervisor.LOCK, "wb"))
            fcntl.flock(lock, fcntl.LOCK_EX)
            program = [sys.executable, "-IS", supervisor.__file__]
            subprocess.run(
                [*program, directory, str(limit), settings.shell],
                input=os.fsencode(text),
                stdout=stdout or None,
                stderr=stderr or subprocess.STDOUT,
                env=None
                if settings.inherit_env
                else few | {"PATH": "/usr/local/bin:/usr/bin:/bin"},
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )

    def submit(self, job: Job) -> Handle:
        handle = super().submit(job)
        return replace(handle, scratch=(*handle.scratch, str(_spool() / handle.id)))

    def progress(self, handles: Sequence[Handle]) -> dict[str, Progress]:
        return {h.id: found for h in handles if (found := _progress(_spool() / h.id))}

    def cancel(self, handles: Sequence[Handle]) -> None:
        for handle in handles:
            (_spool() / handle.id / supervisor.CANCEL).touch()

    def clean_up(self, handles: Sequence[Handle]) -> None:
        for path in (Path(path) for handle in handles for path in handle.scratch):
            with suppress(OSError):
                for file in list(path.iterdir()) if path.is_dir() else [path]:
                    file.unlink()
                path.rmdir()

    def nodes(self) -> list[str]:
        raise UsageError("a local job runs on this machine; -n needs a --scheduler, or use exec")


def _spool() -> Path:
    return storage.state_dir() / "local-jobs"


def _progress(directory: Path) -> Progress | None:
    if storage.is_held(directory / supervisor.LOCK):
        return Progress(State.RUNNING)
    try:
        words = (directory / supervisor.RESULT).read_text().split()
    except FileNotFoundError:
        lost = Progress(State.FAILED, reason="its supervisor was killed, or the machine restarted")
        return lost if directory.exists() else None
    match words:
        case [supervisor.FORMAT_VERSION, "timeout" | "cancelled" as state]:
            return Progress(State(state))
        case [supervisor.FORMAT_VERSION, code] if code.isdigit():
            return Progress.exited(int(code))
    return None
