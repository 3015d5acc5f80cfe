"""Slurm: sbatch, squeue, sacct and scancel."""

from collections.abc import Iterator, Sequence

from clusterctl.config.model.jobs import Resource
from clusterctl.jobs import script, units
from clusterctl.jobs.job import Handle, Job, Progress, State
from clusterctl.jobs.schedulers.base import client_error
from clusterctl.jobs.schedulers.batch import Batch
from clusterctl.output.text import decoded
from clusterctl.ssh.command import Completed

# A login's own defaults would filter the jobs, or change the form of the answer.
_UNFILTERED = r"""
unset $(env | sed -nE 's/^((SINFO|SQUEUE|SACCT|SCANCEL)_[A-Z0-9_]*)=.*/\1/p'); exec "$0" "$@"
"""
_FIELDS = "ArrayJobID:0|,State:0|,exit_code:0|,NodeList:0|,Reason:0"
_FAILURES = ("FAILED", "NODE_FAIL", "BOOT_FAIL", "OUT_OF_MEMORY", "PREEMPTED")
_HOPELESS = ("PartitionConfig", "PartitionTimeLimit", "BadConstraints", "DependencyNeverSatisfied")
_STATES = {
    "PENDING": State.PENDING,
    "CONFIGURING": State.PENDING,
    "COMPLETED": State.COMPLETED,
    "CANCELLED": State.CANCELLED,
    "TIMEOUT": State.TIMEOUT,
    "DEADLINE": State.TIMEOUT,
    **dict.fromkeys(_FAILURES, State.FAILED),
}


class Slurm(Batch):
    name = "slurm"
    id_pattern = "[0-9]+"
    array_option = "--array|-a"

    def render(self, job: Job) -> str:
        settings = job.settings
        options = self._raw_options(job)
        options += [[option] for option in self._options(job)]
        lines = [f"#!{settings.shell}", *(script.directive("#SBATCH", o) for o in options)]
        if not settings.inherit_env:
            # Or an srun in the job would drop what the lines below set.
            lines.append("unset SLURM_EXPORT_ENV")
        return "\n".join([*lines, *self._preparation(job), script.last_line(job), ""])

    def _options(self, job: Job) -> Iterator[str]:
        settings = job.settings
        stdout, stderr = self._files(job, "%j")
        resources = (r for r in settings.resources if isinstance(r, Resource) and r.value)
        values = {
            "job-name": job.name,
            "cpus-per-task": settings.cpu and units.whole_cpus(settings.cpu),
            "mem": settings.mem and units.size(settings.mem),
            "time": settings.time and units.clock(settings.time),
            "partition": settings.queue,
            "nice": settings.priority and -settings.priority,
            "gres": ",".join(
                r.name if r.value is True else f"{r.name}:{r.value}" for r in resources
            ),
            "nodelist": job.node,
            "nodes": job.node and 1,
            "export": "" if settings.inherit_env else "NONE",
            "output": stdout,
            "error": stderr,
            "open-mode": "append",
        }
        return (f"--{name}={value}" for name, value in values.items() if value)

    def _send(self, job: Job, text: str) -> str:
        # SBATCH_PARTITION and its like beat a directive, but not an argument.
        argv = ("sbatch", "--parsable", *self._options(job))
        return self._ask(*argv, stdin=text, directory=self._start(job)).strip()

    def progress(self, handles: Sequence[Handle]) -> dict[str, Progress]:
        found: dict[str, Progress] = {}
        for where, ids in _by_cluster(handles):
            found |= self._queued(where, ids)
            if forgotten := [job_id for job_id in ids if job_id not in found]:
                found |= self._accounted(where, forgotten)
        return found

    def _queued(self, where: Sequence[str], ids: Sequence[str]) -> dict[str, Progress]:
        answer = self._client("squeue", *where, "-ah", "-tall", "-j", ",".join(ids), "-O", _FIELDS)
        if answer.exit_code and b"Invalid job id" not in answer.stderr:
            raise client_error("squeue", answer)
        found: dict[str, Progress] = {}
        for job_id, state, status, node, why in _rows(answer, 5):
            # The exit code is a wait status.
            code, signal = divmod(int(status), 256)
            progress = _progress(state, code, signal % 128, node, "" if why == "None" else why)
            # An array has a row for each task: the one that has got least far speaks for it.
            found[job_id] = min(progress, found.get(job_id, progress), key=_precedence)
        return found

    def _accounted(self, where: Sequence[str], ids: Sequence[str]) -> dict[str, Progress]:
        fields = "JobIDRaw,State,ExitCode,NodeList"
        answer = self._client("sacct", *where, "-nXP", "-j", ",".join(ids), "-o", fields)
        found = {}
        for job_id, state, codes, node in _rows(answer, 4):
            code, signal = map(int, codes.split(":"))
            node = node.removeprefix("None assigned")
            found[job_id] = _progress(state.split()[0], code, signal % 128, node, "")
        return found

    def cancel(self, handles: Sequence[Handle]) -> None:
        for where, ids in _by_cluster(handles):
            answer = self._client("scancel", *where, "--quiet", *ids)
            # scancel reports some refusals and still exits with 0.
            if answer.exit_code or b"scancel: error" in answer.stderr:
                raise client_error("scancel", answer)

    def nodes(self) -> list[str]:
        answer = self._client("sinfo", "-ahN", "-o", "%N")
        if answer.exit_code:
            raise client_error("sinfo", answer)
        return decoded(answer.stdout).split()

    def _client(self, *argv: str) -> Completed:
        return self.host.run(["sh", "-c", _UNFILTERED, *argv])


def _by_cluster(handles: Sequence[Handle]) -> Iterator[tuple[list[str], list[str]]]:
    """The option that selects each cluster, and the ids there."""
    for cluster in dict.fromkeys(handle.cluster for handle in handles):
        ids = [handle.id for handle in handles if handle.cluster == cluster]
        yield [f"--clusters={cluster}"] * bool(cluster), ids


def _rows(answer: Completed, width: int) -> Iterator[list[str]]:
    rows = (line.split("|", width - 1) for line in decoded(answer.stdout).splitlines())
    return ([field.strip() for field in row] for row in rows if len(row) == width)


def _progress(word: str, code: int, signal: int, node: str, why: str) -> Progress:
    # A state that is new to us is no proof that the job has ended.
    state = _STATES.get(word, State.RUNNING)
    if state is State.PENDING and why in _HOPELESS:
        return Progress(State.STUCK, reason=why)
    if state is State.FAILED:
        code = 128 + signal if signal else code or 1
        return Progress.exited(code, "" if word == "FAILED" else word, node)
    code_if_any = 0 if state is State.COMPLETED else None
    return Progress(state, code_if_any, why if state is State.PENDING else "", node)


def _precedence(progress: Progress) -> tuple[bool, bool]:
    return not progress.state.active, progress.state is State.COMPLETED
