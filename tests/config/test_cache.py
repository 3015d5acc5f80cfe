"""The cache changes nothing but speed."""

import os
import stat

import pytest

from clusterctl.config import configuration, documents
from tests.harness import document


@pytest.fixture
def cache(home):
    return home / ".cache/clusterctl"


@pytest.fixture
def parses(monkeypatch):
    calls, parse = [], documents.parse_files
    monkeypatch.setattr(documents, "parse_files", lambda *args: calls.append(1) or parse(*args))
    return calls


def test_a_look_up_in_unchanged_files_imports_no_heavy_library(clusterctl):
    clusterctl.site([{"nodes": "n1", "rack": "R1"}])
    clusterctl("node", "rack", "n1")
    result = clusterctl("node", "rack", "n1", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip() for line in result.err.splitlines()}
    assert "clusterctl.context" in imported
    heavy = {"ruamel.yaml", "jsonschema", "paramiko", "urllib3", "rich", "sqlite3", "cryptography"}
    assert not imported & {*heavy, "clusterctl.config.model"}


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(cli):
    path = cli.site([{"nodes": "n1", "rack": "R1"}], fanout={"max": 1})
    assert (cli.node("n1")["rack"], cli.setting("fanout.max")) == ("R1", 1)
    before = path.stat()
    path.write_text(path.read_text().replace("R1", "R2").replace("max: 1", "max: 2"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (cli.node("n1")["rack"], cli.setting("fanout.max")) == ("R2", 2)


def test_a_changed_variable_is_seen_and_validated_and_never_stored(cli, cache):
    cli.site([{"nodes": "n1", "rack": "${RACK}"}], naming={"bmcPrefix": "${PREFIX}"})
    for text in ("hunter1", "hunter2", "hunter2"):
        env = {"RACK": text, "PREFIX": text}
        (row,) = cli("node", "list", "-o", "json", env=env).json()
        assert (row["rack"], row["bmc"]) == (text, f"{text}n1")
    assert "RACK is not set" in cli.refusal("node", "list", env={"PREFIX": "x"})
    stored = b"".join(path.read_bytes() for path in cache.iterdir())
    assert b"${PREFIX}" in stored
    assert b"hunter" not in stored


def test_an_inventory_with_variables_is_read_once_for_the_same_values(cli, parses):
    cli.site([{"nodes": "n[1-${LAST}]"}])
    found = [cli.selected("@all", env={"LAST": last}) for last in "2233"]
    assert (found, len(parses)) == (["n[1-2]", "n[1-2]", "n[1-3]", "n[1-3]"], 2)


def test_one_contexts_command_does_not_leave_anothers_inventory_stale(cli):
    cli.write(
        "site.yaml",
        document("Site", spec={}),
        *(document("Cluster", n, spec={"site": "test", "inventories": [n]}) for n in "ab"),
        *(document("NodeInventory", n, spec={"nodes": [{"nodes": n + "${N}"}]}) for n in "ab"),
    )
    for number in "12":
        for name in "ab":
            assert cli.selected("@all", "--context", name, env={"N": number}) == name + number


def test_the_cache_alone_does_not_confirm_a_guess_at_a_variable(cli, cache, parses, tmp_path):
    cli.site([{"nodes": "n1"}], naming={"bmcPrefix": "${PREFIX}"})
    stored = []
    for login in ("first", "second"):
        (tmp_path / login).mkdir()
        cli.selected("@all", env={"PREFIX": "hunter2", "XDG_RUNTIME_DIR": str(tmp_path / login)})
        stored += (path.read_bytes() for path in cache.glob("documents-*"))
    assert (len(parses), len(set(stored))) == (2, 2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content.replace(b"R1", b"R9").replace(b"pre-", b"bad-"),
        lambda content: bytes(len(content)),
    ],
)
def test_a_damaged_cache_is_passed_over(cli, cache, damage):
    cli.site([{"nodes": "n1", "rack": "R1"}], naming={"bmcPrefix": "pre-"})
    clean = cli.node("n1")
    for path in cache.iterdir():
        path.write_bytes(damage(path.read_bytes()))
    assert cli.node("n1") == clean


def test_a_cache_that_cannot_be_written_is_no_error(cli, home):
    (home / ".cache").write_text("a file")
    cli.site([{"nodes": "n1"}])
    assert cli.selected("@all") == "n1"


def test_another_version_of_the_product_reads_the_files_again(cli, parses, monkeypatch):
    cli.site([{"nodes": "n1"}])
    assert [cli.selected("@all"), cli.selected("@all"), len(parses)] == ["n1", "n1", 1]
    monkeypatch.setattr(configuration.clusterctl, "__version__", "99")
    assert [cli.selected("@all"), len(parses)] == ["n1", 2]


def test_what_validate_found_wrong_is_not_cached_as_sound(cli):
    cli.site([{"nodes": "n1", "rak": "R1"}])
    for command in (("config", "validate"), ("node", "list")) * 2:
        assert 'did you mean "rack"?' in cli.refusal(*command)


def test_a_cached_file_is_still_refused_once_others_can_write_it(cli, cache):
    path = cli.site([{"nodes": "n1"}])
    cli.selected("@all")
    assert {stat.S_IMODE(each.stat().st_mode) for each in cache.iterdir()} == {0o600}
    path.chmod(0o666)
    assert "others can write" in cli.refusal("node", "list")
