from contextlib import ExitStack, closing

import pytest

from clusterctl.context import Choices, Context
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent
from tests.lab.relay import Relay
from tests.lab.sshd import running_sshd

NODES = [{"nodes": "n[1-8]", "address": "127.70.0.[1-8]"}]


@pytest.fixture
def stack():
    with ExitStack() as opened:
        yield opened


@pytest.fixture
def connect(clusterctl, sshd, stack, tmp_path):
    """Makes a `ctx.ssh` in this process. `config` goes in front of the server's ssh_config."""

    def connect(config="", *, to=sshd, hosts=None, **settings):
        own = tmp_path / "ssh_config"
        own.write_text(config)
        defaults = {"include": [str(own), str(to.ssh_config)], "keepConnections": "0s"}
        ssh = to.settings() | {"connectTimeout": "60s"} | defaults | settings
        clusterctl.site(NODES, ssh=ssh, hosts=hosts or {})
        ctx = Context(Choices([str(clusterctl.directory)], False), Consent(), Console())
        return stack.enter_context(closing(ctx)).ssh

    return connect


@pytest.fixture
def other_sshd(stack, tmp_path_factory):
    def start(config="", **options):
        directory = tmp_path_factory.mktemp("sshd")
        return stack.enter_context(running_sshd(directory, config=config, **options))

    return start


@pytest.fixture
def known(tmp_path, sshd):
    """A file of the test's own, which trusts the server on any port."""
    path = tmp_path / "known hosts"
    path.write_text(f"[127.*]:* {sshd.host_key}\n")
    return path


@pytest.fixture
def relay(sshd, stack):
    return stack.enter_context(closing(Relay(("127.70.0.1", sshd.port))))
