"""A rollout is stopped at every moment that it has, and then resumed or aborted.

Slurm and the nodes are a model here, because real ones would take hours for all those moments.
"""

import copy
import itertools
import threading
from collections import Counter
from dataclasses import dataclass, field

import pytest

from clusterctl import storage
from clusterctl.context import Context
from clusterctl.errors import OutcomeUnknown, Unreachable
from clusterctl.nodeset import expand
from clusterctl.slurm.controller import Slurm
from clusterctl.slurm.state import NodeState
from clusterctl.ssh.command import Completed
from clusterctl.workflows.rollout import engine, on_node, record, turns

NODES = ("n1", "n2", "n3")
START = ("rollout", "exec", "n[1-3]", "--reason=test", "--reboot", "--check=check", "-y", "-ojson")


@dataclass
class Node:
    job_lasts: int = 0
    """For so many looks at Slurm, once it is drained."""
    state: str = "idle"
    flags: set = field(default_factory=set)
    reason: str = ""
    claim: str = ""
    done: Counter = field(default_factory=Counter)
    comes_back_as: tuple = ("idle", "")


class Site:
    """Stands in for SSH and for Slurm's clients. `moment` is called around all that they do."""

    def __init__(self):
        self.nodes = {name: Node(job_lasts=2 * (name == "n1")) for name in NODES}
        self.lock = threading.RLock()
        self.moment = lambda error: None

    def node(self, name, user):
        return name

    def run(self, name, argv, timeout=None, sending=lambda: None):
        self.moment(Unreachable)
        sending()
        with self.lock:
            output = self._answer(self.nodes[name], argv)
        self.moment(OutcomeUnknown)
        return Completed(0, output.encode(), b"")

    def _answer(self, node, argv):
        if argv[0] == "cat":
            return f"boot-{node.done['reboot']}"
        if "ln -s" in argv[2]:
            node.claim = node.claim or argv[-1]
            return f"held {node.claim} link"
        if "rm -f" in argv[2]:
            node.claim = ""
            return ""
        node.done["harm"] += bool(node.job_lasts or "drain" not in node.flags)
        if "clusterctl-step" in argv[2]:
            node.done["command"] = 1
            return "clusterctl-step 0 log"
        node.done[argv[2]] += 1
        return ""

    def states(self):
        self.moment(Unreachable)
        with self.lock:
            return {name: self._look_at(name, node) for name, node in self.nodes.items()}

    def _look_at(self, name, node):
        state = "allocated" if node.job_lasts else node.state
        seen = NodeState((name,), state, tuple(sorted(node.flags)), node.reason)
        node.job_lasts -= bool(node.job_lasts and "drain" in node.flags)
        node.flags -= {"powering_up"}
        if node.flags == {"not_responding"}:
            (node.state, node.reason), node.flags = node.comes_back_as, set()
        return seen

    def change(self, *commands):
        try:
            self.moment(Unreachable)
            with self.lock:
                for _, _, *settings in commands:
                    self._update(**dict(word.split("=", 1) for word in settings))
            self.moment(OutcomeUnknown)
        except (Unreachable, OutcomeUnknown) as error:
            return error

    def _update(self, nodename, state, reason=""):
        for node in map(self.nodes.get, expand(nodename)):
            node.reason = reason.strip('"')
            ends_jobs = state == "down" or "powering_up" in node.flags
            node.done["harm"] += bool(node.job_lasts and ends_jobs)
            if state == "resume":
                node.state, node.flags = "idle", {"not_responding"}
            elif state == "down":
                node.state = "down"
            else:
                node.flags.add("drain")


@pytest.fixture
def site(cli, monkeypatch):
    model = Site()
    slurm = Slurm(model, None, tuple)
    slurm.states, slurm.hidden_jobs = model.states, None
    monkeypatch.setattr(Context, "ssh", model)
    monkeypatch.setattr(Context, "slurm", slurm)
    monkeypatch.setattr(record.os, "fsync", lambda _: None)
    for module, pause in ((engine, "POLL"), (turns, "POLL"), (on_node, "_LOGIN")):
        monkeypatch.setattr(module, f"{pause}_SECONDS", 0.001)
    cli.site([{"nodes": "n[1-3]"}], {"slurm": {"role": "s"}}, hosts={"s": {"host": "127.0.0.1"}})
    return model


def record_file():
    return next(storage.state_dir().glob("rollouts/*.jsonl"), None)


def stages(cli):
    return cli("rollout", "status", record_file().stem, "-ojson").by_node("stage")


def after_each_kill(cli, site, monkeypatch):
    """Puts the site and the record back to each moment of one rollout, as kill -9 leaves them."""
    moments, write = {}, storage.write_all

    def keep(_=None):
        with site.lock:
            if record_file():
                content = record_file().read_bytes()
                moments[content, repr(site.nodes)] = copy.deepcopy(site.nodes)

    with monkeypatch.context() as patch:
        patch.setattr(site, "moment", keep)
        patch.setattr(storage, "write_all", lambda *given: (keep(), write(*given)))
        assert cli(*START, "--", "upgrade").code == 0
    assert len(moments) > 30
    for (content, _), site.nodes in moments.items():
        record_file().write_bytes(content)
        if record.Record.load(record_file().stem).open_nodes():
            yield record_file().stem


