"""Grid Engine: qsub, qstat, qacct and qdel."""

import re
from collections.abc import Iterator, Sequence

from clusterctl.config.model.jobs import Resource
from clusterctl.jobs import script, units
from clusterctl.jobs.job import Handle, Job, Progress, State
from clusterctl.jobs.schedulers.base import client_error
from clusterctl.jobs.schedulers.batch import Forgetful
from clusterctl.output.text import decoded

_EXPAND_MAKEFLAGS = (
    """[ -z "${MAKEFLAGS-}" ] || MAKEFLAGS=$(printf '%s\\n' "$MAKEFLAGS" |"""
    """ sed -E 's/[$](NSLOTS|[{(]NSLOTS[)}])/'"${NSLOTS-1}"/g)"""
)
# Grid Engine would run the job again after 99, and keep it queued in error after 100.
_EXIT = "case $code in 99 | 100) exit 1 ;; *) exit $code ;; esac"
_LIMIT_ENFORCED = "37"


class Sge(Forgetful):
    name = "sge"
    id_pattern = "[0-9]+"
    array_option = "-t$"

    def render(self, job: Job) -> str:
        settings = job.settings
        options = [*self._raw_options(job), *self._options(job)]
        makeflags = [_EXPAND_MAKEFLAGS] * job.schedulers.sge.expand_makeflags
        work = [*self._preparation(job), *makeflags, script.last_line(job)]
        directives = (script.directive("#$", option) for option in options)
        body = self._recording(job, work, "JOB_ID")
        return "\n".join([f"#!{settings.shell}", *directives, *body, _EXIT, ""])

    def _options(self, job: Job) -> Iterator[list[str]]:
        settings, own = job.settings, job.schedulers.sge
        yield ["-N", job.name]
        yield ["-S", settings.shell]
        if settings.use_cwd:
            yield ["-cwd"]
        if settings.inherit_env:
            yield ["-V"]
        if settings.queue:
            yield ["-q", settings.queue]
        if settings.cpu:
            yield ["-pe", own.parallel_environment, units.whole_cpus(settings.cpu)]
        if settings.priority:
            yield ["-p", str(settings.priority)]
        limits = {
            **{r.name: r.value for r in settings.resources if isinstance(r, Resource)},
            **({own.memory_resource: units.size(settings.mem)} if settings.mem else {}),
            **({own.time_resource: units.clock(settings.time)} if settings.time else {}),
            **({"hostname": job.node} if job.node else {}),
        }
        yield from (["-l", f"{name}={value}"] for name, value in limits.items())
        stdout, stderr = self._files(job, "$JOB_ID")
        yield ["-o", stdout]
        yield ["-j", "n" if stderr else "y"]
        if stderr:
            yield ["-e", stderr]

    def _send(self, job: Job, text: str) -> str:
        printed = self._ask("qsub", "-terse", stdin=text, directory=self._start(job))
        # Warnings come first, and an array's tasks follow a dot.
        return printed.strip().rpartition("\n")[2].partition(".")[0]

    def _queued(self, ids: Sequence[str]) -> dict[str, Progress]:
        found, wanted = {}, set(ids)
        # Not an XML parser: qstat does not escape every name that other users give their jobs.
        for entry in self._ask("qstat", "-xml", "-u", "*", "-s", "prs").split("<job_list ")[1:]:
            fields = dict(re.findall(r"<(JB_job_number|state|queue_name)>([^<]*)<", entry))
            if (job_id := fields.get("JB_job_number", "")) in wanted:
                node = fields.get("queue_name", "").partition("@")[2]
                found[job_id] = self._progress(job_id, fields["state"], node)
        return found

    def _progress(self, job_id: str, letters: str, node: str) -> Progress:
        if "E" in letters:
            details = decoded(self.host.run(["qstat", "-j", job_id]).stdout)
            why = re.search(r"(?m)^error reason.*?\]: (.*)", details)
            return Progress(State.STUCK, reason=why[1] if why else "in the error state")
        if "q" in letters:
            return Progress(State.PENDING, reason="held" if "h" in letters else "")
        return Progress(State.RUNNING, node=node)

    def _accounted(self, job_id: str) -> Progress | None:
        report = decoded(self.host.run(["qacct", "-j", job_id]).stdout)
        # Of several runs under one id, the last is kept.
        fields = dict(re.findall(r"(?m)^(hostname|failed|exit_status) +(.*?) *$", report))
        if "exit_status" not in fields:
            return None
        failure, _, why = (part.strip() for part in fields["failed"].partition(":"))
        if failure == _LIMIT_ENFORCED:
            return Progress(State.TIMEOUT, None, why, fields["hostname"])
        code = int(fields["exit_status"].split()[0]) or int(failure != "0")
        return Progress.exited(code, why, fields["hostname"])

    def cancel(self, handles: Sequence[Handle]) -> None:
        answer = self.host.run(["qdel", *(handle.id for handle in handles)])
        harmless = r"does not exist|has deleted|for deletion|already in deletion"
        lines = decoded(answer.stdout + answer.stderr).splitlines()
        if answer.exit_code and not (lines and all(re.search(harmless, line) for line in lines)):
            raise client_error("qdel", answer)

    def nodes(self) -> list[str]:
        return self._ask("qconf", "-sel").split()
