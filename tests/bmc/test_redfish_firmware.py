"""One case for each way in which real Redfish firmware misbehaves."""

import socket
from contextlib import closing

import pytest

from clusterctl.cli.terminal import Terminal
from clusterctl.context import Choices, Context
from clusterctl.demo.bmc.firmware import Quirk
from clusterctl.runs.plan import Consent, Work

IMPATIENT = "--set=bmc.powerTimeout=300ms"


def quirks(names):
    return {Quirk[name] for name in names.split()}


def outcome(row):
    return row["status"], row["state"], row["changed"], row["verified"]


@pytest.mark.parametrize(
    "names",
    [
        "GPU_BOARD_FIRST",
        "GPU_BOARD_LAST",
        "REFUSES_NO_CHANGE",
        "SLOW_RESET",
        "ACTION_INFO",
        "NO_RESET_TYPES",
        "NO_POWER_CYCLE",
        "NEEDS_IF_MATCH",
        "SUCCESS_AS_ERROR",
        "TASK SLOW_RESET",
        "DROPS_REUSED",
        "DROPS_AFTER_CHANGE",
    ],
)
def test_a_cycle_is_verified_and_each_request_sent_once(site, cli, names):
    site.bmc.quirks, site.bmc.slow_seconds = quirks(names), 0.2
    assert outcome(cli.row("bmc power cycle")) == ("ok", "On", True, True)
    assert site.bmc.switches == ["ForceOff", "On"]
    assert site.machine.booted_from == ["Hdd"]


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("TWO_HOSTS", "set systemPath to one of: /redfish/v1/Systems/1, /redfish/v1/Systems/HGX"),
        ("NO_GRACEFUL_SHUTDOWN", "it offers no GracefulShutdown"),
        ("NO_GRACEFUL_SHUTDOWN ACTION_INFO", "it offers no GracefulShutdown"),
        ("ERROR_AS_SUCCESS", "The chassis is open."),
        ("ERROR_NOT_JSON", "HTTP 500"),
        ("NO_LICENCE", "lacks a licence"),
        ("BUSY", "is busy"),
        ("TASK_FAILS", "No power good signal."),
    ],
)
def test_a_refusal_is_named_and_not_tried_elsewhere(site, cli, name, words):
    site.write(bmc={"order": ["redfish", "ipmi"]})
    site.bmc.quirks = quirks(name)
    row = cli.row("bmc power soft")
    assert row["status"] == "failed"
    assert words in row["error"]
    assert site.machine.powered
    assert site.bmc.switches in ([], ["GracefulShutdown"])
    assert site.ipmi.offers == []


def test_the_vendor_profile_names_the_system_and_the_reset_types(site, cli):
    site.nodes[0]["attributes"] = {"vendor": "acme"}
    profile = {"systemPath": site.bmc.system, "resetTypes": ["On", "ForceOff"]}
    site.write(bmc={"vendors": {"acme": profile}})
    site.bmc.quirks = {Quirk.TWO_HOSTS}
    assert "offers no ForceRestart" in cli.row("bmc power reset")["error"]
    assert outcome(cli.row("bmc power boot")) == ("ok", "On", True, True)
    assert site.bmc.switches == ["ForceOff", "On"]


@pytest.mark.parametrize(("action", "state"), [("off", "Off"), ("on", "On")])
def test_someone_else_was_faster(site, cli, action, state):
    site.machine.powered = action == "off"
    site.bmc.quirks = quirks("SWITCHED_MEANWHILE REFUSES_NO_CHANGE")
    assert outcome(cli.row(f"bmc power {action}")) == ("ok", state, False, True)


def test_a_request_that_does_nothing(site, cli):
    site.bmc.quirks = {Quirk.IDLE_RESET}
    assert outcome(cli.row("bmc power off", IMPATIENT)) == ("timeout", "On", True, False)
    assert outcome(cli.row("bmc power off --no-wait")) == ("ok", "On", True, False)
    assert outcome(cli.row("bmc power reset", IMPATIENT)) == ("ok", "On", True, False)


@pytest.mark.parametrize(
    ("names", "action", "expected"),
    [
        ("IDLE_RESET", "off", ("unknown", "On", None, False)),
        ("NO_LAST_RESET_TIME", "reset", ("unknown", "On", None, False)),
        ("", "reset", ("ok", "On", True, True)),
    ],
)
def test_a_lost_answer_is_unknown_unless_the_state_settles_it(site, cli, names, action, expected):
    site.write(bmc={"order": ["redfish", "ipmi"]})
    site.bmc.quirks = quirks(f"DROPS_AFTER_CHANGE {names}")
    assert outcome(cli.row(f"bmc power {action}", IMPATIENT)) == expected
    assert (len(site.bmc.switches), site.ipmi.offers) == (1, [])


