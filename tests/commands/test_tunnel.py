import os
import signal
import subprocess

import pytest

from tests.harness import document
from tests.lab.programs import wait_until
from tests.lab.sshd import make_key
from tests.lab.tunnel import ALSO_BEHIND, BEHIND, GATEWAY, answers, tunnel_lab


def write_site(clusterctl, ssh, host=GATEWAY, **tunnel):
    defaults = {"remote": "mgmt", "subnets": ["ipmi"], "excludes": ["{workstation.addresses.vm}"]}
    clusterctl.site(
        ssh=ssh,
        networks={"ipmi": "10.98.2.0/24"},
        hosts={"mgmt": {"host": host}},
        tunnels={"ipmi": defaults | tunnel},
    )
    desk = document("Workstation", spec={"addresses": {"vm": ALSO_BEHIND}})
    clusterctl.write("desk.yaml", desk)


@pytest.fixture
def gateway(clusterctl, tmp_path):
    with tunnel_lab(tmp_path / "gateway") as sshd:
        write_site(clusterctl, sshd.settings())
        yield sshd
        clusterctl("tunnel", "stop", "--all")


def only(result):
    [row] = result.json()
    return row


def has_rules():
    return "sshuttle" in subprocess.check_output(["iptables", "-t", "nat", "-S"], text=True)


def test_a_tunnel_carries_traffic_from_start_to_stop(clusterctl, gateway):
    assert clusterctl("tunnel", "start", "--dry-run").code == 0
    assert not answers(BEHIND, gateway.port)
    started = only(clusterctl("tunnel", "start", "ipmi", "-o", "json"))
    assert (started["state"], started["changed"]) == ("running", True), started
    assert (answers(BEHIND, gateway.port), answers(ALSO_BEHIND, gateway.port)) == (True, False)
    again = only(clusterctl("tunnel", "start", "-o", "json"))
    assert (again["changed"], again["pid"]) == (False, started["pid"])
    assert clusterctl("tunnel", "status", "ipmi").code == 0
    assert only(clusterctl("tunnel", "list", "-o", "json"))["subnets"] == ["10.98.2.0/24"]

    clusterctl.site(ssh=gateway.settings())
    assert has_rules()
    assert only(clusterctl("tunnel", "stop", "ipmi", "-o", "json"))["changed"]
    assert (has_rules(), answers(BEHIND, gateway.port)) == (False, False)


def test_a_tunnel_that_died_says_so_and_starts_again(clusterctl, gateway):
    write_site(clusterctl, gateway.settings(), subnets=["10.98.0.0/16"])
    assert clusterctl.at_terminal("tunnel", "start", answer="").code == 0
    pid = only(clusterctl("tunnel", "status", "-o", "json"))["pid"]
    os.kill(pid, signal.SIGHUP)
    assert answers(BEHIND, gateway.port)
    os.kill(pid, signal.SIGKILL)
    wait_until(lambda: not has_rules(), "the firewall helper to clean up")
    status = clusterctl("tunnel", "status", "-o", "json")
    assert (status.code, only(status)["state"]) == (1, "died")
    assert clusterctl("tunnel", "start").code == 0
    assert answers(BEHIND, gateway.port)


def test_a_far_end_with_another_key_is_unreachable(clusterctl, gateway, tmp_path):
    gateway.known_hosts.write_text(f"* {make_key(tmp_path / 'other')}\n")
    result = clusterctl("tunnel", "start", "-o", "json")
    assert (result.code, only(result)["state"], has_rules()) == (3, "stopped", False)
    assert "Host key verification failed" in only(result)["error"]


@pytest.mark.parametrize(
    ("tunnel", "complaint"),
    [
        ({"subnets": ["ipmy"]}, 'did you mean "ipmi"'),
        ({"excludes": ["{workstation.host}"]}, "sets no {workstation.host}"),
        ({"excludes": ["--dns"]}, "neither a network nor a host"),
        ({"options": ["--ssh=ssh"]}, "for clusterctl to decide"),
        ({"options": ["-vD"]}, "for clusterctl to decide"),
        ({"remote": "-v"}, "-v"),
    ],
)
def test_a_wrong_tunnel_is_refused(clusterctl, sshd, tunnel, complaint):
    write_site(clusterctl, sshd.settings(), "127.70.0.1", **tunnel)
    result = clusterctl("tunnel", "start", "--dry-run")
    assert result.code == 2
    assert complaint in result.err


def test_a_tunnel_that_this_workstation_cannot_start_is_still_listed(cli, sshd):
    write_site(cli, sshd.settings(), "127.70.0.1", excludes=["{workstation.host}"])
    assert only(cli("tunnel", "list", "-o", "json"))["state"] == "stopped"


def test_another_workstation_with_the_same_home_stops_nothing(
    clusterctl, cli, gateway, monkeypatch
):
    assert clusterctl("tunnel", "start").code == 0
    monkeypatch.setattr("clusterctl.storage.this_machine", lambda: "another-desk")
    assert not only(cli("tunnel", "stop", "-o", "json"))["changed"]
    assert answers(BEHIND, gateway.port)
