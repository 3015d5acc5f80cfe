"""Output that cannot be printed neither stops a change nor hides that it was made."""

import errno
import subprocess

import pytest

from clusterctl.runs.console import Console
from clusterctl.runs.plan import Work
from clusterctl.runs.run import Run
from tests.harness import PROGRAM, finish

OFF = ("bmc", "power", "off", "-n", "exe1", "-y", "-q")


def redirected(clusterctl, redirection, *argv):
    shell = ["sh", "-c", f'exec "$@" {redirection}', "sh", *PROGRAM, *argv]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return finish(subprocess.Popen(shell, env=clusterctl.environment, **pipes))


@pytest.mark.parametrize(("redirection", "output"), [(">/dev/full", "table"), ("", "jq=.state")])
def test_the_outcome_of_a_change_goes_to_standard_error(demo, redirection, output):
    result = redirected(demo, redirection, *OFF, "-o", output)
    assert (result.code, result.out) == (1, "")
    assert '"state": "Off"' in result.err


def test_a_full_disk_does_not_cut_a_remote_command_off(demo):
    result = redirected(demo, ">/dev/full", "exec", "-n", "exe1", "--", "echo", "hello")
    assert (result.code, "could not be printed" in result.err) == (1, True)
    assert "unknown" not in result.err


@pytest.mark.parametrize(
    ("redirection", "nodes", "code"), [("<&-", "-", 2), (">&-", "n1", 0), ("2>&-", "n1;", 2)]
)
def test_a_closed_stream_is_an_empty_one(clusterctl, redirection, nodes, code):
    result = redirected(clusterctl, redirection, "node", "select", "-n", nodes)
    assert (result.code, result.out) == (code, "")


def test_a_failure_on_the_workstation_between_batches_leaves_no_node_unreported():
    def act(run):
        run.each(["n1"], lambda attempt: None, limit=1)
        raise OSError(errno.ENOSPC, "No space left on device")

    report = Run(["n1", "n2"], Console()).perform(Work(act))
    assert ([row["status"] for row in report.rows], report.exit_code) == (["ok", "skipped"], 1)
