"""`bmc redfish`, `identify`, `ping`, `web` and `pdu`."""

import socket
import threading
from contextlib import suppress

import paramiko
import pytest

from clusterctl.demo import keys
from clusterctl.demo.bmc.firmware import Quirk
from tests.harness import document
from tests.lab.programs import require, wait_until


def test_get_and_patch(site, cli, tmp_path, home):
    (tmp_path / "body.json").write_text('\ufeff{"AssetTag": "kept-private"}\r\n')
    site.bmc.quirks = {Quirk.WEAK_ETAG}
    patch = f"bmc redfish patch {{system}} exe1 --data @{tmp_path}/body.json"
    assert (cli(patch).code, cli(patch, "--dry-run").code, site.server.requests) == (2, 0, [])
    assert cli(patch, "-y").code == 0
    assert cli.row("bmc redfish get Systems/1")["body"]["AssetTag"] == "kept-private"
    assert not any(b"kept-private" in p.read_bytes() for p in home.rglob("*") if p.is_file())
    assert "HTTP 404" in cli.row("bmc redfish get /nothing")["error"]


@pytest.mark.parametrize(
    "line",
    ["get https://127.81.0.2/x", "get //127.81.0.2/x", "post x --data [1]", "post x --data {"],
)
def test_bad_paths_and_data(site, cli, line):
    assert (cli(f"bmc redfish {line} -n exe1 -y").code, site.server.requests) == (2, [])


@pytest.mark.parametrize(
    "request_",
    [
        ["post", "Systems/1/Actions/ComputerSystem.Reset"],
        ["post", "Systems/1/Actions/ComputerSystem.%52eset"],
        ["post", "Systems/1/Actions/Oem/Other", "--data", '{"ResetType": "ForceOff"}'],
    ],
)
@pytest.mark.simulated_slurm
def test_a_reset_path_goes_through_the_slurm_check(demo, cluster, request_):
    result = demo("bmc", "redfish", *request_, "-n", "@all", "-y")
    assert (result.code, cluster.bmcs.requests) == (2, [])
    assert "could end running jobs" in result.err


def test_a_refused_password_is_not_quoted(site, cli, monkeypatch):
    complaint = {"error": {"message": f"n3w-secret is too like {site.password}"}}
    monkeypatch.setattr(site.server, "answer", lambda *_: (400, complaint))
    row = cli.row("bmc redfish post Accounts --data", '{"Oem": [{"Password": "n3w-secret"}]}')
    assert row["error"].endswith(": *** is too like ***")


@pytest.mark.parametrize("option", ["", "--ipmi"])
def test_identify(site, cli, option):
    require("ipmitool")
    for light in ("on", "off"):
        assert cli.row(f"bmc identify {light} {option}")["status"] == "ok"
        assert site.bmc.lit == (light == "on")


def test_ping_needs_no_credential(site, cli):
    site.give(None)
    site.nodes[1]["bmcAddress"] = "127.81.9.9"
    site.write(bmc={"order": ["redfish", "ipmi"]})
    shown = [(r["status"], r["redfish"], r["ipmi"]) for r in cli.rows("bmc ping exe[1-2]")]
    assert shown == [("ok", True, True), ("unreachable", False, False)]


def test_web(site, clusterctl, tmp_path):
    browser, opened = tmp_path / "browser", tmp_path / "opened"
    browser.write_text(f'#!/bin/sh\necho "$1" >{opened}\n')
    browser.chmod(0o755)
    clusterctl.write("workstation.yaml", document("Workstation", spec={"browser": str(browser)}))
    assert clusterctl("bmc", "web", "exe[1-2]").code == 2
    url = f"https://127.81.0.1:{site.https.port}/\n"
    assert clusterctl("bmc", "web", "exe1").out == url
    wait_until(lambda: opened.exists() and opened.read_text() == url, "the browser")


def test_pdu_list(site, cli):
    for entry in site.nodes[:8]:
        entry["attributes"] = {"row": "3"}
    site.write(bmc={"pdu": {"nameFormat": "pdu%02d-%s", "domain": "mgmt.invalid"}})
    assert cli.rows("pdu list") == [
        {"row": None, "rack": "R02", "host": None, "nodes": "exe[0009-0012]"},
        {"row": "3", "rack": "R01", "host": "pdu03-r01.mgmt.invalid", "nodes": "exe[0001-0008]"},
    ]
    assert cli("pdu shell 3 a;b --dry-run").code == 2


class PowerStrip(paramiko.ServerInterface):
    def __init__(self):
        self.logins = []
        self.asked = threading.Event()

    def get_allowed_auths(self, username):
        return "password"

    def check_auth_password(self, username, password):
        self.logins.append((username, password))
        return paramiko.AUTH_SUCCESSFUL

    def check_channel_request(self, kind, chanid):
        return paramiko.OPEN_SUCCEEDED

    def check_channel_exec_request(self, channel, command):
        self.command = command
        self.asked.set()
        return True

    def serve(self, listening, key):
        with suppress(OSError, EOFError), paramiko.Transport(listening.accept()[0]) as transport:
            transport.add_server_key(key)
            transport.start_server(server=self)
            channel = transport.accept(60)
            self.asked.wait(60)
            channel.sendall(b"ran " + self.command)
            channel.send_exit_status(0)
            channel.close()
            transport.join(60)


def test_pdu_shell_logs_in_with_the_credential(site, clusterctl, tmp_path):
    require("ssh")
    strip, key = PowerStrip(), keys.ssh_key(tmp_path / "host_key")
    with socket.create_server(("127.73.1.2", 0)) as listening:
        threading.Thread(target=strip.serve, args=(listening, key), daemon=True).start()
        port = listening.getsockname()[1]
        (tmp_path / "known").write_text(f"[127.73.1.2]:{port} ssh-ed25519 {key.get_base64()}\n")
        (tmp_path / "ssh_config").write_text(f"Port {port}\n")
        site.write(
            bmc={"pdu": {"nameFormat": "127.73.%s.%s", "credential": "bmc"}},
            ssh={"include": [f"{tmp_path}/ssh_config"], "knownHostsFile": f"{tmp_path}/known"},
        )
        result = clusterctl("pdu", "shell", "1", "2", "--", "olStatus", "all")
    assert (result.code, result.out) == (0, "ran olStatus all"), result.err
    assert strip.logins == [("admin", site.password)]
