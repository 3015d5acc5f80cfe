"""Reads the journal: past runs, their outcomes, and the node groups that they make."""

import json
from collections import Counter
from collections.abc import Callable, Sequence

import msgspec
from msgspec.structs import replace

from clusterctl.errors import Status, UsageError
from clusterctl.nodeset import NodeSetError, expand
from clusterctl.output.times import local_time
from clusterctl.runs import processes
from clusterctl.runs.journal import Journal
from clusterctl.runs.outcome import Outcome

_SELECT_RUNS = """
SELECT runs.id, started, finished, exit_code, user, workstation, context, command, action,
    overrides, coalesce(nodes, ''), coalesce(size, 0)
FROM runs LEFT JOIN node_sets ON node_sets.id = node_set
"""
_ON_ANY_OF = """node_set IN (
    SELECT node_set FROM members WHERE node IN (SELECT value FROM json_each(?))
)"""
_LARGEST_ID = 2**63 - 1
_WHY_OPEN = {
    "running": "the run is still going",
    "killed": "the run was killed before this node's outcome was known",
    "finished": "the run recorded no outcome for it",
}


class PastRun(msgspec.Struct, frozen=True):
    id: int
    started: float
    finished: float | None
    exit_code: int | None
    user: str
    workstation: str
    context: str
    command: str
    action: str
    overrides_json: str
    nodes: str
    """Folded."""
    count: int
    state: str = "finished"

    @property
    def overrides(self) -> list[str]:
        return list(json.loads(self.overrides_json))


class History:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal

    def runs(self, context: str | None, nodes: Sequence[str] | None, limit: int) -> list[PastRun]:
        """The newest runs, oldest first: of one context if given, and on any of `nodes`."""
        conditions = {"context = ?": context, _ON_ANY_OF: nodes and json.dumps(nodes)}
        given = {test: value for test, value in conditions.items() if value is not None}
        return self._newest(" AND ".join(given) or "1", *given.values(), limit=limit)[::-1]

    def run(self, number: int) -> PastRun:
        if not (found := 0 < number <= _LARGEST_ID and self._newest("runs.id = ?", number)):
            raise UsageError(f"the journal has no run {number}; see: clusterctl history")
        return found[0]

    def last(self, context: str) -> PastRun:
        """The last run on nodes that this shell started in this context."""
        mine = "shell = ? AND shell != '' AND context = ? AND node_set IS NOT NULL"
        if not (found := self._newest(mine, processes.this_shell(), context)):
            raise UsageError(
                f'this shell has run nothing on nodes of the context "{context}";'
                " find the run with `clusterctl history`, and name it as in @run:12:failed"
            )
        return found[0]

    def _newest(self, condition: str, *values: object, limit: int = 1) -> list[PastRun]:
        statement = f"{_SELECT_RUNS} WHERE {condition} ORDER BY runs.id DESC LIMIT ?"
        rows = self._journal.query(statement, *values, min(limit, _LARGEST_ID))
        return [self._with_state(PastRun(*row)) for row in rows]

    def _with_state(self, run: PastRun) -> PastRun:
        if run.finished is not None:
            return run
        if self._journal.is_running(run.id):
            return replace(run, state="running")
        # It may have ended since it was read.
        run = PastRun(*self._journal.query(f"{_SELECT_RUNS} WHERE runs.id = ?", run.id)[0])
        return replace(run, state="killed") if run.finished is None else run

    def outcomes(self, run: PastRun) -> list[Outcome]:
        """One for each node of the run. A node without a record may have been acted on."""
        recorded = self._journal.outcomes(run.id)
        unrecorded = (Status.UNKNOWN, _WHY_OPEN[run.state])
        nodes = expand(run.nodes) if run.nodes else []
        return [Outcome(node, *recorded.get(node, unrecorded)) for node in nodes]

    def tally(self, run: PastRun, among: set[str] | None = None) -> dict[str, int]:
        """How many nodes have each status."""
        if run.finished is None or among is not None:
            outcomes = self.outcomes(run)
            counts = Counter(o.status.value for o in outcomes if among is None or o.node in among)
        else:
            statement = "SELECT status, sum(size) FROM outcomes WHERE run = ? GROUP BY status"
            counts = Counter(dict(self._journal.query(statement, run.id)))
            counts[Status.UNKNOWN] += max(0, run.count - counts.total())
        return {status.value: counts[status] for status in Status if counts[status]}

    def last_groups(self, context: str, used: Callable[[str], None]) -> "LastRunGroups":
        return LastRunGroups(self, context, used)

    def run_groups(self, context: str, used: Callable[[str], None]) -> "RunGroups":
        return RunGroups(self, context, used)


_GROUPS: dict[str, set[Status]] = {
    **{status.value: {status} for status in Status},
    "retry": set(Status) - {Status.OK},
    "all": set(Status),
}


class LastRunGroups:
    """`@last:failed`. `used` is told which run that was, for the preview."""

    def __init__(self, history: History, context: str, used: Callable[[str], None]) -> None:
        self._history = history
        self._context = context
        self._used = used

    def members(self, group: str) -> list[str] | None:
        if group not in _GROUPS:
            return None
        return self._nodes(self._history.last(self._context), group, f"@last:{group}")

    def groups(self) -> Sequence[str]:
        return list(_GROUPS)

    def _nodes(self, run: PastRun, group: str, reference: str) -> list[str]:
        if run.context != self._context:
            raise NodeSetError(f'run {run.id} was in the context "{run.context}", not in this one')
        if run.state == "running":
            raise NodeSetError(f"{reference} is not settled: run {run.id} is still going")
        started = local_time(run.started)
        self._used(f"{reference} is from run {run.id} of {started}: {run.action}")
        return [o.node for o in self._history.outcomes(run) if o.status in _GROUPS[group]]


class RunGroups(LastRunGroups):
    """`@run:12:failed`."""

    def members(self, group: str) -> list[str] | None:
        number, _, which = group.partition(":")
        if not (number.isdecimal() and len(number) < 20 and which in _GROUPS):
            raise NodeSetError(
                f"there is no group @run:{group}; write @run:ID:WHICH,"
                f" where WHICH is one of {', '.join(_GROUPS)}"
            )
        return self._nodes(self._history.run(int(number)), which, f"@run:{group}")

    def groups(self) -> Sequence[str]:
        return ()
