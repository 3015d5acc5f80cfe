"""Batches, emergencies, credentials and the choice of transport."""

import signal
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.bmc import logins
from clusterctl.bmc.pacing import Pace
from clusterctl.demo.bmc.firmware import Quirk
from clusterctl.duration import Duration
from tests.harness import finish
from tests.lab.programs import require, wait_until


def statuses(rows):
    return [row["status"] for row in rows]


@given(st.lists(st.sampled_from("ABC"), max_size=60), st.integers(1, 9), st.booleans())
def test_rounds_are_even_and_hold_each_node_once(racks, batch, per_rack):
    placed = {f"n{index}": rack for index, rack in enumerate(racks)}
    rounds = Pace(batch, Duration("0s"), per_rack).rounds(placed)
    assert sorted(node for nodes in rounds for node in nodes) == sorted(placed)
    for lane in "ABC" if per_rack else ["ABC"]:
        sizes = [size for nodes in rounds if (size := sum(placed[n] in lane for n in nodes))]
        assert len(sizes) == -(-sum(sizes) // batch)
        assert not sizes or max(sizes) <= min(batch, min(sizes) + 1)


def test_dead_and_running_machines_take_no_place_in_a_batch(site, cli, monkeypatch):
    for machine in site.machines[:6]:
        machine.power_off()
    site.bmc.quirks = {Quirk.NO_REDFISH}
    running = []

    class Clock:
        @staticmethod
        def sleep(seconds):
            running.append((seconds, sum(machine.powered for machine in site.machines)))

    monkeypatch.setattr("clusterctl.bmc.pacing.time", Clock)
    rows = cli.rows("bmc power on @all --batch 4 --stagger 7s")
    assert statuses(rows) == ["unreachable"] + ["ok"] * 11
    assert [row["changed"] for row in rows] == [False] + [True] * 5 + [False] * 6
    assert running == [(7, 6 + 3)]


@pytest.mark.parametrize("option", ["", "--per-rack"])
def test_a_machine_that_accepts_and_fails_stops_its_rack(site, cli, option):
    site.switch_off()
    site.bmcs[1].quirks = {Quirk.IDLE_RESET}
    rows = cli.rows(f"bmc power on @all --batch 2 --set bmc.powerTimeout=300ms {option}")
    assert statuses(rows) == ["ok", "timeout"] + ["skipped"] * 6 + ["ok"] * 4
    assert "exe0002 accepted and then failed" in rows[2]["error"]
    assert not any(bmc.switches for bmc in site.bmcs[2:8])


@pytest.mark.parametrize(("quirks", "status"), [(set(), "failed"), ({Quirk.NO_REDFISH}, "unknown")])
def test_a_breaker_that_trips_after_the_batch_read_on(site, cli, monkeypatch, quirks, status):
    site.switch_off()

    def trip(_):
        site.machine.power_off()
        site.bmc.quirks = quirks

    monkeypatch.setattr("clusterctl.bmc.pacing.time", SimpleNamespace(sleep=trip))
    rows = cli.rows("bmc power on @all --batch 2 --set bmc.powerTimeout=300ms")
    assert statuses(rows) == [status, "ok"] + ["skipped"] * 6 + ["ok"] * 4
    assert (rows[0]["changed"], rows[0]["verified"]) == (True, False)
    assert not any(bmc.switches for bmc in site.bmcs[2:8])


def test_a_slow_shutdown_holds_no_other_request_back(site, cli, intercept):
    pair = site.bmcs[:2]
    for bmc in pair:
        bmc.quirks = {Quirk.IDLE_RESET}
    # Neither goes off until both were asked.
    intercept(lambda machine, *_: all(bmc.switches for bmc in pair) and machine.power_off())
    rows = cli.rows("bmc power soft exe[1-2] --set bmc.redfish.maxConcurrent=1")
    assert statuses(rows) == ["ok", "ok"]


def test_ctrl_c_between_batches(site, clusterctl):
    site.switch_off()
    argv = ["bmc", "power", "on", "exe[1-4]", "--batch", "2", "--stagger", "5m", "-y", "-o", "json"]
    command = clusterctl.start(*argv)
    history = ("history", "show", "1", "-o", "json")
    wait_until(lambda: all(m.powered for m in site.machines[:2]), "the first batch")
    wait_until(lambda: clusterctl(*history).out.count('"status": "ok"') == 2, "its outcomes")
    command.send_signal(signal.SIGINT)
    result = finish(command)
    assert (result.code, statuses(result.json())) == (130, ["ok", "ok", "skipped", "skipped"])
    assert not any(bmc.switches for bmc in site.bmcs[2:])


def test_one_gap_stops_all_but_an_emergency(site, cli):
    del site.nodes[1]["bmcAddress"]
    site.write(naming={"rules": [{"fqdn": "{name}"}]}, safety={"protectedHosts": ["exe3"]})
    result = cli("bmc power off exe[1-2] -y")
    assert (result.code, site.server.requests) == (2, [])
    assert "exe0002: no BMC name" in result.err
    rows = cli.rows("bmc power off exe[1-4],gone --emergency")
    expected = {"exe0001": "ok", "exe0002": "skipped", "exe0004": "ok", "gone": "skipped"}
    assert {row["node"]: row["status"] for row in rows} == expected
    assert [machine.powered for machine in site.machines[:4]] == [False, True, True, False]


def test_a_missing_credential_sends_nothing(site, cli):
    site.give(None)
    result = cli("bmc power off @all -y")
    assert (result.code, site.server.requests) == (2, [])
    assert "BMC_PASSWORD is not set" in result.err


@pytest.mark.parametrize("option", ["", "--ipmi"])
def test_a_wrong_password_is_tried_on_three_bmcs_only(site, cli, monkeypatch, option):
    require("ipmipower")
    site.write(bmc={"order": ["redfish", "ipmi"]})
    site.give("wrong")
    monkeypatch.setattr(logins, "_PATIENCE_SECONDS", 600)
    rows = cli.rows(f"bmc status @all {option}")
    assert sorted(statuses(rows)) == ["skipped"] * 9 + ["unreachable"] * 3
    tried = [name for name, *_ in site.server.requests + site.ipmi.offers]
    assert len(tried) == len(set(tried)) == 3


def test_an_emergency_tries_the_password_everywhere(site, cli):
    for bmc in site.bmcs[:11]:
        bmc.quirks = {Quirk.OTHER_PASSWORD}
    assert statuses(cli.rows("bmc power off @all --emergency")) == ["unreachable"] * 11 + ["ok"]
    assert max(bmc.wrong_logins for bmc in site.bmcs) == 1


def test_dead_bmcs_do_not_use_the_first_tries_up(site, cli, monkeypatch):
    monkeypatch.setattr(logins, "_PATIENCE_SECONDS", 0.05)
    for bmc in site.bmcs[:8]:
        bmc.quirks = {Quirk.NO_IPMI}
    rows = cli.rows("bmc status @all --ipmi --set bmc.ipmi.timeout=4s")
    assert statuses(rows)[8:] == ["ok"] * 4
    assert set(statuses(rows)[:8]) <= {"unreachable", "timeout"}


def test_what_never_arrived_falls_back(site, cli):
    require("ipmipower")
    site.write(bmc={"order": ["redfish", "ipmi"]})
    site.bmc.quirks = {Quirk.NO_REDFISH}
    row = cli.row("bmc power off")
    assert (row["status"], row["transport"], site.bmc.switches) == ("ok", "ipmi", ["ForceOff"])
    error = cli.row("bmc status --set bmc.ipmi.ipmipowerPath=/missing/ipmipower")["error"]
    assert error.startswith("redfish: ")
    assert error.endswith("ipmi: /missing/ipmipower is not installed on this machine")


def test_a_cycle_that_breaks_off_says_that_the_machine_is_off(site, cli, intercept):
    intercept(lambda machine, method, *_: method == "POST" and not machine.powered and (503, None))
    row = cli.row("bmc power cycle")
    assert (row["status"], row["state"], row["changed"]) == ("failed", "Off", True)
    assert row["error"].startswith("it was switched off, and is still off")


def test_an_emergency_needs_no_writable_state(site, cli, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "file"))
    assert "cannot use the pin file" in cli.row("bmc status")["error"]
    assert site.server.requests == []
    assert statuses(cli.rows("bmc power off @all --emergency")) == ["ok"] * 12


