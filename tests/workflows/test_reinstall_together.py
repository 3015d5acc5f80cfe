import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from clusterctl.errors import Failed
from clusterctl.workflows.reinstall.together import Together


def test_each_caller_gets_its_own_answer_from_fewer_calls():
    nodes, calls = [f"n{n}" for n in range(50)], []
    ready = threading.Barrier(len(nodes))

    def work(asked):
        calls.append(asked)
        threading.Event().wait(0.05)
        return {node for node in asked if node.endswith("7")}

    together = Together(work)

    def ask(node):
        ready.wait()
        return together(node)

    with ThreadPoolExecutor(len(nodes)) as pool:
        assert list(pool.map(ask, nodes)) == [node.endswith("7") for node in nodes]
    assert sorted(node for call in calls for node in call) == sorted(nodes)
    assert len(calls) < len(nodes)


def test_a_failure_is_not_remembered():
    failures = [Failed("no")]

    def work(asked):
        if failures:
            raise failures.pop()
        return asked

    together = Together(work)
    with pytest.raises(Failed):
        together("n1")
    assert together("n1")