@pytest.mark.parametrize(
    "names",
    [
        "",
        "NEEDS_IF_MATCH",
        "WEAK_ETAG",
        "GZIP_ETAG",
        "REQUOTED_ETAG",
        "REFUSES_IF_MATCH",
        "BOOT_ON_SETTINGS",
        "BOOT_ON_SD",
        "BOOT_NOT_ON_SETTINGS",
        "MODE_RESETS",
        "MODE_REFUSED",
        "SUCCESS_AS_ERROR",
        "DROPS_AFTER_CHANGE",
    ],
)
def test_boot_overrides_keep_the_mode(site, cli, names):
    site.bmc.quirks, machine = quirks(names), site.machine
    for command, target, persistent in [
        ("set pxe", "Pxe", False),
        ("set disk --persistent", "Hdd", True),
        ("unset", None, False),
    ]:
        row = cli.row(f"bmc boot {command}")
        assert (row["status"], row.get("verified")) == ("ok", True), row
        assert (machine.boot_target, machine.boot_persistent) == (target, persistent)
        assert machine.boot_mode == "UEFI"


def test_a_boot_target_that_is_not_offered(site, cli):
    assert "only from: pxe, disk, bios" in cli.row("bmc boot set usb")["error"]


@pytest.mark.parametrize(
    ("names", "switches"), [("", ["ForceRestart"]), ("IN_POST", ["ForceOff", "On"])]
)
def test_a_network_boot(site, cli, monkeypatch, names, switches):
    site.bmc.quirks = quirks(names)
    monkeypatch.setenv("BMC_PASSWORD", site.password)
    with closing(Context(Choices(), Consent(), Terminal())) as ctx:
        power, nodes = ctx.power(["exe0001"]), ["exe0001"]
        report = ctx.read(nodes, Work(lambda run: power.in_batches(run, nodes, power.network_boot)))
    assert (report.exit_code, site.bmc.switches, site.machine.booted_from) == (0, switches, ["Pxe"])


def test_setting_the_boot_target_in_post_restarts_nothing(site, cli):
    site.bmc.quirks = {Quirk.IN_POST}
    assert "self-test" in cli.row("bmc boot set pxe")["error"]
    assert site.bmc.switches == []


@pytest.mark.parametrize("quirk", [Quirk.REDIRECTS_AWAY, Quirk.LINKS_AWAY])
def test_nothing_is_sent_to_another_host(site, cli, quirk):
    with socket.create_server(("127.81.9.9", 0)) as other:
        site.bmc.quirks = {quirk}
        site.bmc.elsewhere = f"https://127.81.9.9:{other.getsockname()[1]}"
        row = cli.row("bmc power off")
        other.setblocking(False)
        with pytest.raises(BlockingIOError):
            other.accept()
    assert row["status"] == "failed"
    assert "not on this BMC" in row["error"]


@pytest.mark.parametrize(
    ("quirk", "status", "words"),
    [
        (Quirk.NOT_JSON, "failed", "not a JSON object"),
        (Quirk.HUGE_REPLY, "failed", "larger than 16 MiB"),
        (Quirk.TRICKLES, "timeout", "no full answer"),
    ],
)
def test_a_bad_reply(site, cli, quirk, status, words):
    site.bmc.quirks = {quirk}
    row = cli.row("bmc status", *["--set=bmc.redfish.timeout=2s"] * (status == "timeout"))
    assert row["status"] == status
    assert words in row["error"]


def test_old_tls(site, cli):
    site.bmc.quirks = {Quirk.OLD_TLS}
    assert "minTlsVersion" in cli.row("bmc status")["error"]
    assert cli.row("bmc status --set bmc.redfish.minTlsVersion=1.0")["state"] == "On"


def test_the_system_path_is_remembered_and_found_again(site, cli, home):
    def requests():
        site.server.requests.clear()
        assert cli.row("bmc status")["state"] == "On"
        return len(site.server.requests)

    assert (requests(), requests()) == (2, 1)
    site.bmc.system = "/redfish/v1/Systems/Self"
    assert (requests(), requests()) == (3, 1)
    (home / ".cache/clusterctl/bmcs").write_bytes(b"damaged")
    assert (requests(), requests()) == (2, 1)
    site.bmc.quirks = {Quirk.TWO_HOSTS}
    assert "systemPath" in cli.row("bmc power off")["error"]
    assert site.machine.powered


