import os
import pty
import select
import socket
import string
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from clusterctl.bmc.driver import Turn
from clusterctl.bmc.ipmi import listings
from clusterctl.bmc.shell import Shell, launch_here
from clusterctl.demo.bmc.firmware import Quirk
from clusterctl.errors import Failed
from tests.harness import PROGRAM
from tests.lab import ipmi
from tests.lab.programs import require, require_root, wait_until
from tests.lab.sshd import running_sshd


@pytest.mark.parametrize(
    ("quirk", "first", "later"), [("ONLY_SUITE_17", [17], [17]), ("ONLY_SUITE_3", [17, 3], [3])]
)
def test_the_cipher_suite_is_found_and_remembered(site, cli, backend, quirk, first, later):
    site.bmc.quirks = {Quirk[quirk]}
    for expected in (first, later):
        site.ipmi.offers.clear()
        assert cli.row("bmc status")["state"] == "On"
        # A busy machine makes the tools repeat a packet.
        assert list(dict.fromkeys(suite for _, suite in site.ipmi.offers)) == expected


def test_suite_0_is_refused(site, cli):
    assert cli("bmc status exe1 --ipmi --set bmc.ipmi.cipherSuite=0").code == 2


def test_a_request_whose_answer_is_lost_is_not_repeated(site, cli, backend):
    site.bmc.quirks = {Quirk.DROPS_AFTER_CHANGE}
    assert cli.row("bmc power reset --set bmc.ipmi.timeout=4s")["status"] == "unknown"
    assert site.bmc.switches == ["ForceRestart"]


def test_a_change_is_tried_again_if_its_session_never_opened(site, cli, backend, monkeypatch):
    greet, sending, changing, lost = site.ipmi._greet, Turn.sending, [], []

    def lose_the_first_login_of_the_change(bmc, request):
        if changing and not lost:
            lost.append(request)
            raise ValueError
        return greet(bmc, request)

    monkeypatch.setattr(Turn, "sending", lambda turn: changing.append(sending(turn)))
    monkeypatch.setattr(site.ipmi, "_greet", lose_the_first_login_of_the_change)
    row = cli.row("bmc power reset --set bmc.ipmi.timeout=6s")
    assert lost
    # Only ipmitool tells a session that never opened from an answer that was lost.
    expected = ("ok", ["ForceRestart"]) if backend == "ipmitool" else ("unknown", [])
    assert (row["status"], site.bmc.switches) == expected, row


@pytest.mark.parametrize(("attributes", "mode"), [({}, "UEFI"), ({"bootMode": "legacy"}, "Legacy")])
def test_boot_flags_ask_for_the_nodes_mode_and_expire(site, cli, attributes, mode):
    require("ipmitool")
    site.nodes[0]["attributes"] = attributes
    site.write()
    assert "expires" in cli("bmc boot set pxe exe1 --ipmi -y").err
    assert (site.machine.boot_target, site.machine.boot_mode) == ("Pxe", mode)
    site.bmc.flag_seconds = 0
    assert not cli.row("bmc boot set pxe --ipmi")["verified"]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text(string.punctuation + " aé", min_size=1, max_size=10))
@example(" #\"\\$(x)' ")
@example("x" * 20)
@example("a\\")
def test_any_password_reaches_the_bmc(site, cli, backend, password):
    site.ipmi.password = password
    site.give(password)
    assert cli.row("bmc status")["status"] == "ok"


@pytest.mark.parametrize("password", ["x" * 21, "a\tb"])
def test_a_password_that_ipmi_cannot_carry_is_not_tried(site, cli, password):
    site.give(password)
    assert "IPMI cannot use the credential" in cli.row("bmc status --ipmi")["error"]
    assert site.ipmi.offers == []


@pytest.fixture
def gateway(tmp_path):
    with running_sshd(tmp_path / "sshd", ["127.70.0.1"]) as sshd:
        yield sshd


def through(gateway):
    ssh = gateway.settings() | {"keepConnections": "0s"}
    return {"hosts": {"mgmt": {"host": "127.70.0.1"}}, "ssh": ssh}


def logins(gateway):
    return (gateway.directory / "log").read_text().count("Accepted publickey")


