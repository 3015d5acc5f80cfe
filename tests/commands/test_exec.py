import subprocess

import pytest

from tests.lab.sshd import make_key

NODES = [{"nodes": "n[1-4]", "address": "127.70.0.[1-4]", "rack": "R02"}]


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