def assert_rolled_once(site):
    for node in site.nodes.values():
        assert (node.done["command"], node.done["reboot"], node.done["harm"]) == (1, 1, 0)
        assert node.done["check"]
        assert "drain" not in node.flags


def test_resume_after_a_kill_at_any_moment(cli, site, monkeypatch):
    for rollout in after_each_kill(cli, site, monkeypatch):
        for name, progress in record.Record.load(rollout).progress.items():
            # A reboot that was noted and may have left is waited for, so somebody must do it.
            if progress.step == "reboot" and progress.memo:
                site.nodes[name].done["reboot"] = 1
        assert cli("rollout", "resume", rollout, "-y").code == 0
        assert_rolled_once(site)
        assert not any(node.claim for node in site.nodes.values())


def test_abort_after_a_kill_at_any_moment(cli, site, monkeypatch):
    for rollout in after_each_kill(cli, site, monkeypatch):
        before = {name: +node.done for name, node in site.nodes.items()}
        cli("rollout", "abort", rollout, "-y")
        for name, stage in stages(cli).items():
            node = site.nodes[name]
            assert (+node.done, node.claim) == (before[name], "")
            assert ("drain" in node.flags) == ("(failed)" in node.reason) == (stage == "failed")
            if stage != "failed":
                assert (stage, bool(node.done["command"])) in (("done", True), ("given up", False))
                assert node.done["command"] == node.done["check"]


@pytest.mark.parametrize("lasts", [2, 10**9])
def test_resume_after_an_outage_from_any_moment(cli, site, lasts):
    """As when a login expires, or the network fails: neither Slurm nor a node answers."""
    for first in itertools.count(3, 3):
        site.nodes, clock = Site().nodes, itertools.count()

        def outage(error, first=first, clock=clock):
            if first <= next(clock) < first + lasts:
                raise error("no answer")

        site.moment = outage
        cli(*START, "--patience=50ms", "--check-timeout=50ms", "--", "upgrade")
        site.moment = lambda _: None
        wait_for_threads()
        if next(clock) <= first:
            break
        cli("rollout", "resume", record_file().stem, "-y", "--max-failures=3")
        if "failed" in stages(cli).values():
            # So short a patience can run out by itself.
            assert "slurmd does not answer" in cli("rollout", "status", record_file().stem).out
        else:
            assert_rolled_once(site)
        record_file().unlink()
    assert first > 50


def wait_for_threads():
    """A real process takes its threads with it."""
    for thread in threading.enumerate():
        if thread.name.endswith("(_work)"):
            thread.join(60)


def test_a_node_that_slurm_does_not_take_back_stops_the_rollout(cli, site):
    site.nodes["n2"].comes_back_as = ("down", "Low RealMemory")
    result = cli(*START, "--", "upgrade")
    assert result.by_node() == {"n1": "skipped", "n2": "failed", "n3": "skipped"}
    assert result.by_node("error")["n2"] == "resume: Slurm has it as down: Low RealMemory"
    assert [node.reason for node in site.nodes.values()] == ["", "Low RealMemory", ""]


def test_the_wait_for_slurmd_starts_when_the_node_is_resumed(cli, site, monkeypatch):
    def stop_before_the_resume(_):
        resuming = record_file() and b"resuming" in record_file().read_bytes()
        if resuming and threading.current_thread() is threading.main_thread():
            raise KeyboardInterrupt

    site.moment = stop_before_the_resume
    assert "Still held out of service: n[2-3]" in cli(*START, "--", "upgrade").err
    site.moment, tomorrow = lambda _: None, record.time.time() + 86400
    monkeypatch.setattr(record.time, "time", lambda: tomorrow)
    assert cli("rollout", "resume", record_file().stem, "-y").code == 0


def test_a_node_that_is_powering_up_for_a_job_is_drained_once_it_is_up(cli, site):
    def still_waking(_):
        if next(looks) < 80:
            site.nodes["n1"].flags.add("powering_up")

    site.moment, looks = still_waking, itertools.count()
    assert "powering up" in cli("slurm", "node", "drain", "fan", "-n", "n1", "-y").out
    assert cli(*START, "--batch=3", "--", "upgrade").code == 0
    assert_rolled_once(site)


def test_a_full_disk_stops_the_rollout_before_a_step_without_a_record(cli, site, monkeypatch):
    def write(file, content):
        if b'"step":"reboot"' in content:
            file.write(content[:9])
            raise OSError(28, "No space left on device")
        file.write(content)

    with monkeypatch.context() as patch:
        patch.setattr(storage, "write_all", write)
        result = cli(*START, "--", "upgrade")
    assert "No space left" in result.err
    assert result.by_node() == {"n1": "skipped", "n2": "unknown", "n3": "skipped"}
    wait_for_threads()
    assert cli("rollout", "resume", record_file().stem, "-y").code == 0
    assert_rolled_once(site)


def test_a_drain_timeout_of_nothing_takes_idle_nodes_only(cli, site):
    site.nodes["n1"].job_lasts = 10**9
    result = cli(*START, "--drain-timeout=0s", "--", "upgrade")
    assert result.by_node("stage") == {"n1": "given up", "n2": "done", "n3": "done"}


@pytest.mark.parametrize("option", ["--reboot-command=true", "--check-timeout=1m"])
def test_an_option_that_would_do_nothing_is_refused(cli, site, option):
    assert " needs --" in cli.refusal(
        "rollout", "exec", "n1", "--reason=test", option, "--", "true"
    )
