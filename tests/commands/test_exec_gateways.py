import hashlib
import os
import signal

import pytest

from tests.harness import finish
from tests.lab.gateways import gateway_programs
from tests.lab.programs import wait_until

NODES = [
    {"nodes": "n[1-6]", "address": "127.70.0.[1-6]"},
    {"nodes": "dead", "address": "127.70.9.9"},
]
ROLES = {"a": {"host": "127.70.0.7"}, "b": {"host": "127.70.0.8"}, "down": {"host": "127.70.9.8"}}
WHO = "n=$(echo $SSH_CONNECTION | cut -d' ' -f3); n=n${n##*.}"


@pytest.fixture
def gateways(tmp_path):
    return tmp_path / "gateways"


@pytest.fixture
def site(clusterctl, sshd, gateways):
    python = gateway_programs(gateways, sshd)

    def site(*roles, python=python):
        clusterctl.site(
            NODES,
            ssh=sshd.settings(),
            hosts=ROLES,
            safety={"protectedHosts": ["n6"]},
            fanout={"gateways": [{"roles": list(roles), "nodes": "@all!n5", "python": python}]},
        )
        return clusterctl

    return site


def script(nodes, text, *options):
    return ("exec", "-n", nodes, "-o", "json", *options, "--", "sh", "-c", f"{WHO}; {text}")


def logins(gateways):
    """Which gateway logged in to which node."""
    lines = (gateways / "logins").read_text().splitlines()
    return {f"n{line.split(' 127.70.')[1][2]}": line.split()[0] for line in lines}


def test_statuses_and_output_are_those_of_a_direct_run(site, gateways):
    text = (
        'cat; printf "$n\\r\\n\\rend"; printf oops%%h%%n >&2;'
        " case $n in n2) exit 76;; n3) exit 255;; esac"
    )
    result = site("a", "b")(*script("n[1-5],dead", text))
    assert result.code == 3
    assert [(row["node"], row["status"], row["exitCode"]) for row in result.json()] == [
        ("dead", "unreachable", None),
        ("n1", "ok", 0),
        ("n2", "failed", 76),
        ("n3", "failed", 255),
        ("n4", "ok", 0),
        ("n5", "ok", 0),
    ]
    assert (result.by_node("stdout")["n1"], result.by_node("stderr")["n1"]) == (
        "n1\r\n\rend",
        "oops%h%n",
    )
    assert "Connection refused" in result.by_node("error")["dead"]
    assert set(logins(gateways).values()) == {"127.70.0.7", "127.70.0.8"}
    assert "n5" not in logins(gateways)


def test_input_reaches_each_node_in_every_batch(site, gateways):
    content = os.urandom(300_000)
    result = site("a")(*script("n[1-4]", "sha256sum", "--stdin", "--batch", "3"), input=content)
    digest = f"{hashlib.sha256(content).hexdigest()}  -\n"
    assert result.by_node("stdout") == dict.fromkeys(logins(gateways), digest)


def test_outdir_does_not_go_through_a_gateway(site, gateways, tmp_path):
    assert site("a")(*script("n1", r"printf 'a\rb\r\n'", "--outdir", tmp_path / "out")).code == 0
    assert (tmp_path / "out/n1.stdout").read_bytes() == b"a\rb\r\n"
    assert not list(gateways.glob("*.pid"))


def test_the_gate_comes_before_any_gateway(site, gateways):
    assert site("a")(*script("n[1,6]", "true")).code == 2
    assert "Through: a for 2 of them" in site("a")(*script("n[1-2,5]", "true", "--dry-run")).err
    assert not list(gateways.glob("*.pid"))


def test_a_gateway_checks_host_keys_whatever_its_configuration_says(site, gateways, tmp_path):
    (gateways / "known_hosts").write_text("")
    result = site("a")(*script("n1", f"touch {tmp_path}/ran"))
    assert (result.by_node(), (tmp_path / "ran").exists()) == ({"n1": "unreachable"}, False)
    assert "Host key verification failed" in result.by_node("error")["n1"]


