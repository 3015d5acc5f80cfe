import os
import resource
import signal
import subprocess

import pytest

from tests.harness import PROGRAM, finish
from tests.lab.programs import wait_until
from tests.lab.sshd import make_key, running_sshd
from tests.lab.sudo import PASSWORD, sudo_program

NODES = [
    {"nodes": "n[1-4]", "address": "127.70.0.[1-4]", "rack": "R02"},
    {"nodes": "n[5-8]", "address": "127.70.0.[5-8]"},
    {"nodes": "dead", "address": "127.70.9.9"},
]
WHO = "set -- $SSH_CONNECTION; n=${3##*.}"


@pytest.fixture
def site(clusterctl, sshd):
    clusterctl.site(NODES, ssh=sshd.settings())
    return clusterctl


def test_arguments_arrive_exactly_as_typed(site):
    words = ["a b", "$HOME", "*", "it's", "", "-y", "x;y", "line\nbreak"]
    result = site("exec", "-n", "n1", "-o", "json", "--", "printf", "<%s>", *words)
    assert result.by_node("stdout") == {"n1": "".join(f"<{word}>" for word in words)}


def test_dedup_shows_equal_answers_once(site):
    result = site("exec", "-n", "@rack:R02", "--dedup", "--", "echo", "same")
    assert (result.code, result.out.count("same")) == (0, 1)
    assert "n[1-4]" in result.out


def test_exit_255_is_a_failure_and_not_unreachable(site):
    result = site("exec", "-n", "n1", "-o", "json", "--", "sh", "-c", "exit 255")
    assert (result.code, result.by_node(), result.by_node("exitCode")) == (
        1,
        {"n1": "failed"},
        {"n1": 255},
    )


def test_hashed_names_vouch_and_other_keys_do_not(site, sshd, tmp_path):
    known, other = tmp_path / "known", make_key(tmp_path / "other")
    known.write_text(
        f"[127.70.0.1]:{sshd.port} {sshd.host_key}\n[127.70.0.2]:{sshd.port} {other}\n"
    )
    subprocess.run(["ssh-keygen", "-H", "-f", known], check=True, capture_output=True)
    trust = f"ssh.knownHostsFile={known}"
    result = site("exec", "-n", "n[1-3]", "--set", trust, "-o", "json", "--", "true")
    assert result.code == 3
    assert result.by_node() == {"n1": "ok", "n2": "unreachable", "n3": "unreachable"}


def script(nodes, text, *options):
    """`$n` is the node's number."""
    return ("exec", "-n", nodes, "--script", f"{WHO}; {text}", *options)


def as_json(nodes, text, *options):
    return script(nodes, text, "-o", "json", *options)


def test_lines_appear_while_the_command_runs_and_stay_text(site, tmp_path):
    text = rf"printf 'a\033[2J\nb'; echo e >&2; until [ -e {tmp_path}/go ]; do sleep 0.1; done"
    process = site.start(*script("n1,dead", text))
    assert os.read(process.stdout.fileno(), 99) == b"n1: a\\x1b[2J\n"
    (tmp_path / "go").touch()
    result = finish(process)
    assert (result.code, result.out) == (3, "n1: b\n")
    for line in (
        "n1: e\n",
        "dead: unreachable: cannot connect",
        "ok: 1 (n1)\nunreachable: 1 (dead)",
    ):
        assert line in result.err


def test_groups_follow_exact_bytes_and_endings(site, tmp_path):
    text = (
        r"case $n in 1) printf '\377';; 2) printf '\376';; 3) printf '\\xff';; *) printf x;; esac"
    )
    result = site(*script("n[1-7]", f"{text}; [ $n != 4 ]", "--dedup", "--outdir", tmp_path / "o"))
    headings = [line for line in result.out.splitlines() if line.startswith("---")]
    assert headings == ["--- n[5-7] (3)", *(f"--- n{n} (1)" for n in (1, 2, 3, 4))]
    assert [(tmp_path / f"o/n{n}.stdout").read_bytes() for n in (1, 2)] == [b"\xff", b"\xfe"]


