"""A simulated Slurm controller. It knows the options that clusterctl sends, and no others."""

import re
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from clusterctl.demo.machines import Machine
from clusterctl.errors import Failed
from clusterctl.nodeset import expand, fold

CLUSTER = "demo"
PARTITION = "batch"
VERSION = "slurm 24.05.4"

_CPUS = 128
_LAST_SECONDS = 3
"""How long a job goes on once its node is drained, so that a rollout has something to wait for."""
_WORK = (("alice", "physics", "lattice"), ("bob", "biology", "fold"), ("alice", "physics", "fit"))


@dataclass
class Job:
    id: int
    user: str
    account: str
    name: str
    node: str = ""
    state: str = "RUNNING"
    started: float = field(default_factory=lambda: time.time() - 1500)
    ended: float = 0
    boot_id: str = ""

    def fields(self) -> dict[str, str]:
        """By squeue's letters and by sacct's names."""
        waits = self.state == "PENDING"
        seconds = 0 if waits else (self.ended or time.time()) - self.started
        elapsed = time.strftime("%H:%M:%S", time.gmtime(seconds))
        values = {
            ("i", "JobID"): self.id,
            ("u", "User"): self.user,
            ("a", "Account"): self.account,
            ("P", "Partition"): PARTITION,
            ("T", "State"): self.state,
            ("M", "Elapsed"): elapsed,
            ("l", "Timelimit"): "2-00:00:00",
            ("V", "Submit"): _time(self.started),
            ("S", "Start"): _time(0 if waits else self.started),
            ("e", "End"): _time(self.ended),
            ("D", "NNodes"): 1,
            ("C", "NCPUS"): _CPUS,
            ("N", "NodeList"): self.node,
            ("r", "Reason"): "Dependency" if waits else "None",
            ("j", "JobName"): self.name,
            ("ExitCode",): "1:0" if self.state == "FAILED" else "0:0",
        }
        return {key: str(value) for keys, value in values.items() for key in keys}


class Controller:
    """The last nodes run jobs, one is drained, and a node that does not answer is down."""

    def __init__(self, machines: Sequence[Machine]) -> None:
        self._machines = {machine.name: machine for machine in machines}
        broken, *rest = machines[len(machines) * 3 // 4 :]
        self.drains = {broken.name: ("DIMM B2 has ECC errors", time.time() - 7200)}
        self.jobs = [Job(4100, *_WORK[1], broken.name, "FAILED", ended=time.time() - 60)]
        for number, (work, machine) in enumerate(zip(_WORK, rest[-3:], strict=False), 4101):
            self.jobs.append(Job(number, *work, machine.name, boot_id=machine.boot_id))
        self.jobs.append(Job(4104, *_WORK[0], state="PENDING"))

    def _running(self) -> list[Job]:
        for job in (job for job in self.jobs if job.state == "RUNNING"):
            machine, drain = self._machines[job.node], self.drains.get(job.node)
            if not machine.answers or machine.boot_id != job.boot_id:
                job.state, job.ended = "NODE_FAIL", time.time()
            elif drain and time.time() > drain[1] + _LAST_SECONDS:
                job.state, job.ended = "COMPLETED", time.time()
        return [job for job in self.jobs if job.state == "RUNNING"]

    def _nodes(self) -> Iterable[dict[str, str]]:
        busy = {job.node for job in self._running()}
        for name, machine in self._machines.items():
            state = "allocated" if name in busy else "idle" if machine.answers else "down"
            flags = "+drain" * (name in self.drains) + "+not_responding" * (state == "down")
            unset = ("Not responding", time.time()) if state == "down" else ("none", 0.0)
            reason, since = self.drains.get(name, unset)
            use = "allocated" if name in busy else "other" if flags else "idle"
            yield {
                "NodeList": name,
                "NodeHost": name,
                "NodeAddr": machine.address,
                "PartitionName": PARTITION,
                "StateComplete": state + flags,
                "CPUsState": _tallies([use], _CPUS),
                "User": "admin" if name in self.drains else "slurm",
                "TimeStamp": _time(since),
                "Reason": reason,
                "use": use,
            }

    def sinfo(self, words: Sequence[str]) -> str:
        if "--version" in words:
            return f"{VERSION}\n"
        given = options(words)
        if "--Format" in given:
            columns = [column.split(":0") for column in given["--Format"].split(",")]
            lines = ("".join(node[key] + end for key, end in columns) for node in self._nodes())
            return "".join(f"{line}\n" for line in lines)
        uses = [node["use"] for node in self._nodes()]
        partition = {"P": f"{PARTITION}*", "a": "up", "l": "2-00:00:00", "N": fold(self._machines)}
        partition |= {"F": _tallies(uses, 1), "C": _tallies(uses, _CPUS)}
        return _filled(given.get("--format", "%P %a %F %N"), partition)

    def squeue(self, words: Sequence[str]) -> str:
        given = options(words)
        jobs = (job for job in self._matching(given) if not job.ended)
        return "".join(_filled(given.get("--format", "%i %u %T %N"), j.fields()) for j in jobs)

    def sacct(self, words: Sequence[str]) -> str:
        given = options(words)
        since = time.time() - int(given["--starttime"].removeprefix("now-"))
        jobs = (j for j in self._matching(given) if j.node and not 0 < j.ended < since)
        keys, end = given["--format"].split(","), given["--delimiter"]
        return "".join("".join(job.fields()[key] + end for key in keys) + "\n" for job in jobs)

    def _matching(self, given: Mapping[str, str]) -> list[Job]:
        self._running()
        jobs = self.jobs
        for option in ("user", "account", "partition", "state"):
            if wanted := given.get(f"--{option}", "").lower():
                jobs = [j for j in jobs if j.fields()[option.title()].lower() in wanted.split(",")]
        if "--nodelist" in given:
            jobs = [job for job in jobs if job.node in expand(given["--nodelist"])]
        return jobs

    def scontrol(self, words: Sequence[str]) -> str:
        if list(words) == ["show", "config"]:
            return f"ClusterName             = {CLUSTER}\n"
        given = options(words)
        names = expand(given["nodename"])
        if not self._machines.keys() >= set(names):
            raise Failed("Invalid node name specified")
        for name in names:
            if given["state"] == "drain":
                self.drains[name] = (unquoted(given["reason"]), time.time())
            elif not self.drains.pop(name, None) and self._machines[name].answers:
                raise Failed("Invalid node state specified")
        return ""


def options(words: Iterable[str]) -> dict[str, str]:
    return {word.partition("=")[0]: word.partition("=")[2] for word in words}


def unquoted(text: str) -> str:
    return text.removeprefix('"').removesuffix('"')


def _filled(template: str, values: Mapping[str, str]) -> str:
    return re.sub(r"%(\w)", lambda letter: values[letter[1]], template) + "\n"


def _tallies(uses: list[str], each: int) -> str:
    counts = (*map(uses.count, ("allocated", "idle", "other")), len(uses))
    return "/".join(str(count * each) for count in counts)


def _time(seconds: float) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(seconds)) if seconds else "Unknown"