def test_via_takes_one_connection_and_shows_no_password(site, clusterctl, gateway, backend):
    # Records what a process list would show of the tool and of all that started it.
    seen, spy = gateway.directory / "seen", gateway.directory / "spy"
    spy.write_text(
        f"#!/bin/sh\nps eww -o args -p $$,$PPID,$(ps -o sid= -p $$ | tr -d ' ') >>{seen}\n"
        f'exec {require(backend)} "$@"\n'
    )
    spy.chmod(0o755)
    site.write(
        ipmi={"via": "mgmt", "backend": backend, f"{backend}Path": str(spy)}, **through(gateway)
    )
    result = clusterctl("bmc", "power", "off", "@all", "--ipmi", "-y")
    assert result.code == 0, result.out + result.err
    assert [bmc.switches for bmc in site.bmcs] == [["ForceOff"]] * 12
    assert logins(gateway) == 1
    assert "SSH_CONNECTION" in seen.read_text()
    assert site.password not in seen.read_text()


def test_redfish_via_takes_one_connection(site, clusterctl, gateway):
    site.nodes[0]["bmcAddress"] = "127.81.9.9"
    site.write(redfish={"via": "mgmt"}, **through(gateway))
    result = clusterctl("bmc", "power", "off", "@all", "-y", "-o", "json")
    assert list(result.by_node().values()) == ["unreachable"] + ["ok"] * 11
    assert logins(gateway) == 1


def test_ping_via(site, clusterctl, gateway, tmp_path):
    require("ipmiping")
    require_root()
    site.nodes[1]["bmcAddress"] = "127.72.0.200"
    with ipmi.running_ipmi_sim(tmp_path / "ipmi_sim", port=623) as bmc:
        site.nodes[0]["bmcAddress"] = bmc.addresses[0]
        site.write(ipmi={"via": "mgmt", "port": 623}, bmc={"order": ["ipmi"]}, **through(gateway))
        result = clusterctl("bmc", "ping", "exe[1-2]", "-o", "json")
    assert result.by_node("ipmi") == {"exe0001": True, "exe0002": False}, result.out


def test_a_via_host_that_is_down(site, clusterctl, gateway):
    site.write(
        ipmi={"via": "mgmt"}, **through(gateway) | {"hosts": {"mgmt": {"host": "127.70.0.9"}}}
    )
    result = clusterctl("bmc", "power", "off", "exe1", "--ipmi", "-y", "-o", "json")
    assert (result.code, result.json()[0]["changed"]) == (3, False)
    assert "cannot run programs on mgmt" in result.out


def test_closing_the_shell_ends_its_programs_and_removes_its_pipes():
    with closing(Shell(launch_here, "here")) as shell:
        pipe, said = Path(shell.offer("secret")), []
        shell.start(["sh", "-c", "echo $$; exec sleep 600"], "", said.append)
        process = Path("/proc", wait_until(lambda: said and said[0], "the program"))
        assert pipe.is_fifo()

    def ended():
        with suppress(OSError):
            return not (process / "cmdline").read_bytes()
        return True

    wait_until(lambda: ended() and not pipe.parent.exists(), "the clean-up")


def test_a_pipe_is_removed_however_soon_the_shell_closes():
    places = []
    for _ in range(40):
        with closing(Shell(launch_here, "here")) as shell:
            places.append(Path(shell.offer("secret")).parent)
    wait_until(lambda: not any(place.exists() for place in places), "the clean-up")


@pytest.fixture
def simulator(site, tmp_path):
    with ipmi.running_ipmi_sim(tmp_path / "ipmi_sim", console=True) as bmc:
        site.nodes[0]["bmcAddress"] = bmc.addresses[0]
        site.write(ipmi={"port": bmc.port}, bmc={"order": ["ipmi"]})
        site.give(ipmi.PASSWORD)
        yield bmc


def test_health_on_ipmi_sim(simulator, cli):
    row, supply = cli.rows("bmc sensors exe1 --problems")
    shown = [supply[key] for key in ("sensor", "health", "state")]
    assert shown == ["Status 10.3", "critical", "Presence detected, Failure detected"]
    shown = [row[key] for key in ("sensor", "reading", "unit", "health", "upper")]
    assert shown == ["Inlet Temp", 45, "Cel", "warning", 40]
    assert any("Correctable ECC" in row["message"] for row in cli.rows("bmc events exe1"))
    assert cli.row("bmc firmware")["version"] == "9.08"


@pytest.mark.parametrize("tool", ["ipmipower", "ipmitool"])
def test_ipmi_1_5(simulator, cli, tool):
    options = f"--set bmc.ipmi.driver=LAN --set bmc.ipmi.backend={tool}"
    row = cli.row(f"bmc power on {options}")
    assert row["verified"], row


