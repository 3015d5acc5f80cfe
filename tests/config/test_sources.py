"""Which files are read, in which order, and which documents they make."""

import os
import struct

import pytest

from clusterctl.config import sources
from tests.harness import document
from tests.lab.programs import require_root

WITH_DEFAULTS = {"CLUSTERCTL_NO_DEFAULT_CONFIG": ""}


def put(path, *documents):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("---\n".join(documents))
    return path


def config(**fields):
    return document("Config", **fields)


@pytest.fixture
def system(tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "SYSTEM_DIRECTORY", tmp_path / "etc")
    return tmp_path / "etc"


def files_read(cli, *argv, env=None):
    return cli("config", "validate", "-o", "json", *argv, env=env).json()["files"]


def test_sources_are_read_from_the_system_to_the_command_line(cli, system, home, tmp_path):
    paths = [system / "z.yaml", home / ".config/clusterctl/y.yaml"]
    paths += [tmp_path / name for name in ("x.yaml", "w.yaml", "v.yaml", "u.yaml")]
    for path in paths:
        put(path, config())
    env = WITH_DEFAULTS | {"CLUSTERCTL_CONFIG": f"{paths[2]}::{paths[3]}"}
    options = ("--config", paths[4], "--config", paths[5])
    assert files_read(cli, *options, env=env) == list(map(str, paths))
    assert files_read(cli, *options, "--no-default-config", env=env) == list(map(str, paths[2:]))


def test_missing_default_locations_are_skipped(cli, system):
    path = cli.site()
    assert files_read(cli, env=WITH_DEFAULTS) == [str(path)]


def test_a_listed_or_named_source_that_is_missing_is_an_error(cli):
    message = cli.refusal("config", "view", "--config", "b.yaml", env={"CLUSTERCTL_CONFIG": "a"})
    assert [line.rpartition("/")[2] for line in message.splitlines()] == [
        "a: cannot be read: No such file or directory",
        "b.yaml: cannot be read: No such file or directory",
    ]


def test_a_file_is_read_once_however_often_it_is_named(cli, tmp_path):
    path = cli.site()
    (tmp_path / "link.yaml").symlink_to(path)
    assert files_read(cli, "--config", path, "--config", "link.yaml") == [str(path)]


def test_a_directory_gives_its_visible_yaml_files_in_name_order(cli):
    for name in ("b.yml", "a.yaml"):
        cli.write(name, config())
    for name in (".sops.yaml", "c.yaml~", "notes.txt", "sub.yaml/d.yaml"):
        put(cli.directory / name, "not: [yaml")
    assert [os.path.basename(path) for path in files_read(cli)] == ["a.yaml", "b.yml"]


@pytest.mark.parametrize("target", ["file", "directory"])
def test_what_others_can_write_is_refused(cli, target):
    path = cli.site() if target == "file" else cli.site().parent
    path.chmod(0o757)
    assert f"chmod go-w {path}" in cli.refusal()


def test_the_private_group_counts_as_the_user_and_no_other_does(cli):
    require_root()
    path = cli.site()
    path.chmod(0o664)
    assert cli("config", "validate").code == 0
    os.chown(path, 0, 1)
    assert "others can write" in cli.refusal()
    os.chown(path, 1, 0)
    assert "belongs to another user" in cli.refusal()


def test_an_access_list_that_lets_another_user_write_is_refused(cli):
    entries = ((1, 6, -1), (2, 6, 12345), (4, 4, -1), (16, 6, -1), (32, 4, -1))
    acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    try:
        os.setxattr(cli.site(), "system.posix_acl_access", acl)
    except OSError:
        pytest.skip("this file system has no access lists")
    assert "others can write" in cli.refusal()


def test_each_document_carries_an_api_version_and_a_kind(cli):
    cli.write("a.yaml", "apiVersion: v1\nkind: Config\n", "kind: site\n", "- a\n")
    message = cli.refusal()
    assert "a.yaml:1:13: apiVersion: must be clusterctl/v1alpha1" in message
    assert 'did you mean "Site"?' in message
    assert "a.yaml:6:1: a document is a mapping" in message


@pytest.mark.parametrize("kind", ["Site", "Cluster", "NodeInventory", "Workstation", "Secret"])
def test_a_second_document_of_one_kind_and_name_is_an_error_that_names_both(cli, kind):
    fields = {"Cluster": {"spec": {"site": "x"}}, "Secret": {}}.get(kind, {"spec": {}})
    first, stale = (cli.write(n, document(kind, **fields)) for n in ("a.yaml", "a_old.yaml"))
    message = cli.refusal("node", "select", "n1")
    assert message.startswith(f"{stale}:1:1: ")
    assert f"{first}:1:1" in message
    assert "--no-default-config" in message


