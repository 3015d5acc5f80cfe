import os
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from clusterctl.errors import Status, UsageError
from clusterctl.runs.history import History
from clusterctl.runs.journal import Journal, JournalError
from clusterctl.runs.outcome import Outcome
from tests.harness import PROGRAM, finish
from tests.lab.programs import wait_until

FAIL_ON_2 = ("sh", "-c", "echo $((6 * 7))output; [ $(hostname) != exe0002 ]")


@pytest.fixture
def journal(tmp_path):
    with closing(Journal(tmp_path / "journal.sqlite")) as opened:
        yield opened


def begin(journal, nodes, context="one"):
    return journal.begin(context=context, command="exec", action="run", nodes=nodes, overrides=[])


def test_a_run_is_recorded_with_each_outcome_and_without_output(demo, cluster):
    assert demo("exec", "-n", "exe[1-2,11]", "--force", "--", *FAIL_ON_2).code == 3
    run = demo("history", "show", "-o", "json").json()
    assert (run["command"], run["nodes"]) == ("exec", "exe[0001-0002,0011]")
    assert (run["overrides"], run["state"], run["exitCode"]) == (["--force"], "finished", 3)
    assert [o["status"] for o in run["outcomes"]] == ["ok", "failed", "unreachable"]
    files = [path for path in (cluster.directory / "state").rglob("*") if path.is_file()]
    assert not any(b"42output" in file.read_bytes() for file in files)
    assert (cluster.directory / "state/clusterctl/journal.sqlite").stat().st_mode & 0o077 == 0

    assert demo("exec", "-n", "exe3", "--dry-run", "--", "true").code == 0
    assert "ok=1,failed=1,unreachable=1" in demo("history").out
    assert [row["outcomes"] for row in demo("history", "-n", "exe2", "-o", "json").json()] == [
        {"failed": 1}
    ]
    assert demo("history", "-n", "exe3", "-o", "json").json() == []

    retried = demo("exec", "-n", "@last:retry!exe11", "-o", "json", "--", "true")
    assert retried.by_node() == {"exe0002": "ok"}
    assert "@last:retry is from run 1 of" in retried.err
    assert demo("node", "select", "@last:ok,@run:1:unreachable").out == "exe[0002,0011]\n"
    assert demo("exec", "-n", "@last:failed", "--", "true").code == 2


def test_last_is_never_another_shells_run(demo):
    def in_new_session(*argv):
        argv = [*PROGRAM, *argv]
        return subprocess.run(argv, env=demo.environment, start_new_session=True, **captured)

    captured = {"capture_output": True, "text": True, "stdin": subprocess.DEVNULL}
    assert demo("exec", "-n", "exe1", "--", "true").code == 0
    assert in_new_session("exec", "-n", "exe2", "--", "true").returncode == 0
    assert demo("node", "select", "@last:ok").out == "exe0001\n"
    assert "this shell has run nothing" in in_new_session("node", "select", "@last:ok").stderr


def test_a_killed_run_keeps_the_outcomes_that_had_arrived(demo):
    def shown():
        return demo("history", "show", "1", "-o", "jq=[.state, .outcomes[].status] | @tsv").out

    running = demo.start(
        "exec", "-n", "exe[1-2]", "--", "sh", "-c", "[ $(hostname) = exe0001 ] || sleep 600"
    )
    try:
        wait_until(lambda: shown().split() == ["running", "ok", "unknown"], "the first outcome")
        assert "still going" in demo("node", "select", "@last:retry").err
    finally:
        os.kill(running.pid, signal.SIGKILL)
        finish(running)
    assert shown().split() == ["killed", "ok", "unknown"]
    assert demo("node", "select", "@last:retry").out == "exe0002\n"


def test_concurrent_writers_lose_nothing(tmp_path):
    def write(number):
        with closing(Journal(tmp_path / "journal.sqlite")) as journal:
            nodes = [f"n{number}-{index}" for index in range(20)]
            run = begin(journal, nodes)
            for node in nodes:
                journal.record(run, Outcome(node, Status.OK))
            journal.finish(run, 0)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(16)))
    with closing(Journal(tmp_path / "journal.sqlite")) as journal:
        history = History(journal)
        assert [history.tally(run) for run in history.runs(None, None, 99)] == [{"ok": 20}] * 16


def test_the_journal_needs_no_memory_or_process_table_that_two_hosts_cannot_share(tmp_path):
    path = tmp_path / "journal.sqlite"
    with closing(Journal(path)) as elsewhere:
        with closing(Journal(path)) as journal:
            run = begin(journal, ["n1", "n2"])
            journal.record(run, Outcome("n1", Status.OK))
            assert elsewhere.query("PRAGMA journal_mode") == [("delete",)]
            assert History(elsewhere).run(run).state == "running"
        with (tmp_path / f"journal.sqlite-runs/{run}.jsonl").open("a") as cut_short:
            cut_short.write('["n2","o')
        # This process lives on, so only the lock can have told.
        past = History(elsewhere).run(run)
        assert (past.state, History(elsewhere).tally(past)) == ("killed", {"ok": 1, "unknown": 1})


def test_a_later_outcome_replaces_an_earlier_one(journal):
    run = begin(journal, ["n1", "n01", "n2"])
    for node, status in [("n1", "unknown"), ("n01", "ok"), ("n1", "ok"), ("n2", "failed")]:
        journal.record(run, Outcome(node, Status(status), "\udcff" if node == "n2" else None))
    journal.finish(run, 1)
    assert journal.outcomes(run) == {
        "n1": ("ok", None),
        "n01": ("ok", None),
        "n2": ("failed", "\\udcff"),
    }


@pytest.mark.parametrize(
    ("group", "cause"),
    [
        ("1:ok", 'was in the context "one"'),
        ("2:ok", "no run 2"),
        ("1", "write @run:ID:WHICH"),
        ("1:bad", "write @run:ID:WHICH"),
        (f"{2**63}:ok", "no run"),
    ],
)
def test_a_wrong_run_is_an_error_and_no_empty_set(journal, group, cause):
    journal.finish(begin(journal, ["n1"]), 0)
    with pytest.raises(UsageError, match=cause):
        History(journal).run_groups("two", print).members(group)


def test_a_damaged_or_newer_journal_is_named_and_left_alone(tmp_path):
    damaged, newer = tmp_path / "damaged", tmp_path / "newer"
    damaged.write_text("not a database" * 100)
    with closing(sqlite3.connect(newer)) as database:
        database.execute("PRAGMA user_version = 99")
    for path in (damaged, newer):
        before = path.read_bytes()
        with pytest.raises(JournalError, match=path.name):
            Journal(path)
        assert path.read_bytes() == before
