import os
import tempfile
from contextlib import closing

import pytest
from hypothesis import settings

from clusterctl.demo.cluster import Cluster
from tests.harness import Clusterctl, dismiss_keepers
from tests.in_process import InProcess
from tests.lab.hosts import running_hosts
from tests.lab.programs import PATH, ROOT
from tests.lab.slurm import running_slurm
from tests.lab.sshd import running_sshd

settings.register_profile("seeded", derandomize=True, database=None, deadline=None)
settings.load_profile("seeded")

_FOREIGN = ("CLUSTERCTL_", "XDG_", "SOPS_", "SSH_", "KUBE", "SLURM_")


@pytest.fixture(scope="session", autouse=True)
def _sealed_environment(tmp_path_factory):
    """No test, and no server that a test starts, sees the real home or the real site."""
    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
            patch.delenv(name)
        patch.setenv("HOME", home)
        patch.setenv("PATH", PATH)
        patch.setenv("PYTHONPATH", str(ROOT))
        patch.setenv("CLUSTERCTL_NO_DEFAULT_CONFIG", "1")
        os.umask(0o022)
        yield
    dismiss_keepers(tmp_path_factory.getbasetemp())


@pytest.fixture(autouse=True)
def home(_sealed_environment, tmp_path, monkeypatch):
    path = tmp_path / "home"
    path.mkdir()
    monkeypatch.setenv("HOME", str(path))
    yield path
    dismiss_keepers(tmp_path)


@pytest.fixture
def clusterctl(home, tmp_path):
    directory = tmp_path / "site"
    directory.mkdir()
    return Clusterctl(directory, os.environ | {"CLUSTERCTL_CONFIG": str(directory)})


@pytest.fixture
def cli(clusterctl, monkeypatch, capfd):
    """Like `clusterctl`, on the same directory, without the cost of a process."""
    return InProcess(clusterctl, monkeypatch, capfd)


@pytest.fixture(scope="session")
def sshd(_sealed_environment, tmp_path_factory):
    with running_sshd(tmp_path_factory.mktemp("sshd")) as running:
        yield running


@pytest.fixture(scope="session")
def hosts_lab(_sealed_environment, tmp_path_factory):
    with running_hosts(tmp_path_factory.mktemp("hosts")) as running:
        yield running


@pytest.fixture
def hosts(hosts_lab):
    """Hosts over real SSH, each with an empty folder and programs of its own."""
    hosts_lab.reset()
    return hosts_lab


@pytest.fixture(scope="session")
def slurm_lab(_sealed_environment):
    with running_slurm() as running:
        yield running


@pytest.fixture
def slurm(slurm_lab, clusterctl):
    """Real Slurm, idle, as the site of `clusterctl`. Its tests carry xdist_group("slurm")."""
    slurm_lab.reset()
    slurm_lab.site(clusterctl)
    return slurm_lab


@pytest.fixture
def cluster(home, tmp_path, request):
    """Sixteen simulated machines in two racks. exe0007 has an odd kernel, exe0011 hangs.

    Under the mark `simulated_slurm`, exe0013 is drained and exe[0014-0016] run jobs.
    """
    slurm = request.node.get_closest_marker("simulated_slurm") is not None
    (tmp_path / "demo").mkdir()
    with closing(Cluster(tmp_path / "demo", 16, slurm=slurm, boot=False)) as running:
        yield running


@pytest.fixture
def demo(cluster):
    """clusterctl, acting on `cluster`."""
    return Clusterctl(cluster.directory / "site", cluster.environment())