def test_a_bmc_that_is_starting_does_not_vouch_for_the_password(site, cli, intercept, monkeypatch):
    monkeypatch.setattr(logins, "_PATIENCE_SECONDS", 600)
    site.give("wrong")
    intercept(lambda machine, *_: machine in site.machines[:3] and (503, None))
    cli("bmc status @all --set bmc.redfish.maxConcurrent=1")
    assert sum(bmc.wrong_logins for bmc in site.bmcs) == 3


def test_a_raw_power_on_goes_in_batches(site, cli, monkeypatch):
    site.switch_off()
    running = []
    clock = SimpleNamespace(sleep=lambda _: running.append(sum(m.powered for m in site.machines)))
    monkeypatch.setattr("clusterctl.bmc.pacing.time", clock)
    path = "{system}/Actions/ComputerSystem.Reset"
    rows = cli.rows(f"bmc redfish post {path} @all --data", '{"ResetType": "On"}')
    assert (statuses(rows), running) == (["ok"] * 12, [6])


def test_systems_behind_one_bmc_are_never_switched_over_ipmi(site, cli):
    site.nodes[:] = [{"nodes": name, "attributes": {"vendor": name}} for name in ("a", "b")]
    vendors = {name: {"systemPath": f"/redfish/v1/Systems/{name}"} for name in ("a", "b")}
    naming = {"rules": [{"fqdn": "{name}", "bmc": site.machine.bmc_address}]}
    site.write(bmc={"order": ["redfish", "ipmi"], "vendors": vendors}, naming=naming)
    result = cli("bmc power off a,b --force -y")
    assert (result.code, site.bmc.switches) == (2, [])
