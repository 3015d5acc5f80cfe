"""Schedulers that run a script, whose output goes to files."""

import os
import re
import time
from abc import abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from msgspec.structs import replace

from clusterctl.config.model.jobs import ScriptSettings
from clusterctl.errors import OutcomeUnknown, UsageError
from clusterctl.jobs import script
from clusterctl.jobs.hosts import Host
from clusterctl.jobs.job import Handle, Job, OutputFile, Progress, State
from clusterctl.jobs.schedulers.base import JobSink, Reader, Scheduler
from clusterctl.ssh.command import Stream

_STDOUT, _STDERR, _EXIT_FILE = "%N.%J.out", "%N.%J.err", ".%N.%J.exit"
_FILE_DELAY_SECONDS = 65
"""An NFS client remembers for a minute that a file was missing."""


class Batch(Scheduler):
    array_option: ClassVar[str]

    @abstractmethod
    def _send(self, job: Job, text: str) -> str:
        """Hand the script over, and return the job's id. A semicolon and a cluster may follow."""

    def _own(self, job: Job) -> ScriptSettings:
        own: ScriptSettings = getattr(job.schedulers, self.name)
        return own

    def _raw_options(self, job: Job) -> list[list[str]]:
        own = getattr(job.settings, f"{self.name}_args")
        options = script.raw_options(*job.settings.raw_args, *own)
        if job.followed and any(re.match(self.array_option, option[0]) for option in options):
            raise UsageError("`job run` cannot follow the tasks of an array; use `job submit`")
        return options

    def _start(self, job: Job) -> str:
        return self.host.directory(current=job.settings.use_cwd)

    def _preparation(self, job: Job) -> Iterable[str]:
        return script.preparation(job, self._own(job), self._start(job))

    def _patterns(self, job: Job) -> tuple[str, str | None]:
        """The names of the two output files. With one, the streams are merged."""
        settings, merged = job.settings, self._own(job).merge_output
        if merged is None:
            merged = bool(settings.stdout)
        stdout = settings.stdout or _STDOUT
        stderr = settings.stderr or (None if merged else _STDERR)
        return stdout, None if stderr == stdout else stderr

    def _files(self, job: Job, job_id: str) -> tuple[str, str | None]:
        stdout, stderr = self._patterns(job)
        return filled(stdout, job, job_id), stderr and filled(stderr, job, job_id)

    def _path(self, job: Job, name: str) -> str:
        return os.path.join(self._start(job), name)

    def check(self, job: Job, count: int) -> list[str]:
        for pattern in filter(None, self._patterns(job)):
            if "%J" in os.path.dirname(pattern):
                raise UsageError(f"{pattern}: %J can only be in the file's own name")
            if count > 1 and "%J" not in pattern and pattern != os.devnull:
                raise UsageError(f"{count} jobs would all write to {pattern}; put %J in the name")
        return []

    def submit(self, job: Job) -> Handle:
        names = [name for name in self._files(job, "%J") if name]
        if folders := [self._path(job, folder) for folder in map(os.path.dirname, names) if folder]:
            self._ask("mkdir", "-p", "--", *folders)
        reused = [self._path(job, name) for name in names if "%J" not in name]
        earlier = self.host.sizes(reused) if reused else {}
        job_id, _, cluster = self._send(job, self.render(job)).partition(";")
        if not re.fullmatch(self.id_pattern, job_id):
            raise OutcomeUnknown(f'the job may be queued, but "{job_id}" is not an id')
        stdout, stderr = (
            OutputFile(path, earlier.get(path, 0))
            if name and (path := self._path(job, name))
            else None
            for name in self._files(job, job_id)
        )
        unnamed = ((stdout, job.settings.stdout), (stderr, job.settings.stderr))
        scratch = tuple(file.path for file, name in unnamed if file and not name)
        role = self.host.role
        return Handle(job_id, self.name, role, stdout, stderr, scratch=scratch, cluster=cluster)

    def reader(self, handles: Sequence[Handle], sink: JobSink) -> Reader:
        for handle in handles:
            if not handle.stdout:
                raise UsageError(
                    f"there is no record of where job {handle.id} writes: it was not submitted"
                    " from here in this context, or `job run` has shown and removed its output"
                )
        return _FileReader(self.host, handles, sink)

    def clean_up(self, handles: Sequence[Handle]) -> None:
        if paths := [path for handle in handles for path in handle.scratch]:
            self._ask("rm", "-f", "--", *paths)


