import shlex

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from clusterctl.errors import ConfigError
from clusterctl.ssh import client_config
from clusterctl.ssh.client_config import ClientConfig, read_directives

HOSTS = ["n1", "n2", "n10", "N2", "gpu1", "n1.a", "n2.a"]
patterns = st.lists(st.sampled_from([*HOSTS, "*", "n?", "n*", "!n1", "*.a", "!n2.a"]), min_size=1)
headers = st.one_of(
    patterns.map(lambda words: f"Host {' '.join(words)}"),
    st.tuples(st.sampled_from(["host", "originalhost", "final host", "!host"]), patterns).map(
        lambda pair: f"Match {pair[0]} {','.join(pair[1])}"
    ),
    st.sampled_from(["Match final all", 'Match exec "test %h = n2"']),
)
bodies = st.sampled_from(
    [
        "Port 1",
        "ControlPath /%C",
        "User=u",
        "HostName %h.a",
        "HostName n1",
        "hostname n2.a",
        "IdentityAgent /%h",
    ]
)


@settings(max_examples=25)
@given(st.lists(st.tuples(headers, bodies), max_size=4), st.permutations(HOSTS))
def test_a_shared_answer_is_what_ssh_says_of_each_host(tmp_path_factory, blocks, hosts):
    file = tmp_path_factory.getbasetemp() / "generated_config"
    file.write_text("".join(f"{header}\n  {body}\n" for header, body in blocks))
    client, config = ["ssh", "-F", str(file)], ClientConfig(read_directives([str(file)]))
    for host in hosts:
        said = client_config.ask(client, host)
        expected = {key: said[key] for key in said if key not in client_config.OF_ONE_HOST}
        assert config.options(client, host) == (expected, said["hostname"][0])


@pytest.mark.parametrize("written", ['"{}/a b"', r"{}/a\ b", "{}/a*", "{}/a[[:blank:]]b"])
def test_an_included_file_tells_hosts_apart_however_it_is_named(connect, tmp_path, written):
    (tmp_path / "a b").write_text("Host 127.70.0.1\n HostName 127.70.0.5\n")
    ssh = connect(f"Include {written.format(tmp_path)}\n")
    names = [ssh.route(ssh.node(node)).hostname for node in ("n2", "n1")]
    assert names == ["127.70.0.2", "127.70.0.5"]


def test_ssh_is_asked_once_for_hosts_that_are_alike(connect, tmp_path):
    counting = tmp_path / "ssh"
    counting.write_text(f'#!/bin/sh\necho >> {tmp_path}/asked\nexec ssh "$@"\n')
    counting.chmod(0o755)
    config = "Host web\n HostName w.example\nHost c*\n HostName %h.example\nMatch final all\n"
    ssh = connect(config, binary=str(counting))
    names = [ssh.route(ssh.node(f"c{n}.rack")).hostname for n in range(50)]
    assert names == [f"c{n}.rack.example" for n in range(50)]
    assert (tmp_path / "asked").read_text() == "\n"


@pytest.mark.parametrize(
    "bad",
    [
        {"options": {"Compression": "no\nProxyCommand false"}},
        {"options": {"ProxyCommand false #": "x"}},
        {"options": {"Match": "all"}},
        {"sendEnv": ["A\nProxyCommand false"]},
        {"legacyKeyTypes": "ssh-rsa\nProxyCommand false"},
        {"knownHostsFile": '/a" "/b'},
        {"proxyJump": "-oProxyCommand=false.x"},
        {"proxyJump": "-oProxyCommand=false@a.example"},
        {"proxyJump": "a.example;false"},
        {"proxyJump": "a.example:0"},
        {"proxyJump": "no-such-role"},
    ],
)
def test_no_setting_becomes_an_option_of_its_own(connect, bad):
    with pytest.raises(ConfigError):  # noqa: PT012
        ssh = connect(**bad)
        ssh.route(ssh.node("n1"))


def test_a_loop_of_jump_hosts_is_named(connect):
    hosts = {"a": {"host": "a.x", "proxyJump": "b"}, "b": {"host": "b.x", "proxyJump": "a"}}
    with pytest.raises(ConfigError, match="a -> b -> "):  # noqa: PT012
        ssh = connect(hosts=hosts)
        ssh.route(ssh.role("a"))


def test_a_role_brings_its_user_and_its_own_jump_host(connect):
    hosts = {
        "outer": {"host": "outer.x", "user": "o"},
        "inner": {"host": "inner.x", "proxyJump": "outer:2200"},
    }
    ssh = connect(hosts=hosts, proxyJump="me@inner,[::1]:2022")
    route, way = ssh.route(ssh.node("n1")), []
    while route := route.via:
        way.append((route.host, route.user, route.port))
    assert [way[0][::2], way[1][:2], way[2]] == [
        ("::1", 2022),
        ("inner.x", "me"),
        ("outer.x", "o", 2200),
    ]
    assert "outer.x" in shlex.join(ssh.openssh_argv(ssh.node("n1")))


def test_a_host_whose_key_is_taken_on_trust_gets_no_agent(connect):
    ssh = connect("ForwardAgent yes\n")
    known = ssh.node("n1")
    assert ssh.route(known).enabled("forwardagent")
    assert not ssh.route(replace(known, host_key="ssh-ed25519 AAAA")).enabled("forwardagent")