def test_a_gateway_that_is_down_is_passed_over(site):
    result = site("down", "a")(*script("n[1-3]", "true"))
    assert result.code == 0
    assert "The gateway down cannot be used" in result.err
    result = site("a", python="/no/python")(*script("n1", "true"))
    assert (result.code, result.by_node()) == (3, {"n1": "unreachable"})
    assert "/no/python" in result.by_node("error")["n1"]


def test_a_gateway_dies_mid_run_and_nothing_runs_twice(site, gateways, tmp_path):
    ran = tmp_path / "ran"
    ran.touch()
    text = f"echo $n >>{ran}; while [ -e {ran} ] && [ ! -e {tmp_path}/go ]; do sleep 0.1; done"
    process = site("a", "b").start(*script("n[1-4]", text, "--fanout", "2"))
    try:
        wait_until(lambda: len(ran.read_text().split()) == 2, "two commands to start")
        [lost] = [node for node, gateway in logins(gateways).items() if gateway == "127.70.0.7"]
        os.kill(int((gateways / "127.70.0.7.pid").read_text()), signal.SIGKILL)
        wait_until(lambda: len(ran.read_text().split()) == 3, "the other gateway to take over")
    finally:
        (tmp_path / "go").touch()
    result = finish(process)
    assert result.by_node() == dict.fromkeys(("n1", "n2", "n3", "n4"), "ok") | {lost: "unknown"}
    assert (result.code, result.by_node("exitCode")[lost]) == (1, None)
    assert "the gateway a was lost" in result.by_node("error")[lost]
    assert sorted(ran.read_text().split()) == ["n1", "n2", "n3", "n4"]


def test_a_cut_between_gateway_and_node_is_unknown(site):
    its_own_sshd = (
        "p=$$; until [ $(cat /proc/$p/comm | cut -c1-4) = sshd ];"
        " do p=$(cut -d' ' -f4 /proc/$p/stat); done"
    )
    result = site("a")(*script("n1", f"{its_own_sshd}; kill -9 $p"))
    assert result.by_node() == {"n1": "unknown"}


def test_a_timeout_keeps_the_partial_output(site):
    result = site("a")(*script("n[1-2]", "echo so far; [ $n = n1 ] || sleep 60", "--timeout", "5s"))
    assert (result.code, result.by_node()) == (1, {"n1": "ok", "n2": "timeout"})
    assert result.by_node("stdout")["n2"] == "so far\n"


def test_ctrl_c_tells_unknown_from_skipped_and_ends_the_gateway(site, gateways, tmp_path):
    text = f"touch {tmp_path}/ran; while echo; do sleep 0.2; done"
    process = site("a").start(*script("n[1-2]", text, "--fanout", "1"))
    wait_until((tmp_path / "ran").exists, "the command to start")
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert (result.code, result.by_node()) == (130, {"n1": "unknown", "n2": "skipped"})
    pid = int((gateways / "127.70.0.7.pid").read_text())
    wait_until(lambda: not os.path.exists(f"/proc/{pid}/cwd"), "the gateway to end")


def test_a_gateway_process_is_replaced_and_ends_with_its_last_command(
    site, cli, gateways, tmp_path, monkeypatch
):
    monkeypatch.setattr("clusterctl.ssh.gateways._COMMANDS_PER_PROCESS", 1)
    site("a")
    pids = gateways / "127.70.0.7.pid"
    # The first command outlasts all others, and the last one waits for a process to end.
    text = (
        f"alive() {{ for p in $(cat {pids}); do [ -e /proc/$p/cwd ] && echo; done | wc -l; }};"
        f" mkdir {tmp_path}/first 2>/dev/null &&"
        f" until [ -e {tmp_path}/go ]; do sleep 0.1; done;"
        f" [ $n != n4 ] || {{ until [ $(alive) -le 3 ]; do sleep 0.1; done;"
        f" touch {tmp_path}/go; }};"
        " echo $n"
    )
    result = cli(*script("n[1-4]", text, "--fanout", "2", "--timeout", "90s"))
    assert result.by_node("stdout") == {f"n{n}": f"n{n}\n" for n in range(1, 5)}
    assert (result.code, len(pids.read_text().split())) == (0, 4)