def test_a_context_in_a_later_file_replaces_the_earlier_one(cli):
    cli.site(cluster={})
    entry = {"name": "c", "cluster": "test"}
    cli.write("a.yaml", config(contexts=[entry | {"user": "a", "overrides": {"fanout.max": 2}}]))
    cli.write("b.yaml", config(contexts=[entry | {"user": "b"}]))
    assert (cli.setting("defaultUser"), cli.setting("fanout.max")) == ("b", 64)


def test_a_context_twice_in_one_file_is_an_error(cli):
    cli.site(cluster={})
    cli.write("a.yaml", config(contexts=[{"name": "c", "cluster": "test"}] * 2))
    assert "is already defined at" in cli.refusal()
    assert "is already defined at" in cli.refusal("config", "view")


def test_no_configuration_is_needed_to_select_nodes(cli):
    assert cli.selected("n[1-4]!n2") == "n[1,3-4]"


@pytest.mark.parametrize(("cluster", "name"), [(True, "one"), (False, "test")])
def test_without_a_config_the_only_cluster_or_site_is_the_context(cli, cluster, name):
    cli.site()
    if cluster:
        cli.write("c.yaml", document("Cluster", "one", spec={"site": "test"}))
    assert cli("config", "contexts", "-o", "jq=.[] | select(.current).name").out == f"{name}\n"


def two_clusters(cli):
    clusters = [
        document("Cluster", name, spec={"site": "test", "overrides": {"fanout.max": size}})
        for name, size in (("a", 1), ("b", 2))
    ]
    cli.site()
    cli.write("clusters.yaml", *clusters)


def test_of_several_contexts_none_is_guessed(cli):
    two_clusters(cli)
    assert "--context: a, b" in cli.refusal("config", "view")


def test_the_option_wins_over_the_variable_and_that_over_current_context(cli):
    two_clusters(cli)
    cli.write("config.yaml", config(currentContext="a"))
    assert cli.setting("fanout.max") == 1
    assert cli.setting("fanout.max", env={"CLUSTERCTL_CONTEXT": "b"}) == 2
    assert cli.setting("fanout.max", "--context", "a", env={"CLUSTERCTL_CONTEXT": "b"}) == 1


def test_a_cluster_brought_by_the_option_is_never_silently_passed_over(cli, tmp_path):
    two_clusters(cli)
    cli.write("config.yaml", config(currentContext="a"))
    brought = put(tmp_path / "new.yaml", document("Cluster", "new", spec={"site": "test"}))
    assert "--context" in cli.refusal("config", "view", "--config", brought)
    assert cli.setting("fanout.max", "--config", brought, "--context", "new") == 64


@pytest.mark.parametrize(
    ("names", "used"),
    [(["x", "", "HOST"], "HOST"), (["x", ""], ""), (["x"], "x"), (["x", "y"], None)],
)
def test_the_workstation_is_this_hosts_else_the_nameless_else_the_only_one(cli, names, used):
    host = os.uname().nodename
    cli.write(
        "desks.yaml",
        *(document("Workstation", n.replace("HOST", host), spec={"host": f"{n}."}) for n in names),
    )
    assert cli.setting("workstation.host") == (used if used is None else f"{used}.")


def test_no_inventories_means_all_and_is_refused_when_several_sites_are_loaded(cli):
    cli.site([{"nodes": "a1"}], cluster={})
    cli.write("more.yaml", document("NodeInventory", "more", spec={"nodes": [{"nodes": "b1"}]}))
    assert cli.selected("@all") == "a1,b1"
    cli.write("other.yaml", document("Site", "other"))
    assert "must list its own inventories" in cli.refusal("node", "list")
    cli.site([{"nodes": "a1"}], cluster={"inventories": ["more"]})
    assert cli.selected("@all") == "b1"


def test_an_empty_file_loads_and_earns_a_note(cli):
    cli.site()
    path = cli.write("nodes.yaml")
    assert cli("config", "validate").err == f"{path} holds no document\n"


def test_a_name_or_a_value_that_no_program_could_take_is_refused(cli, clusterctl):
    cli.site(ssh={"knownHostsFile": "a\0b"})
    assert "spec.ssh.knownHostsFile: holds a NUL" in cli.refusal()
    cli.site().rename(cli.directory / os.fsdecode(b"\xfc.yaml"))
    assert "its name is not UTF-8" in clusterctl("config", "validate").err
