import threading

import pytest

from clusterctl.errors import Unreachable
from clusterctl.runs.console import Console
from clusterctl.runs.fanout import fan_out


def test_one_nodes_error_touches_no_other():
    def step(attempt):
        if attempt.node == "a":
            raise Unreachable("down")
        if attempt.node == "b":
            attempt.sending()
            raise KeyError("odd reply")

    outcomes = fan_out("abc", step, limit=2, console=Console())
    assert [outcome.status for outcome in outcomes] == ["unreachable", "unknown", "ok"]


def test_ctrl_c_tells_skipped_from_unknown_and_sends_nothing_more():
    started, ended, sent, seen = threading.Barrier(3), threading.Barrier(3), [], {}

    def step(attempt):
        try:
            if attempt.node == "sent":
                attempt.sending()
            started.wait()
            attempt.stop.wait()
            attempt.sending()
            sent.append(attempt.node)
        finally:
            ended.wait()

    class CtrlC(Console):
        def progress(self, done, total, running):
            if done < total:
                started.wait()
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fan_out(
            ["sent", "connecting", "queued"],
            step,
            limit=2,
            console=CtrlC(),
            on_outcome=lambda outcome: seen.update({outcome.node: outcome.status}),
        )
    ended.wait()
    assert (seen, sent) == ({"sent": "unknown", "connecting": "skipped", "queued": "skipped"}, [])