@pytest.mark.parametrize("option", ["", "--batch 1"])
def test_a_remembered_system_never_decides_that_nothing_is_to_do(site, cli, shows, option):
    """While the host's system is not listed yet, its GPU baseboard is the only one."""
    site.bmc.quirks, board = {Quirk.GPU_BOARD_FIRST}, "/redfish/v1/Systems/HGX"
    shows[board] = {"PowerState": "On"}
    shows["/redfish/v1/Systems"] = {"Members": [{"@odata.id": board}]}
    assert cli.row("bmc status")["state"] == "On"
    del shows["/redfish/v1/Systems"]
    site.machine.power_off()
    assert outcome(cli.rows(f"bmc power on exe[1-2] {option}")[0]) == ("ok", "On", True, True)


@pytest.mark.parametrize("names", ["SLOW_RESET", "SLOW_RESET DROPS_AFTER_CHANGE"])
def test_a_late_reset_is_verified(site, cli, names):
    site.bmc.quirks, site.bmc.slow_seconds = quirks(names), 0.3
    assert outcome(cli.row("bmc power reset")) == ("ok", "On", True, True)
    assert site.bmc.switches == ["ForceRestart"]


def test_a_machine_that_was_starting_anyway_proves_no_reset(site, cli, shows, intercept):
    site.bmc.quirks = quirks("IDLE_RESET NO_LAST_RESET_TIME")
    shows[site.bmc.system] = {"PowerState": "PoweringOn"}
    intercept(lambda _, method, *rest: method == "POST" and shows.clear())
    assert outcome(cli.row("bmc power reset")) == ("ok", "On", True, False)


def test_a_wait_for_somebody_elses_change_claims_no_request(site, cli, shows):
    shows[site.bmc.system] = {"PowerState": "PoweringOff"}
    row = cli.row("bmc power on", IMPATIENT)
    assert (row["changed"], site.bmc.switches) == (False, [])
    assert row["error"].startswith("nothing was sent")


@pytest.mark.parametrize(
    ("action", "expected"),
    [("reset", ("failed", "Off", False, False)), ("boot", ("ok", "On", True, True))],
)
def test_a_machine_that_goes_off_just_before_its_reset(site, cli, intercept, action, expected):
    site.bmc.quirks = {Quirk.REFUSES_NO_CHANGE}
    intercept(lambda machine, _, path, body: b"ForceRestart" in body and machine.power_off())
    assert outcome(cli.row(f"bmc power {action}")) == expected


def test_a_task_monitor_that_ends_in_an_error(site, cli, intercept):
    site.bmc.quirks = quirks("TASK IDLE_RESET")
    refusal = 400, {"error": {"message": "The host is locked."}}
    intercept(lambda _, method, path, body: "/Tasks/" in path and refusal)
    row = cli.row("bmc power reset")
    assert (row["status"], row["error"].endswith("The host is locked.")) == ("failed", True)


@pytest.mark.parametrize("key", ["@Message.ExtendedInfo", "SKU@Message.ExtendedInfo"])
@pytest.mark.parametrize(
    ("message", "status"),
    [("PropertyNotWritable", "failed"), ("PropertyDeprecated", "ok"), ("Success", "ok")],
)
def test_a_patch_that_is_taken_in_part(site, cli, intercept, key, message, status):
    reply = 200, {"AssetTag": "1", key: [{"MessageId": f"Base.1.10.{message}"}]}
    intercept(lambda _, method, *rest: method == "PATCH" and reply)
    row = cli.row("bmc redfish patch {system} --data", '{"AssetTag": "1", "SKU": "2"}')
    assert row["status"] == status


def test_a_light_that_cannot_blink(site, cli, shows, intercept):
    shows[site.bmc.system], taken = {"IndicatorLED": "Off"}, []

    def steady_only(_, method, path, body):
        if method != "PATCH":
            return None
        return (taken.append(body) or 204, None) if b'"Lit"' in body else (400, None)

    intercept(steady_only)
    assert (cli.row("bmc identify on")["status"], taken) == ("ok", [b'{"IndicatorLED":"Lit"}'])
