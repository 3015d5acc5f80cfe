"""The `job` commands' way to the schedulers: which one, on which host, and by which id."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module

from msgspec.structs import replace

from clusterctl.config.project import jobs_schema
from clusterctl.config.schema import child
from clusterctl.errors import UsageError
from clusterctl.jobs import flags
from clusterctl.jobs.hosts import Host
from clusterctl.jobs.job import Handle, Job
from clusterctl.jobs.launch import Launch
from clusterctl.jobs.records import Records
from clusterctl.jobs.resolver import Request, Resolution
from clusterctl.jobs.schedulers.base import Scheduler
from clusterctl.output.report import Report
from clusterctl.output.text import decoded
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Work
from clusterctl.value import Value

# Slurm may bring a qsub of its own, and Grid Engine and PBS call theirs the same.
_DETECT = """
has() { command -v "$1" >/dev/null; }
if has qsub && [ -n "${SGE_ROOT-}" ] && [ -z "${SLURM_CONF-}" ]; then echo sge
elif has sbatch; then echo slurm
elif has qsub && has qconf; then echo sge
elif has qsub; then echo pbs
fi
"""


class Desk:
    def __init__(
        self,
        jobs: Value,
        host_of: Callable[[str], Host],
        records: Records,
        canonical: Callable[[str], str],
        console: Console,
    ) -> None:
        """`host_of` takes a role, or nothing for this machine."""
        self._jobs = jobs
        self._role = jobs.text("role")
        self._host_of = host_of
        self._canonical = canonical
        self._console = console
        self.records = records

    def resolve(self, request: Request) -> Resolution:
        if not request.command[0] or request.command[0].startswith("-"):
            raise UsageError(f'"{request.command[0]}" is not a program; options go before --')
        return Resolution(self._jobs, request)

    def scheduler(self, name: str, role: str) -> Scheduler:
        if name == "auto":
            name = self._detect(role)
        module = import_module(f"clusterctl.jobs.schedulers.{name}")
        host = self._host_of("" if name == "local" else role)
        scheduler: Scheduler = getattr(module, name.capitalize())(host)
        return scheduler

    def _detect(self, role: str) -> str:
        host = self._host_of(role)
        if found := decoded(host.run(["/bin/sh"], _DETECT).stdout).strip():
            return found
        # Work that was meant for a cluster must not start on the workstation.
        if role:
            raise UsageError(f"neither sbatch nor qsub is in the PATH on {host}")
        self._console.note("There is no sbatch or qsub here, so the scheduler is local.")
        return "local"

    def work(
        self, request: Request, nodes: Sequence[str], *, follow: bool, rehearse: bool, reveal: bool
    ) -> Work:
        resolution = self.resolve(request)
        job = replace(resolution.job(), followed=follow)
        scheduler = self.scheduler(job.settings.scheduler, self._role)
        first = replace(job, node=nodes[0] if nodes else "")
        conceal = resolution.concealer(scheduler.name)
        with conceal.errors():
            scheduler.render(first)
            for note in [*_doubts(job), *scheduler.check(first, len(nodes) or 1)]:
                self._console.note(note)
        launch = Launch(job, scheduler, self.records, self._canonical, conceal, keep=request.keep)
        rehearsal = None
        if rehearse:
            rehearsal = _rehearsal(scheduler, resolution.job(as_written=not reveal), nodes)
            if conceal.names and not reveal:
                names = ", ".join(conceal.names)
                self._console.note(f"The job gets the values of {names}; --reveal shows them.")
        notes = [f"Through: {scheduler.name}, on {scheduler.host}"]
        return Work(launch.act, launch.view, notes, rehearsal)

    def find(
        self, ids: Sequence[str], scheduler: str | None, namespace: str | None
    ) -> Iterator[tuple[Scheduler, list[Handle]]]:
        """The jobs with these ids, by the scheduler that has them."""
        if not ids:
            raise UsageError("name a job by the id that `job submit` printed")
        flags.table({"scheduler": scheduler}, child(jobs_schema(), "defaults"))
        flags.table(
            {"namespace": namespace}, child(child(jobs_schema(), "schedulers"), "kubernetes")
        )
        groups = defaultdict(list)
        for job_id, recorded in self.records.find(ids).items():
            handle = self._handle(job_id, recorded, scheduler, namespace)
            groups[handle.scheduler, handle.role].append(handle)
        for (name, role), handles in groups.items():
            found = self.scheduler(name, role)
            for handle in handles:
                if not re.fullmatch(found.id_pattern, handle.id):
                    raise UsageError(f'"{handle.id}" is not the id of a {found.name} job')
            yield found, [replace(handle, scheduler=found.name) for handle in handles]

    def _handle(
        self, job_id: str, recorded: list[Handle], scheduler: str | None, namespace: str | None
    ) -> Handle:
        known = [handle for handle in recorded if scheduler in (None, "auto", handle.scheduler)]
        if len(known) > 1:
            known = [handle for handle in known if handle.role == self._role] or known
        if len(known) > 1:
            places = " and ".join(f"{h.scheduler} on {self._host_of(h.role)}" for h in known)
            raise UsageError(f"{places} each have a job {job_id}; say which with --scheduler")
        if known:
            return replace(known[0], namespace=namespace or known[0].namespace)
        implied = "local" if job_id.startswith("local-") else namespace and "kubernetes"
        name = scheduler or implied or self._jobs.text("defaults", "scheduler")
        configured = self._jobs.text("schedulers", "kubernetes", "namespace")
        return Handle(job_id, name, self._role, namespace=namespace or configured)


def _doubts(job: Job) -> Iterator[str]:
    """Better said now than after hours in the queue."""
    if len(job.command) == 1 and " " in job.command[0]:
        yield "The quoted command is taken as a program's name. For a shell: -- sh -c '...'"


def _rehearsal(scheduler: Scheduler, job: Job, nodes: Sequence[str]) -> Report:
    key, between = ("manifest", "---\n") if scheduler.name == "kubernetes" else ("script", "\n")
    texts = {node: scheduler.render(replace(job, node=node)) for node in nodes or [""]}
    head = {"scheduler": scheduler.name, "status": "skipped", "error": "dry run"}
    rows = [{"node": node, **head, key: text} for node, text in texts.items()]
    return Report(
        rows if nodes else head | {key: texts[""]},
        text=lambda: between.join(texts.values()),
        summary="Dry run: nothing was submitted.",
    )
