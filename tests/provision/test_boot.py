import os
import subprocess

import pytest

from tests.lab.hosts import SERVER
from tests.lab.programs import require

NODES = [
    {"nodes": "n[1-5]"},
    *({"nodes": f"n{n}", "address": f"10.0.2.{n}"} for n in (1, 2, 3, 4)),
    {"nodes": "n1", "macs": ["02:00:00:00:00:0A", "02:00:00:00:00:0b"]},
]
RULES = [{"nodes": "n[1-3,5]", "path": "el9.ipxe"}, {"nodes": "n3", "path": "rescue me.ipxe"}]


@pytest.fixture
def root(hosts):
    root = hosts.folder(SERVER) / "srv"
    (root / "boot").mkdir(parents=True)
    for name in ("el9.ipxe", "rescue me.ipxe"):
        (root / "boot" / name).write_text("#!ipxe\n")
    return root


@pytest.fixture
def serve(hosts, clusterctl):
    def configure(**services):
        sections = {name: {"role": "server", **fields} for name, fields in services.items()}
        clusterctl.site(NODES, {"bootPaths": RULES}, services=sections, **hosts.settings())

    return configure


@pytest.fixture
def pxesrv(root, serve):
    paths = {"root": str(root), "bootPath": f"{root}/boot", "repoPath": f"{root}/boot"}
    serve(pxesrv=paths | {"staticSuffix": ".static"})
    return root


def links(folder):
    return {p.name: os.readlink(p) for p in folder.iterdir() if p.name != "boot"}


def test_set_status_and_unset(pxesrv, clusterctl, hosts):
    assert clusterctl("boot", "set", "n[1-2]", "--dry-run").code == 0
    assert links(pxesrv) == {}
    before = len(hosts.sessions(SERVER))
    assert clusterctl("boot", "set", "n[1-2]", "-y").code == 0
    assert len(hosts.sessions(SERVER)) - before == 2
    clusterctl("boot", "set", "n2", "--persistent", "--boot-path", "rescue me.ipxe", "-y")
    assert links(pxesrv) == {
        "10.0.2.1": f"{pxesrv}/boot/el9.ipxe",
        "10.0.2.2.static": f"{pxesrv}/boot/rescue me.ipxe",
    }
    status = clusterctl("boot", "status", "-o", "json")
    assert status.by_node("persistent") == {"n1": False, "n2": True}
    unset = clusterctl("boot", "unset", "n[1-3]", "-y", "-o", "json")
    assert unset.by_node("changed") == {"n1": True, "n2": True, "n3": False}
    assert links(pxesrv) == {}


def test_status_names_links_of_machines_that_the_inventory_lacks(pxesrv, clusterctl):
    for name in ("10.0.2.1", "10.0.9.9.static", "10.0.9.8.saved", "default"):
        (pxesrv / name).symlink_to("boot/el9.ipxe")
    result = clusterctl("boot", "status", "-o", "name")
    assert result.out == "n1\n"
    assert result.err == "Armed, for no machine of the inventory: 10.0.9.9.static\n"


def test_one_gap_stops_everything_and_all_are_named(pxesrv, clusterctl):
    result = clusterctl("boot", "set", "n[1-5]", "-y")
    assert result.code == 2
    assert "n3: in more than one boot rule" in result.err
    assert "n4: no boot path" in result.err
    assert "n5: no address" in result.err
    assert links(pxesrv) == {}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--boot-path", "el8.ipxe"], "does not exist"),
        (["--boot-path", "../../other"], "is outside"),
        (["--boot-path", "leak"], "leads to"),
        (["--persistent", "--set", "services.pxesrv.staticSuffix=''"], "staticSuffix"),
    ],
)
def test_bad_boot_paths_are_refused(pxesrv, clusterctl, arguments, message):
    (pxesrv.parent / "other").write_text("private")
    (pxesrv / "boot/leak").symlink_to(pxesrv.parent / "other")
    result = clusterctl("boot", "set", "n1", "-y", *arguments)
    assert (result.code, links(pxesrv)) == (2, {})
    assert message in result.err


def test_a_request_that_is_cut_off_arms_nobody(pxesrv, clusterctl, hosts):
    hosts.program("tar", 'head -c 1024 | /bin/tar "$@"')
    result = clusterctl("boot", "set", "n[1-2]", "-y", "-o", "json")
    assert result.by_node() == {"n1": "failed", "n2": "failed"}
    assert links(pxesrv) == {}


def test_a_change_that_fails_halfway_says_who_is_armed(pxesrv, clusterctl, hosts):
    hosts.program("mv", "/bin/mv .clusterctl.*/new/10.0.2.1 .; echo disk full >&2; exit 1")
    result = clusterctl("boot", "set", "n[1-2]", "-y", "-o", "json")
    assert result.by_node("armed") == {"n1": True, "n2": False}
    assert "disk full" in result.by_node("error")["n2"]


def test_ipxe_scripts_for_every_mac(root, serve, clusterctl):
    serve(http={"root": f"{root}/boot", "ipxePath": "nodes", "baseUrl": "http://boot.invalid/"})
    folder = root / "boot/nodes"
    folder.mkdir()
    scripts = [folder / f"02-00-00-00-00-0{digit}.ipxe" for digit in "ab"]
    scripts[0].write_text("#!ipxe\nshell\n")
    assert clusterctl("boot", "set", "n1", "--boot-path", "rescue me.ipxe", "-y").code == 0
    for script in scripts:
        assert script.read_text().endswith("chain http://boot.invalid/rescue%20me.ipxe\n")
        assert script.stat().st_mode & 0o777 == 0o644
    assert scripts[0].with_suffix(".ipxe.saved").read_text() == "#!ipxe\nshell\n"
    assert clusterctl("boot", "status", "-o", "name").out == "n1\n"
    clusterctl("boot", "unset", "n1", "-y")
    assert all("sanboot" in script.read_text() for script in scripts)
    assert clusterctl("boot", "status", "n1", "-o", "json").by_node("armed") == {"n1": False}


def test_grub_links_work_in_a_chroot(root, serve, clusterctl):
    serve(tftp={"root": str(root.parent), "grubPath": str(root)})
    clusterctl("boot", "grub", "set", "n2", "--boot-path", "boot/el9.ipxe", "-y")
    assert links(root) == {"grub.cfg-0A000202": "boot/el9.ipxe"}
    clusterctl("boot", "grub", "unset", "n2", "-y")
    assert links(root) == {}


def test_sync_pulls_and_list_shows_the_result(pxesrv, clusterctl, tmp_path):
    def git(*arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        subprocess.run([require("git"), *who, *arguments], check=True, capture_output=True)

    origin = tmp_path / "origin"
    (pxesrv / "boot").rename(origin)
    git("-C", origin, "init")
    git("-C", origin, "commit", "--allow-empty", "-m", "first")
    git("clone", origin, pxesrv / "boot")
    git("-C", origin, "add", "el9.ipxe")
    git("-C", origin, "commit", "-m", "second")
    assert clusterctl("boot", "sync", "-y", "-o", "json").json()["changed"]
    assert clusterctl("boot", "list", "-o", "name").out == f"{pxesrv}/boot/el9.ipxe\n"


def test_a_dead_boot_server_does_not_stop_a_power_on(demo):
    dead = ("hosts.boot.host=127.70.9.9", "services.pxesrv.role=boot")
    result = demo("bmc", "power", "on", "exe1", "-y", *(f"--set={each}" for each in dead))
    assert result.code == 0
    assert "did not tell who is armed" in result.err