def test_diff_shows_only_what_differs(site):
    result = site(*script("n[1-3]", "seq 20; [ $n != 2 ] || echo odd", "--diff"))
    assert result.out == "--- n[1,3] (2)\n+++ n2 (1)\n@@ -18,3 +18,4 @@\n 18\n 19\n 20\n+odd\n"
    assert site(*script("n[1-3]", "seq 20", "--diff")).out == "No differences: n[1-3] (3)\n"


def test_a_script_file_keeps_its_interpreter_arguments_and_input(site, tmp_path):
    file = tmp_path / "count.awk"
    file.write_bytes(
        b'\xef\xbb\xbf#!/usr/bin/awk -f\r\n{ print ARGV[1], "got", $0 } # \xc3\xbc\xff\r\n'
    )
    result = site(
        "exec", "-n", "n[1-2]", "--script", f"@{file}", "--stdin", "--", "-", input="it\n"
    )
    assert sorted(result.out.splitlines()) == ["n1: - got it", "n2: - got it"]


def test_without_stdin_the_callers_input_is_untouched(site, tmp_path):
    (tmp_path / "input").write_text("mine")
    with (tmp_path / "input").open("rb", buffering=0) as given:
        result = finish(site.start("exec", "-n", "n1", "--", "cat", stdin=given))
        assert (result.code, result.out, given.read()) == (0, "", b"mine")


def test_a_timeout_ends_the_process_on_the_node(site):
    text = "[ $n = 2 ] || exit 124; sleep 600 & echo $!; wait"
    result = site(*as_json("n[1-2]", text, "--timeout", "2s"))
    assert (result.code, result.by_node()) == (1, {"n1": "failed", "n2": "timeout"})
    command_line = f"/proc/{int(result.by_node('stdout')['n2'])}/cmdline"
    wait_until(lambda: subprocess.call(["grep", "-qs", "sleep", command_line]), "sleep to end")


def test_builtins_work_under_a_timeout(site):
    assert site("exec", "-n", "n1", "--timeout", "1m", "--", "A=1", "type", "cd").code == 0


def test_output_past_the_limit_is_not_ok_unless_it_goes_to_files(site, tmp_path):
    text = "much() { yes $(seq 999) | head -c 50000000; }; much & much >&2; wait"
    (row,) = site(*as_json("n1", text)).json()
    assert (row["status"], row["truncated"]) == ("failed", True)
    assert site(*script("n1", text, "--outdir", tmp_path / "o")).code == 0
    assert [file.stat().st_size for file in (tmp_path / "o").iterdir()] == [50_000_000] * 2


@pytest.mark.parametrize(
    ("failing", "options", "statuses"),
    [
        ("1", "--batch 1 --max-failures 0", "fsssssss"),
        ("3", "--batch 1", "oofsssss"),
        ("1|4|6", "--batch 25% --max-failures 1", "foofssss"),
        ("1", "--canary 1 --max-failures 100%", "fsssssss"),
        ("2|3", "--canary 1", "offooooo"),
        ("2|3", "--fanout 1 --max-failures 20%", "offsssss"),
    ],
)
def test_batches_share_one_budget(site, failing, options, statuses):
    result = site(*as_json("n[1-8]", f"case $n in {failing}) exit 1; esac", *options.split()))
    assert (result.code, "".join(row["status"][0] for row in result.json())) == (1, statuses)
    retry = site("node", "select", "-n", "@last:retry", "-o", "name").out.split()
    assert retry == [f"n{n}" for n, status in enumerate(statuses, 1) if status != "o"]


def test_ctrl_c_tells_unknown_from_skipped(site, tmp_path):
    text = f"echo $n >> {tmp_path}/ran; [ $n = 1 ] || while echo on; do sleep 0.2; done"
    process = site.start(*as_json("n[1-3]", text, "--fanout", "1", "--outdir", tmp_path))
    output = tmp_path / "n2.stdout"
    wait_until(lambda: output.exists() and output.stat().st_size > 3, "n2 to print")
    process.send_signal(signal.SIGINT)
    result = finish(process)
    assert (result.code, result.by_node()) == (130, {"n1": "ok", "n2": "unknown", "n3": "skipped"})
    assert result.by_node("stdout")["n2"].startswith("on\n")
    assert (tmp_path / "ran").read_text() == "1\n2\n"


