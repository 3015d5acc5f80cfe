import sqlite3
from contextlib import closing

from clusterctl.errors import Status
from clusterctl.runs.journal import Journal
from clusterctl.runs.outcome import Outcome
from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace

_SETS = 1000
_WORK = (["history"], ["history", "-n", "n500"], ["node", "select", "@last:ok"])


def _site_with_runs(directory, count):
    """A thousand runs on different nodes are recorded, and the others are copies of them."""
    site = workspace(directory)
    site.site()
    path = directory / ".local/state/clusterctl/journal.sqlite"
    with closing(Journal(path)) as journal:
        for first in range(_SETS):
            nodes = [f"n{number}" for number in range(first, first + 40)]
            run = journal.begin(
                context="test", command="exec", action="run uptime", nodes=nodes, overrides=[]
            )
            for node in nodes:
                journal.record(run, Outcome(node, Status.OK))
            journal.finish(run, 0)
    with closing(sqlite3.connect(path)) as database, database:
        columns = ",".join(row[1] for row in database.execute("PRAGMA table_info(runs)") if row[0])
        for offset in range(_SETS, count, _SETS):
            database.executescript(
                f"INSERT INTO runs SELECT id + {offset}, {columns} FROM runs WHERE id <= {_SETS};"
                f"INSERT INTO outcomes SELECT NULL, run + {offset}, status, error, size, nodes"
                f" FROM outcomes WHERE run <= {_SETS};"
            )
    return site


def rows(directory):
    sites = [_site_with_runs(directory / str(count), count) for count in (100_000, _SETS)]
    for argv in _WORK:
        line = [CLUSTERCTL, *argv]
        large, small = in_turn(*(lambda s=s, a=line: cost(a, s.environment) for s in sites))
        work = f"`{' '.join(argv)}`, 100,000 runs in the journal"
        yield Row(work, "Itself, at 1,000 runs", large.wall, small.wall, 1.5)