class Forgetful(Batch):
    """Says nothing about a job that has ended until its accounting does, if it keeps any.

    So the script leaves its exit code in a file.
    """

    accounting_delay = 90

    @abstractmethod
    def _queued(self, ids: Sequence[str]) -> dict[str, Progress]: ...

    @abstractmethod
    def _accounted(self, job_id: str) -> Progress | None: ...

    def _recording(self, job: Job, lines: Iterable[str], id_variable: str) -> list[str]:
        """Runs `lines`, and leaves their exit code in the file and in $code."""
        return ["(", *lines, ")", "code=$?", f"echo $code >{word(_EXIT_FILE, job, id_variable)}"]

    def submit(self, job: Job) -> Handle:
        handle = super().submit(job)
        path = self._path(job, filled(_EXIT_FILE, job, handle.id))
        return replace(handle, exit_file=path, scratch=(*handle.scratch, path))

    def progress(self, handles: Sequence[Handle]) -> dict[str, Progress]:
        found = self._queued([handle.id for handle in handles])
        gone = [handle for handle in handles if handle.id not in found]
        files = [handle.exit_file for handle in gone if handle.exit_file]
        codes = self.host.read(dict.fromkeys(files, 0)) if files else {}
        for handle in gone:
            if (code := codes.get(handle.exit_file, b"").strip()).isdigit():
                found[handle.id] = Progress.exited(int(code))
            elif not handle.cancelled and (accounted := self._accounted(handle.id)):
                found[handle.id] = accounted
        return found


def filled(pattern: str, job: Job, job_id: str) -> str:
    return pattern.replace("%N", job.name).replace("%J", job_id)


def word(pattern: str, job: Job, id_variable: str) -> str:
    """A file's name for the shell, which has the job's id in a variable."""
    parts = filled(pattern, job, "%J").split("%J")
    return f'"${id_variable}"'.join(map(script.quoted, parts))


class _FileReader:
    def __init__(self, host: Host, handles: Sequence[Handle], sink: JobSink) -> None:
        self._host = host
        self._sink = sink
        self._paths: dict[str, list[str]] = {handle.id: [] for handle in handles}
        self._owners: dict[str, tuple[str, Stream]] = {}
        self._offsets: dict[str, int] = {}
        self._seen: set[str] = set()
        self._patience = _FILE_DELAY_SECONDS
        streams: tuple[Stream, Stream] = ("stdout", "stderr")
        for handle in handles:
            for stream, file in zip(streams, (handle.stdout, handle.stderr), strict=True):
                if file:
                    self._paths[handle.id].append(file.path)
                    self._owners[file.path] = (handle.id, stream)
                    self._offsets[file.path] = file.start

    def advance(self, progress: Mapping[str, Progress]) -> bool:
        return self._pass_on(self._of(job_id for job_id, p in progress.items() if not p.waiting))

    def finish(self, ended: Mapping[str, Progress]) -> dict[str, str]:
        due = self._of(job_id for job_id, p in ended.items() if p.state is State.COMPLETED)
        while True:
            while self._pass_on(self._of(ended)):
                pass
            if self._seen.issuperset(due) or not self._patience:
                break
            self._patience -= 1
            time.sleep(1)
        ran = (job_id for job_id, p in ended.items() if p.state is not State.CANCELLED)
        return {
            self._owners[path][0]: f"{path} is not on {self._host}; does the node share it?"
            for path in reversed(self._of(ran))
            if path not in self._seen
        }

    def _of(self, ids: Iterable[str]) -> list[str]:
        return [path for job_id in ids for path in self._paths[job_id]]

    def _pass_on(self, paths: Sequence[str]) -> bool:
        sizes = self._host.sizes(paths) if paths else {}
        self._seen.update(sizes)
        grown = {path: at for path in sizes if (at := self._offsets[path]) < sizes[path]}
        pieces = self._host.read(grown) if grown else {}
        for path, content in pieces.items():
            self._offsets[path] += len(content)
            self._sink(*self._owners[path], content)
        return any(piece and self._offsets[path] < sizes[path] for path, piece in pieces.items())