@pytest.mark.parametrize("transport", ["paramiko", "openssh"])
def test_a_low_descriptor_limit_only_slows_it_down(site, transport):
    argv = ["exec", "-n", "n[1-8]", "--set", f"ssh.transport={transport}", "--", "true"]
    result = subprocess.run(
        [*PROGRAM, *argv],
        env=site.environment,
        capture_output=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (32, 32)),
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        (["--script", "@missing"], "cannot read the script missing"),
        (["--script", " "], "empty"),
        (["--script", "x" * 100_001], "--stdin"),
        (["--batch", "0", "--", "true"], "at least one node"),
        (["--max-failures", "101%", "--", "true"], "percentage"),
        (["--outdir", "site/site.yaml/x", "--", "true"], "not a folder"),
        (["--user=-oX", "--", "true"], "not a user name"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(site, cli, options, complaint):
    assert complaint in cli.refusal("exec", "-n", "n1", *options)


def test_a_dry_run_makes_nothing(site, tmp_path):
    options = ("--dry-run", "--canary", "1", "--batch", "2", "--outdir", tmp_path / "o")
    result = site(*script("n[1-8]", f"mkdir {tmp_path}/o", *options))
    assert (result.code, (tmp_path / "o").exists()) == (0, False)
    assert "1 canary host, then 2 at a time" in result.err


class TestSudo:
    @pytest.fixture
    def site(self, clusterctl, tmp_path):
        path = f"PATH={sudo_program(tmp_path / 'sudo')}:/usr/bin:/bin"
        credentials = {"me": {"username": "me", "password": {"fromEnv": "SUDO_SECRET"}}}
        with running_sshd(tmp_path / "sshd", environment=path) as sshd:
            clusterctl.site(NODES, ssh=sshd.settings(), credentials=credentials)
            yield clusterctl

    def test_the_password_reaches_neither_output_nor_input(self, site):
        options = ("--sudo-credential", "me", "--stdin", "--batch=2", "--timeout=5m", "-o", "json")
        result = site(
            *("exec", "-n", "n[1-4]", *options, "--script", "echo $SUDO_USER $(id -u); cat"),
            env={"SUDO_SECRET": PASSWORD},
            input="payload",
        )
        assert result.code == 0, result.out
        assert {(row["stdout"], row["stderr"]) for row in result.json()} == {
            ("nobody 0\npayload", "")
        }

    def test_one_question_serves_all_and_none_is_asked_in_vain(self, site):
        ours, theirs = os.openpty()
        argv = ("exec", "--sudo", "--dedup", "-n", "n[1-4]", "--", "id", "-u")
        process = site.start(*argv, stdin=theirs, stderr=theirs, start_new_session=True)
        shown = b""
        while b"Password for sudo" not in shown:
            shown += os.read(ours, 999)
        os.write(ours, f"{PASSWORD}\n".encode())
        assert finish(process).out == "--- n[1-4] (4)\n0\n"
        assert PASSWORD.encode() not in os.read(ours, 9999)
        os.close(ours), os.close(theirs)
        result = site("exec", "--sudo", "-n", "n[1-2]", "-o", "json", "--", "true")
        assert result.by_node() == {"n1": "ok", "n2": "failed"}
        assert "--sudo-credential" in result.by_node("error")["n2"]

    def test_a_wrong_password_is_tried_once(self, site, tmp_path):
        argv = ("exec", "-n", "n[2,4,6]", "--sudo-credential", "me", "-o", "json", "--", "true")
        result = site(*argv, env={"SUDO_SECRET": "wrong"})
        assert all("refused the password" in row["error"] for row in result.json())
        assert (tmp_path / "sudo/calls").read_text().split().count("-S") == 1

    def test_no_second_line_of_a_password_becomes_input(self, site):
        argv = ("exec", "-n", "n2", "--sudo-credential", "me", "-o", "json", "--", "cat")
        (row,) = site(*argv, env={"SUDO_SECRET": f"{PASSWORD}\nrecovery code"}).json()
        assert (row["stdout"], "line break" in row["error"]) == ("", True)


@pytest.mark.parametrize("what", [("--script", "hostname"), ("--timeout=5m", "--", "hostname")])
def test_simulated_nodes_understand_the_wrappers(demo, what):
    assert demo("exec", "-n", "exe1", *what).out == "exe0001: exe0001\n"
