import os

import pytest

from clusterctl import api
from clusterctl.runs import run


@pytest.fixture
def opened(cluster, monkeypatch):
    for name, value in cluster.environment().items():
        if os.environ.get(name) != value:
            monkeypatch.setenv(name, value)
    return api.open_context(overrides=["safety.protectedHosts=[exe0016]"])


def test_selecting(opened):
    assert opened.select("@rack:R01!exe[2-7]") == ["exe0001", "exe0008"]
    assert [node.rack for node in opened.nodes(["exe1", "exe9"])] == ["R01", "R02"]


def test_a_command_gives_an_outcome_for_each_node(opened):
    alive, dead = opened.run("exe[7,11]", ["uname", "-r"], timeout=120)
    assert (alive.ok, alive.exit_code, "el9_4" in alive.stdout) == (True, 0, True)
    assert (dead.node, dead.status, dead.exit_code) == ("exe0011", api.Status.UNREACHABLE, None)


def test_power_goes_through_the_gate_and_into_the_journal(opened, cluster, demo):
    with pytest.raises(api.Refused, match="confirm"):
        opened.power("exe1", "off", lose_jobs=True)
    with pytest.raises(api.Refused, match="protected"):
        opened.power("exe16", "off", yes=True, lose_jobs=True)
    assert opened.power("exe1", "off", dry_run=True, lose_jobs=True)[0].status == "skipped"
    assert all(machine.powered for machine in cluster.machines)

    (outcome,) = opened.power("exe1", "off", yes=True, lose_jobs=True)
    assert (outcome.ok, outcome.changed, outcome.verified) == (True, True, True)
    assert [o.state for o in opened.power_status("exe[1-2]")] == ["Off", "On"]
    assert [entry["action"] for entry in demo("history", "-o", "json").json()] == ["power off"]


@pytest.mark.parametrize(
    ("nodes", "command"),
    [([], ["true"]), ("", ["true"]), (["exe1", "@all!exe1"], ["true"]), ("exe1", "ls /")],
)
def test_slips_are_refused(opened, monkeypatch, nodes, command):
    monkeypatch.setenv("CLUSTERCTL_NODES", "exe1")
    with pytest.raises(api.UsageError):
        opened.run(nodes, command)


def test_only_true_is_consent(opened, cluster):
    for slip in ({"yes": "no"}, {"yes": True, "force": "false"}, {"yes": True, "dry_run": None}):
        with pytest.raises(api.UsageError, match="True or False"):
            opened.power("exe1", "off", lose_jobs=True, **slip)
    with pytest.raises(api.UsageError, match="no power action"):
        opened.power("exe1", "boot", yes=True)
    assert all(machine.powered for machine in cluster.machines)


def test_ctrl_c_stops_the_program_too(opened, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(run, "fan_out", interrupt)
    with pytest.raises(KeyboardInterrupt) as raised:
        opened.run("exe1", ["true"])
    assert [outcome.status for outcome in raised.value.outcomes] == ["skipped"]


def test_it_works_without_any_configuration():
    assert api.open_context().select("n[1-2]") == ["n1", "n2"]
