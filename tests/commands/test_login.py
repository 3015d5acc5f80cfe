import pytest

from tests.lab.sshd import make_key

NODES = [{"nodes": "n[1-3]", "address": "127.70.0.[1-3]"}]
WHERE = ["sh", "-c", "set -- $SSH_CONNECTION; echo $3"]


@pytest.fixture
def site(clusterctl, sshd):
    roles = {"login": {"host": "127.70.0.7"}, "inner": {"host": "127.70.0.8", "proxyJump": "login"}}
    clusterctl.site(NODES, ssh=sshd.settings(), hosts=roles, safety={"protectedHosts": ["n3"]})
    return clusterctl


@pytest.mark.parametrize(("target", "last"), [([], 7), (["inner"], 8), (["N02"], 2)])
def test_it_reaches_a_role_or_a_node(site, target, last):
    result = site("login", *target, "--", *WHERE)
    assert (result.code, result.out) == (0, f"127.70.0.{last}\n"), result.err


def test_input_arguments_and_exit_code_pass_unchanged(site):
    result = site(
        "login", "n1", "--", "sh", "-c", 'cat; echo "$1"; exit 7', "-", "$a b", input="in "
    )
    assert (result.code, result.out) == (7, "in $a b\n")


def test_a_shell_has_the_terminal_even_on_a_protected_host(site):
    result = site.at_terminal("login", "n3", answer="test -t 0 && exit 42")
    assert result.code == 42


def test_only_the_sites_file_vouches(site, sshd, home, tmp_path):
    (home / ".ssh").mkdir()
    (home / ".ssh/known_hosts").write_text(sshd.known_hosts.read_text())
    (tmp_path / "known").write_text(f"* {make_key(tmp_path / 'other')}\n")
    result = site("login", "--set", f"ssh.knownHostsFile={tmp_path}/known", "--", "echo", "in")
    assert (result.code, result.out) == (255, "")
    assert "Host key verification failed" in result.err


@pytest.mark.parametrize(
    ("target", "code", "said"),
    [
        (["n[1-2]"], 2, "login is for one host"),
        (["n3"], 2, "protected: n3"),
        (["127.70.0.5"], 2, "neither a role nor in the inventory"),
        (["n1", "--dry-run"], 0, "-- 127.70.0.1"),
    ],
)
def test_nothing_runs_where_it_should_not(site, tmp_path, target, code, said):
    result = site("login", *target, "--", "touch", tmp_path / "ran")
    assert (result.code, (tmp_path / "ran").exists()) == (code, False)
    assert said in result.err


def test_the_user_may_stand_in_front_as_with_ssh(site, cli):
    assert "-l alice" in cli("login", "alice@n1", "--dry-run").err
    assert "different accounts" in cli.refusal("login", "alice@n1", "-r")
    assert "different accounts" in cli.refusal("login", "alice@inner", "--user", "bob")
