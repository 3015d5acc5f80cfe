import os
import pty
import select
import subprocess

import pytest

from clusterctl.cli.completion import answer
from clusterctl.commands import catalog
from tests.harness import document
from tests.lab.programs import require, wait_until


@pytest.fixture(autouse=True)
def site(clusterctl, monkeypatch, tmp_path):
    trap = {"role": "login", "map": ["true"], "list": ["true"]}
    sources = {"roles": {"static": {"compute": "exe[01-02]"}}, "live": {"exec": trap}}
    clusterctl.site(
        [
            {"nodes": "exe[01-02]", "rack": "R02"},
            {"nodes": "gpu1", "attributes": {"model": "a $(touch b)"}},
        ],
        cluster={"groups": {"sources": sources}},
        hosts={"login": {"host": "127.0.0.1"}},
        ssh={"binary": "/bin/false"},
        profiles={"gentle": {"fanout.max": 2}},
    )
    monkeypatch.setenv("CLUSTERCTL_CONFIG", str(clusterctl.directory))


@pytest.mark.parametrize(
    ("line", "offered"),
    [
        ("bmc pow", "power"),
        ("-o json bmc power of", "off"),
        ("exec --ded", "--dedup"),
        ("exec -n ex", "exe01 exe02"),
        ("exec --dedup gp", "gpu1"),
        ("exec -n 'exe01,g", "exe01,gpu1"),
        ("exec -n '@all!@c", "@all!@compute"),
        ("exec --nodes=@ra", "--nodes=@rack:"),
        ("exec -n @rack:", "@rack:R02"),
        ("exec -n @live:", ""),
        ("exec -n @model:", ""),
        ("exec -n gpu1 -- e", ""),
        ("--context ", "test"),
        ("exec --profile ", "gentle"),
        ("exec --set fano", "fanout."),
        ("exec --set fanout.m", "fanout.max="),
        ("exec --set hosts.l", "hosts.login."),
        ("exec --set ssh.connectBy=a", "ssh.connectBy=address"),
        ("login lo", "login"),
        ("node attrs ra", "rack"),
        ("config schema Si", "Site"),
        ("login gp", "gpu1"),
        ("hostkey scan --role ", "login"),
        ("config use-context ", "test"),
        ("config explain fanout.m", "fanout.max"),
        ("exec -o js", "json"),
        ("completion z", "zsh"),
        ("import csv ", ":files"),
        ("exec --config ", ":files"),
        ("exec --config /nowhere -n ", ""),
        ("nonsense ", ""),
    ],
)
def test_answers(line, offered):
    assert answer(f"clusterctl {line}").split() == offered.split()


def test_the_options_typed_so_far_choose_the_site(tmp_path):
    other = tmp_path / "other.yaml"
    other.write_text(document("NodeInventory", "more", spec={"nodes": [{"nodes": "io1"}]}))
    assert answer(f"clusterctl --config={other} exec -n i") == "io1\n"


def test_every_command_completes_its_options():
    for name in catalog.COMMANDS:
        assert "--help" in answer(f"clusterctl {name} --").split()
        answer(f"clusterctl {name} ")


SHELLS = {
    "bash": (["--norc", "-i"], "source <(clusterctl completion bash)"),
    "zsh": (["-f", "-i"], "autoload compinit; compinit -uD; source <(clusterctl completion zsh)"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_in_a_real_shell(shell, tmp_path):
    options, setup = SHELLS[shell]
    (tmp_path / "racks.csv").touch()
    typed = "clusterctl imp\tcsv rack\t --set fano\tm\t3 --prof\t\t"
    nodes = "clusterctl exec -n @ra\t\t --nodes=gp\t -n '@all!@co\t"
    # Ctrl-A goes to the start of the line, which is then saved and not run.
    keys = f"{setup}\n{typed}\x01echo >first \n{nodes}\x01echo >second \n"
    ours, theirs = pty.openpty()
    argv = ["setsid", "--ctty", require(shell), *options]
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(
        argv, stdin=theirs, stdout=theirs, stderr=theirs, cwd=tmp_path, env=environment
    ) as process:

        def finished():
            while select.select([ours], [], [], 0)[0]:
                os.read(ours, 4096)
            return (tmp_path / "second").exists() and (tmp_path / "second").read_text()

        try:
            os.write(ours, keys.encode())
            second = wait_until(finished, "the completed line", 120)
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)
    first = (tmp_path / "first").read_text()
    assert first == "clusterctl import csv racks.csv --set fanout.max=3 --profile gentle\n"
    assert second == "clusterctl exec -n @rack:R02 --nodes=gpu1 -n @all!@compute\n"


def test_fish():
    script = "clusterctl completion fish | source; complete -C 'clusterctl exec -n @rack:'"
    printed = subprocess.check_output([require("fish"), "--no-config", "-c", script], text=True)
    assert printed.split() == ["@rack:R02"]