@pytest.mark.parametrize("host", ["::1", "localhost"])
def test_ipmipower_answers_are_matched_to_any_kind_of_host(site, cli, host):
    require("ipmipower")
    with socket.socket(socket.AF_INET6, socket.SOCK_DGRAM) as silent:
        try:
            silent.bind(("::1" if ":" in host else "::ffff:127.0.0.1", 0))
        except OSError:
            pytest.skip("this machine has no IPv6")
        site.nodes[0]["bmcAddress"] = host
        site.write(ipmi={"port": silent.getsockname()[1], "timeout": "2s"})
        error = cli.row("bmc status --ipmi")["error"]
    assert error in ("connection timeout", "ipmipower did not finish in 2s")


@pytest.mark.parametrize("via", ["", "mgmt"])
def test_the_serial_console(simulator, site, clusterctl, gateway, via):
    site.write(ipmi={"port": simulator.port} | ({"via": via} if via else {}), **through(gateway))
    ours, theirs = pty.openpty()
    terminal = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    argv = [*PROGRAM, "bmc", "console", "exe1"]
    command, shown = subprocess.Popen(argv, env=clusterctl.environment, **terminal), bytearray()

    def appears(text, typing=b""):
        os.write(ours, typing)
        if select.select([ours], [], [], 0.2)[0]:
            shown.extend(os.read(ours, 4096))
        return text in shown or command.poll() is not None

    try:
        wait_until(lambda: appears(b"SOL Session operational"), "the console")
        wait_until(lambda: appears(b"HELLO", b"hello\r"), "its answer")
        os.write(ours, b"\r&.")
        assert (command.wait(60), b"HELLO" in shown) == (0, True), shown
    finally:
        command.kill()
        command.wait()
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize("stamp", ["03/01/2026 | 08:00:05", "03/01/26 | 08:00:05 UTC"])
def test_event_times_of_both_ipmitool_versions(stamp):
    (event,) = listings.events([f"  1a | {stamp} | Memory #0x02 | Correctable ECC | Asserted"])
    assert event.time.isoformat() == "2026-03-01T08:00:05+00:00"


FIELDS = st.sampled_from(["ok", "cr", "na", "nan", "1.5", "", "13/45/26", "99:00:00", "a:b"])


@given(st.lists(st.lists(FIELDS, max_size=12).map(" | ".join), max_size=4))
def test_no_listing_breaks_its_parser(lines):
    assert len([*listings.sensors(lines)]) <= len([*listings.events(lines)]) <= len(lines)
    assert len([*listings.states(lines)]) <= len(lines)
    assert list(listings.firmware(lines).values) == ["BMC"]


@pytest.mark.parametrize(
    ("said", "healths"),
    [
        ("", []),
        ("45 degrees C", []),
        ("0x00", []),
        ("Fully Redundant", ["ok"]),
        ("Predictive Failure Deasserted", ["ok"]),
        ("Limit Not Exceeded", ["ok"]),
        ("Presence Detected, Correctable ECC", ["ok"]),
        ("Power off/down", ["ok"]),
        ("Redundancy Lost", ["warning"]),
        ("Drive Present, Predictive Failure", ["warning"]),
        ("Transition to Non-critical from OK", ["warning"]),
        ("Non-Redundant: Insufficient Resources", ["critical"]),
        ("0 Watts, Presence detected, Power Supply AC lost", ["critical"]),
        ("AC lost or out-of-range", ["critical"]),
        ("Uncorrectable ECC", ["critical"]),
        ("IERR, Presence detected", ["critical"]),
    ],
)
def test_discrete_states(said, healths):
    assert [s.health for s in listings.states([f"PS1 | 02h | ok  | 10.2 | {said}"])] == healths


def test_too_much_output_is_an_error(monkeypatch):
    monkeypatch.setattr("clusterctl.bmc.shell._MOST_LINES", 3)
    with closing(Shell(launch_here, "here")) as shell:
        shell.connect()
        assert shell.run(["seq", "3"], "", 60) == (0, ["1", "2", "3"])
        with pytest.raises(Failed, match="more than 3 lines"):
            shell.run(["seq", "4"], "", 60)


@pytest.mark.parametrize(
    ("command", "printed", "words"),
    [("events", "Get SEL Entry 1f command failed", "incomplete"), ("sensors", "", "no sensors")],
)
def test_a_list_that_breaks_off_is_no_clean_bill(site, cli, tmp_path, command, printed, words):
    tool = tmp_path / "ipmitool"
    tool.write_text(f'#!/bin/sh\ncase "$*" in *" raw "*) echo " 01";; *) echo {printed};; esac\n')
    tool.chmod(0o755)
    site.write(ipmi={"ipmitoolPath": str(tool)})
    assert words in cli.row(f"bmc {command} --ipmi")["error"]
