import os
import pty
import re
import select
import signal
import subprocess
import time

import pytest

from tests.harness import PROGRAM
from tests.lab.programs import wait_until

pytestmark = pytest.mark.simulated_slurm


def columns(text):
    return [re.split(r"\s{2,}", line) for line in text.splitlines()]


def test_equal_nodes_fold_and_problems_come_first(demo, cluster):
    cluster.machines[0].power_off()
    cluster.machines[1].booted = time.time() - 2 * 3600
    result = demo("status")
    lost = ["down", "-", "down+not_responding", "Not responding"]
    assert columns(result.out) == [
        ["COUNT", "HEALTH", "POWER", "SSH", "UPTIME", "SLURM", "REASON", "NODES"],
        ["1", "unreachable", "On", *lost, "exe0011"],
        ["1", "off", "Off", *lost, "exe0001"],
        ["1", "drained", "On", "up", "41d", "idle+drain", "DIMM B2 has ECC errors", "exe0013"],
        ["1", "ok", "On", "up", "2h", "idle", "-", "exe0002"],
        ["3", "ok", "On", "up", "41d", "allocated", "-", "exe[0014-0016]"],
        ["9", "ok", "On", "up", "41d", "idle", "-", "exe[0003-0010,0012]"],
    ]
    assert result.code == 3
    assert "No ssh answer from exe[0001,0011]" in result.err


def test_a_source_that_is_down_blanks_its_column_and_says_so(demo, cluster):
    cluster.slurm.machine.power_off()
    unset = ("--set", "credentials.bmc.password.fromEnv=UNSET")
    result = demo("status", "-n", "exe13", "-o", "json", *unset)
    (row,) = result.json()
    assert (row["ssh"], row["power"], row["slurm"], result.code) == ("up", None, None, 3)
    assert "The slurm column is blank" in result.err
    assert re.search("The power column is blank: .*UNSET", result.err)


def test_a_wrong_bmc_setting_blanks_only_the_power_column(demo):
    result = demo("status", "-n", "exe1", "-o", "json", "--set", "bmc.redfish.caFile=/nonesuch")
    assert (result.code, result.by_node("ssh")) == (2, {"exe0001": "up"})
    assert re.search("The power column is blank: .*nonesuch", result.err)


def test_a_site_with_only_ssh_is_no_failure(sshd, clusterctl):
    clusterctl.site(ssh=sshd.settings())
    result = clusterctl("status", "-n", "127.70.0.1", "-o", "json")
    assert (result.code, result.err, result.json()[0]["uptime"] > 0) == (0, "1 ok\n", True)


def test_watch_redraws_the_racks_in_colour_until_ctrl_c(demo, cluster):
    ours, theirs = pty.openpty()
    argv = [*PROGRAM, "status", "-n", "exe[1-2]", "--draw", "--watch", "--interval", "1s"]
    environment = demo.environment | {"TERM": "xterm", "NO_COLOR": ""}
    process = subprocess.Popen(argv, env=environment, stdout=theirs, stderr=subprocess.PIPE)
    screen = bytearray()

    def shows(pattern):
        if select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 2**16))
        return re.search(pattern, screen.rpartition(b"\x1b[2J")[2])

    try:
        wait_until(lambda: shows(rb"\x1b\[32mexe0002 ok"), "the first drawing")
        cluster.machines[1].power_off()
        wait_until(lambda: shows(rb"\x1b\[34mexe0002 off"), "the change")
    finally:
        process.send_signal(signal.SIGINT)
        process.communicate()
        os.close(ours)
        os.close(theirs)
    assert process.returncode == 130


def test_watch_sends_a_rejected_password_once_and_ends_with_its_reader(demo, cluster):
    argv = ("status", "-n", "exe1", "--watch", "--interval", "1s", "-o", "jq=.[0].uptime")
    process = demo.start(*argv, env={"DEMO_BMC_PASSWORD": "wrong"})
    assert process.stdout.readline()
    requests = len(cluster.bmcs.requests)
    assert process.stdout.readline()
    assert len(cluster.bmcs.requests) == requests > 0
    process.stdout.close()
    with process:
        assert b"rejected the credential" in process.stderr.read()
