"""OpenPBS and PBS Professional: qsub, qstat and qdel."""

import os
import re
from collections.abc import Iterator, Sequence

from clusterctl.config.model.jobs import Resource
from clusterctl.jobs import script, units
from clusterctl.jobs.job import Handle, Job, Progress, State
from clusterctl.jobs.schedulers.base import client_error
from clusterctl.jobs.schedulers.batch import Forgetful, word
from clusterctl.output.text import decoded

_GONE = re.compile(r"Unknown Job Id|Job has finished")
_WAITING, _ENDED = "QHWT", "FX"
_OVER_WALLTIME = -29
_SIGNALLED = 256


class Pbs(Forgetful):
    name = "pbs"
    id_pattern = r"[0-9]+(\[\])?(\.[A-Za-z0-9_.-]+)?"
    array_option = "-J"

    def render(self, job: Job) -> str:
        settings = job.settings
        options = [*self._raw_options(job), *self._options(job)]
        # PBS would hold the output back until the end, and has no mark for the id in a name.
        stdout, stderr = (p and word(p, job, "PBS_JOBID") for p in self._patterns(job))
        lines = [
            f"#!{settings.shell}",
            *(script.directive("#PBS", option) for option in options),
            'cd "$PBS_O_WORKDIR" || exit 1',
            f"exec >>{stdout} 2>{f'>{stderr}' if stderr else '&1'}",
            *self._recording(job, [*self._preparation(job), script.last_line(job)], "PBS_JOBID"),
        ]
        return "\n".join([*lines, "exit $code", ""])

    def _options(self, job: Job) -> Iterator[list[str]]:
        settings = job.settings
        yield ["-N", job.name]
        yield ["-S", settings.shell]
        if settings.inherit_env:
            yield ["-V"]
        if settings.queue:
            yield ["-q", settings.queue]
        if settings.priority:
            yield ["-p", str(settings.priority)]
        limits = {r.name: r.value for r in settings.resources if isinstance(r, Resource)}
        per_host = [name for name in job.schedulers.pbs.chunk_resources if name in limits]
        chunk = {
            "ncpus": settings.cpu and units.whole_cpus(settings.cpu),
            "mem": settings.mem and _size(settings.mem),
            "host": job.node,
            **{name: limits.pop(name) for name in per_host},
        }
        if wanted := "".join(f":{name}={value}" for name, value in chunk.items() if value):
            yield ["-l", f"select=1{wanted}"]
        if settings.time:
            limits["walltime"] = units.clock(settings.time)
        yield from (["-l", f"{name}={value}"] for name, value in limits.items())
        yield from (["-j", "oe"], ["-o", os.devnull])

    def _send(self, job: Job, text: str) -> str:
        # -C, because $PBS_DPREFIX would make qsub overlook the directives.
        return self._ask("qsub", "-C", "#PBS", stdin=text, directory=self._start(job)).strip()

    def _queued(self, ids: Sequence[str]) -> dict[str, Progress]:
        found = _jobs(self._unless_gone("qstat", "-f", *ids))
        return {job_id: found[_number(job_id)] for job_id in ids if _number(job_id) in found}

    def _accounted(self, job_id: str) -> Progress | None:
        # This fails on a server that keeps no history.
        report = decoded(self.host.run(["qstat", "-x", "-f", job_id]).stdout)
        return _jobs(report).get(_number(job_id))

    def cancel(self, handles: Sequence[Handle]) -> None:
        self._unless_gone("qdel", *(handle.id for handle in handles))

    def _unless_gone(self, *argv: str) -> str:
        answer = self.host.run(argv)
        lines = decoded(answer.stderr).strip().splitlines()
        if answer.exit_code and not (lines and all(map(_GONE.search, lines))):
            raise client_error(argv[0], answer)
        return decoded(answer.stdout)

    def nodes(self) -> list[str]:
        return re.findall(r"resources_available\.host = (\S+)", self._ask("pbsnodes", "-av"))


def _size(text: str) -> str:
    return re.sub(r"[KMGT]b$", lambda unit: unit[0].lower(), units.size(text, "b"))


def _number(job_id: str) -> str:
    return job_id.partition(".")[0]


def _jobs(report: str) -> dict[str, Progress]:
    # A long value goes on after a newline and a tab.
    entries = re.split(r"(?m)^Job Id: ", report.replace("\n\t", ""))[1:]
    return {
        _number(entry.split()[0]): _progress(dict(re.findall(r"(?m)^ +(\S+) = (.*)", entry)))
        for entry in entries
    }


def _progress(fields: dict[str, str]) -> Progress:
    letter, why = fields.get("job_state", "R"), fields.get("comment", "")
    node = fields.get("exec_host", "").partition("/")[0]
    if letter in _WAITING:
        return Progress(
            State.STUCK if why.startswith("Can Never Run") else State.PENDING, None, why
        )
    if letter not in _ENDED:
        return Progress(State.RUNNING, node=node)
    if "Exit_status" not in fields:
        return Progress(State.CANCELLED, None, why)
    code = int(fields["Exit_status"])
    if code < 0:
        return Progress(State.TIMEOUT if code == _OVER_WALLTIME else State.FAILED, None, why, node)
    return Progress.exited(code - 128 if code >= _SIGNALLED else code, node=node)
