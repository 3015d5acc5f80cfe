import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.bmc.health import Survey, differences
from clusterctl.bmc.redfish.replies import Refusal, Reply
from clusterctl.demo.bmc import resources
from clusterctl.demo.bmc.firmware import Quirk


@pytest.mark.parametrize("quirks", [set(), {Quirk.NEW_SENSORS}])
def test_sensors(site, cli, quirks):
    for bmc in site.bmcs:
        bmc.quirks = quirks
    shown = [
        (r["sensor"], r["kind"], r["reading"], r["unit"]) for r in cli.rows("bmc sensors exe1")
    ]
    assert shown == [
        ("Inlet", "temperature", 22, "Cel"),
        ("Fan 1", "fan", 7200, "RPM"),
        ("Total", "power", 410, "W"),
    ]
    site.machine.power_off()
    assert cli("bmc sensors exe[1-3] --problems").code == 0
    site.bmcs[1].inlet = 36
    result = cli("bmc sensors exe[1-3] --problems -o nodeset")
    assert (result.code, result.out) == (1, "exe0002\n")


def test_a_dead_bmc_is_a_row_and_not_a_clean_bill(site, cli):
    site.bmc.quirks = {Quirk.NO_REDFISH}
    result = cli("bmc sensors exe[1-2] --problems -o json")
    assert (result.code, result.by_node()) == (3, {"exe0001": "unreachable"})


@pytest.mark.parametrize("quirks", [set(), {Quirk.PAGES_PLAIN_LINK}, {Quirk.PAGES_LOOP}])
def test_events_come_from_all_pages_once(site, cli, quirks):
    site.bmc.quirks, site.bmc.log_entries = quirks, 120
    times = [row["time"] for row in cli.rows("bmc events exe1")]
    assert (len(times), times) == (120, sorted(set(times)))


def test_since(site, cli):
    assert cli.row("bmc events --since 24h")["message"] == "Correctable memory error"
    assert len(cli.rows("bmc events exe1 --since 2020-01-01")) == 2
    assert cli("bmc events exe1 --since yesterday").code == 2


def test_diff(site, cli):
    assert [cli(f"bmc {what} @all --diff").code for what in ("firmware", "bios")] == [0, 0]
    site.bmc.bios_version, site.bmc.hyperthreading = "1.0", "Enabled"
    for what, key, value in (("firmware", "version", "1.0"), ("bios", "value", "Enabled")):
        result = cli(f"bmc {what} @all --diff -o json")
        assert (result.code, result.by_node(key)) == (1, {"exe0001": value})


def test_bios_passwords_are_not_shown(site, cli, monkeypatch):
    find = resources.find
    settings = {"SHA256SetupPassword": "a", "SHA256SetupPasswordSalt": "b", "PasswordStatus": "On"}

    def with_passwords(bmc, path):
        return {"Attributes": settings} if path.endswith("/Bios") else find(bmc, path)

    monkeypatch.setattr(resources, "find", with_passwords)
    assert [row["setting"] for row in cli.rows("bmc bios exe1")] == ["PasswordStatus"]


def test_models_are_compared_apart_and_a_tie_has_no_majority():
    found = differences(
        {
            "a1": Survey("A", {"BIOS": "1", "NIC": "7"}),
            "a2": Survey("A", {"BIOS": "1", "NIC": "7"}),
            "a3": Survey("A", {"BIOS": "1"}),
            "b1": Survey("B", {"BIOS": "2"}),
            "b2": Survey("B", {"BIOS": "3"}),
        }
    )
    assert {node: each for node, each in found.items() if each} == {
        "a3": [("NIC", None, "7", 2)],
        "b1": [("BIOS", "2", None, 0)],
        "b2": [("BIOS", "3", None, 0)],
    }


@pytest.mark.parametrize("junk", [None, 7, "x", [None, 7, {"@odata.id": 7}], {"@odata.id": []}])
def test_resources_of_the_wrong_shape(site, cli, monkeypatch, junk):
    find = resources.find

    def spoiled(bmc, path):
        found = find(bmc, path) or {}
        return {k: v if k in ("Members", "PowerState") else junk for k, v in found.items()}

    monkeypatch.setattr(resources, "find", spoiled)
    for command in ("sensors", "events", "firmware", "bios", "redfish info", "boot show"):
        assert "unexpected" not in cli(f"bmc {command} exe1").out
    assert cli.row("bmc power off")["verified"]


KEYS = st.sampled_from(["error", "@Message.ExtendedInfo", "MessageId", "Message", "code"])
JSON = st.recursive(
    st.none() | st.integers(0, 9) | st.sampled_from(["Base.1.0.Success", "no"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=2),
)


@given(JSON, st.sampled_from([400, 403, 500, 599]))
def test_no_body_turns_an_error_status_into_success(body, status):
    with pytest.raises(Refusal, match=f"HTTP {status}"):
        Reply("POST /", status, {}, json.dumps(body).encode()).checked()


CHASSIS = "/redfish/v1/Chassis/1"


def link(path):
    return {"@odata.id": path}


@pytest.mark.parametrize("state", ["Enabled", "Disabled", "UnavailableOffline"])
@pytest.mark.parametrize("model", ["old", "new"])
def test_a_failed_supply_is_a_problem(site, cli, shows, model, state):
    supply = {"Name": "PSU 2", "Status": {"State": state, "Health": "Critical"}}
    group = {"Status": {"State": "Enabled", "Health": "Warning"}}
    if model == "old":
        shows[f"{CHASSIS}/Power"] = {"PowerSupplies": [supply], "Redundancy": [group]}
    else:
        site.bmc.quirks = {Quirk.NEW_SENSORS}
        shows[CHASSIS] = {"PowerSubsystem": link("/power")}
        shows["/power"] = {"PowerSupplies": link("/bays"), "PowerSupplyRedundancy": [group]}
        shows["/bays"], shows["/bays/2"] = {"Members": [link("/bays/2")]}, supply
    found = [(row["kind"], row["health"]) for row in cli.rows("bmc sensors exe1 --problems")]
    assert found == [("supply", "critical"), ("redundancy", "warning")]


@pytest.mark.parametrize(("power", "code"), [("On", 1), ("Off", 0)])
def test_a_still_fan_is_a_problem_only_with_the_power_on(site, cli, shows, power, code):
    shows[CHASSIS] = {"PowerState": power}
    shows[f"{CHASSIS}/Thermal"] = {"Fans": [{"Reading": 0, "LowerThresholdCritical": 600}]}
    assert cli("bmc sensors exe1 --problems").code == code


def test_a_log_with_two_owners_is_read_once_and_the_chassis_log_too(site, cli, shows):
    shows["/redfish/v1/Managers/1"] = {"LogServices": link(f"{site.bmc.system}/LogServices")}
    shows[CHASSIS] = {"LogServices": link("/logs")}
    shows["/logs"] = {"Members": [{"Id": "Enclosure", "Entries": link("/entries")}]}
    shows["/entries"] = {"Members": [{"MessageId": "Acme.1.0.DoorOpen"}]}
    rows = cli.rows("bmc events exe1")
    assert [row["log"] for row in rows] == ["Enclosure", "SEL", "SEL"]
    assert rows[0]["message"] == "Acme.1.0.DoorOpen"
