"""The queue, and the jobs that accounting remembers."""

from collections.abc import Iterable, Sequence

import msgspec

from clusterctl.errors import Failed
from clusterctl.output.report import Row
from clusterctl.slurm.clients import Clients, host_lists

_QUEUED = {
    "id": "%i", "user": "%u", "account": "%a", "partition": "%P", "state": "%T", "elapsed": "%M",
    "timeLimit": "%l", "submitted": "%V", "nodeCount": "%D", "cpus": "%C", "nodes": "%N",
    "reason": "%r", "name": "%j",
}  # fmt: skip
_PAST = {
    "id": "JobID", "user": "User", "account": "Account", "partition": "Partition",
    "state": "State", "exitCode": "ExitCode", "started": "Start", "ended": "End",
    "elapsed": "Elapsed", "nodeCount": "NNodes", "cpus": "NCPUS", "nodes": "NodeList",
    "name": "JobName",
}  # fmt: skip
_NOTHING = frozenset(("", "None", "None assigned", "Unknown", "N/A", "(null)"))


class JobFilter(msgspec.Struct, frozen=True):
    """Each text is a comma-separated list, as Slurm's clients take it."""

    user: str | None = None
    account: str | None = None
    partition: str | None = None
    state: str | None = None
    nodes: Sequence[str] | None = None
    """As Slurm names them."""


def queued(clients: Clients, wanted: JobFilter) -> list[Row]:
    records = _queue(clients, wanted, _QUEUED.values())
    return _rows(_QUEUED, records, optional=("account", "nodes", "reason"))


def summary(clients: Clients, wanted: JobFilter, by: str) -> list[Row]:
    """Each task of an array counts as a job. Those who use the most CPUs come first."""
    totals: dict[str, Row] = {}
    zeros = dict.fromkeys(("running", "pending", "other", "runningCpus", "pendingCpus"), 0)
    for _, state, cpus, key in _queue(clients, wanted, ("%i", "%T", "%C", _QUEUED[by]), "--array"):
        row = totals.get(key) or totals.setdefault(key, {by: key, **zeros})
        if state in ("RUNNING", "PENDING"):
            row[state.lower()] += 1
            row[f"{state.lower()}Cpus"] += _count(cpus)
        else:
            row["other"] += 1
    return sorted(totals.values(), key=lambda row: (-row["runningCpus"], row[by]))


def past(clients: Clients, wanted: JobFilter, seconds: float) -> list[Row]:
    # Without --duplicates, a job that a node failure requeued shows only its last try.
    argv = ["sacct", "--allocations", "--duplicates", "--noheader", "--parsable", "--noconvert"]
    argv += [f"--delimiter={clients.separator}", f"--format={','.join(_PAST.values())}"]
    argv += [f"--starttime=now-{max(1, round(seconds))}", "--endtime=now"]
    argv += [] if wanted.user else ["--allusers"]
    records = _ask(clients, argv, wanted, len(_PAST))
    rows = _rows(_PAST, records, optional=("account", "started", "ended", "nodes"))
    for row in rows:
        row["state"], _, by = row["state"].partition(" by ")
        row["cancelledBy"] = by or None
    return rows


def _queue(
    clients: Clients, wanted: JobFilter, fields: Iterable[str], *options: str
) -> list[tuple[str, ...]]:
    codes = list(fields)
    argv = ["squeue", "--all", "--noheader", "--noconvert", f"--format={clients.format(*codes)}"]
    return _ask(clients, [*argv, "--sort=i", *options], wanted, len(codes))


def _ask(clients: Clients, argv: list[str], wanted: JobFilter, width: int) -> list[tuple[str, ...]]:
    given = ((key, getattr(wanted, key)) for key in ("user", "account", "partition", "state"))
    argv = [*argv, *(f"--{key}={value}" for key, value in given if value)]
    if wanted.nodes is None:
        return clients.records(clients.read(argv)[0], width)
    outputs = clients.read(*([*argv, f"--nodelist={hosts}"] for hosts in host_lists(wanted.nodes)))
    # A job that spans two lists is in both answers, and may have aged in between.
    jobs: dict[str, list[tuple[str, ...]]] = {}
    for output in outputs:
        answer: dict[str, list[tuple[str, ...]]] = {}
        for record in clients.records(output, width):
            answer.setdefault(record[0], []).append(record)
        jobs |= answer
    return [record for tries in jobs.values() for record in tries]


def _rows(
    keys: Iterable[str], records: Iterable[tuple[str, ...]], optional: Sequence[str]
) -> list[Row]:
    names = tuple(keys)
    rows: list[Row] = [dict(zip(names, record, strict=True)) for record in records]
    for row in rows:
        row["nodeCount"], row["cpus"] = _count(row["nodeCount"]), _count(row["cpus"])
        for key in optional:
            if row[key] in _NOTHING:
                row[key] = None
    return rows


def _count(text: str) -> int:
    """A job that waits may ask for a range, such as 2-4 nodes. Its least counts."""
    try:
        return int(text.partition("-")[0])
    except ValueError:
        raise Failed(f"Slurm gave {text!r} where a number belongs") from None
