import json

import pytest
from jsonschema import Draft202012Validator

from clusterctl.config import current_context, sources
from clusterctl.config.schema import KINDS
from tests.harness import document

SITE = """\
apiVersion: clusterctl/v1alpha1
kind: Site
metadata: {name: test}
spec:
  safety:
    protectedhosts: [a]
  fanout: {max: 0}
  ssh: {connectTimeout: 10}
"""


def test_all_mistakes_are_reported_with_their_place(clusterctl):
    path = clusterctl.write("site.yaml", SITE)
    result = clusterctl("config", "validate")
    assert result.code == 2
    assert sorted(result.err.splitlines()) == [
        f'{path}:6:5: spec.safety.protectedhosts: unknown field; did you mean "protectedHosts"?',
        f"{path}:7:17: spec.fanout.max: must be at least 1",
        f"{path}:8:25: spec.ssh.connectTimeout: must be a duration with a unit,"
        " such as 30s, 5m or 1h30m",
    ]


def test_a_mistyped_override_is_refused(clusterctl):
    clusterctl.site()
    result = clusterctl("config", "validate", "--set", "fanout.maxx=3")
    assert (result.code, result.err) == (
        2,
        '--set: fanout.maxx: unknown field; did you mean "max"?\n',
    )


def test_validate_reports_mistakes_of_every_kind_at_once(cli):
    cli.site(
        [{"nodes": "n[1-4]"}],
        fanout={"mx": 1},
        networks={"lan": "10.0.0/8"},
        hosts={"a": {"host": "a.example", "proxyJump": "b"}}
        | {"b": {"host": "b.example", "proxyJump": "me@a:22,nowhere"}},
        tunnels={"t": {"remote": "a", "subnets": ["wan"]}},
        credentials={
            "two": {"username": "u", "password": {"prompt": True, "fromEnv": "X"}},
            "ref": {"username": "u", "password": {"secretRef": {"name": "no", "key": "k"}}},
        },
        bmc={"credential": "tow"},
        safety={"protectedHosts": ["wlm1", "@slurm:down"]},
        naming={"rules": [{"match": {"prefixes": ["n"]}, "bmc": "bmc.example"}]},
        profiles={"p": {"services.dhcp.role": "dhcp"}},
        cluster={
            "inventories": ["test"],
            "slurm": {"exempt": "n[1-"},
            "groups": {"defaultSource": "s", "sources": {"s": {"static": {"g": "@nope"}}}},
            "bootPaths": [{"nodes": "n[1-2]", "path": "/a"}, {"nodes": "n[2-3]", "path": "/b"}],
        },
    )
    other = {"name": "b", "cluster": "test", "overrides": {"slurm.role": "login"}}
    contexts = [{"name": "a", "cluster": "test"}, other, {"name": "c", "cluster": "tset"}]
    cli.write("config.yaml", document("Config", currentContext="d", contexts=contexts))
    nodes = [{"nodes": "X1"}, {"nodes": "x2", "rak": 1}]
    cli.write("unused.yaml", document("NodeInventory", "unused", spec={"nodes": nodes}))
    lines = cli.refusal().splitlines()
    expected = [
        "spec.fanout.mx: unknown field",
        "spec.nodes[1].rak: unknown field",
        'write "X1" as "x1"',
        'there is no Cluster "tset"',
        'there is no context "d"',
        'slurm.role: there is no role "login"',
        'services.dhcp.role: there is no role "dhcp"',
        'there is no credential "tow"; did you mean "two"?',
        "credentials.two.password: needs exactly one of",
        'there is no Secret "no"',
        "networks.lan: must be a CIDR",
        'there is no network "wan"',
        '"nowhere" is neither a role nor a qualified host',
        "is a loop: ",
        '"bmc.example" is the BMC of n1 and the BMC of n2',
        "safety.protectedHosts[0]: no inventory and no role has a machine",
        "slurm.exempt: ",
        "groups.sources.s.static.g: there is no group @nope",
        "bootPaths[1].nodes: bootPaths[0] (",
    ]
    assert [text for text in expected if sum(text in line for line in lines) != 1] == []
    assert len(lines) == len(expected)
    assert all(line.startswith(f"{cli.directory}/") for line in lines)


def test_validate_does_not_blame_references_to_a_file_that_it_could_not_parse(cli):
    cli.write("site.yaml", "kind: Site\n\tspec:")
    cli.write("cluster.yaml", document("Cluster", spec={"site": "test"}))
    assert len(cli.refusal().splitlines()) == 1


def test_validate_checks_the_workstations_of_other_hosts_and_unused_sites(cli):
    cli.site(cluster={})
    desks = (document("Workstation", n, spec={"overrides": {"slurm.role": n}}) for n in "xy")
    cli.write("more.yaml", *desks, document("Site", "z", spec={"bmc": {"credential": "z"}}))
    message = cli.refusal()
    assert all(part in message for part in ('role "x"', 'role "y"', 'credential "z"'))


def test_a_profile_that_suits_only_some_contexts_earns_a_note(cli):
    cli.site(cluster={})
    with_role = {"name": "a", "cluster": "test", "overrides": {"hosts.x.host": "x.example"}}
    contexts = [with_role, {"name": "b", "cluster": "test"}]
    cli.write("c.yaml", document("Config", contexts=contexts, profiles={"p": {"slurm.role": "x"}}))
    result = cli("config", "validate")
    assert result.code == 0
    assert 'no role "x" (the profile "p" in the context "b")' in result.err


def test_fields_without_an_effect_load_and_are_named_in_a_note(cli):
    slurm = {"partitions": ["main"]}
    cli.site(fanout={"offload": "auto", "offloadAbove": 100}, cluster={"slurm": slurm})
    cli.write("desk.yaml", document("Workstation", spec={"pager": "less"}))
    result = cli("config", "validate")
    assert result.code == 0
    assert sorted(line.split(": ")[1] for line in result.err.splitlines()) == [
        f"{path} has no effect"
        for path in (
            "fanout.offload",
            "fanout.offloadAbove",
            "slurm.partitions",
            "workstation.pager",
        )
    ]


@pytest.fixture
def two_contexts(cli):
    cli.site(fanout={"max": 3}, cluster={})
    second = {"name": "b", "cluster": "test", "user": "bob", "overrides": {"fanout.max": 6}}
    contexts = [{"name": "a", "cluster": "test"}, second]
    return cli.write("config.yaml", document("Config", currentContext="a", contexts=contexts))


def test_view_and_show_print_the_merged_tree(cli, two_contexts):
    tree = cli("config", "view", "--context", "b", "-o", "json").json()
    assert (tree["fanout"], tree["defaultUser"]) == ({"max": 6}, "bob")
    assert "fanout:\n  max: 3\n" in cli("config", "show").out
    rows = cli("config", "view", "--show-sources", "-o", "json").json()
    assert {row["path"]: row["layer"] for row in rows}["fanout.max"] == "site"


def test_explain_tells_an_unset_field_from_one_that_does_not_exist(cli, two_contexts):
    assert cli("config", "explain", "slurm.role").out.split()[-2:] == ["slurm.role", "unset"]
    assert 'did you mean "role"?' in cli.refusal("config", "explain", "slurm.rol")


def test_contexts_and_diff(cli, two_contexts):
    rows = cli("config", "contexts", "-o", "json").json()
    assert [(r["name"], r["current"], r["site"], r["user"]) for r in rows] == [
        ("a", True, "test", None),
        ("b", False, "test", "bob"),
    ]
    assert cli("config", "diff", "a", "b", "-o", "json").json() == [
        {"path": "fanout.max", "from": 3, "to": 6},
        {"path": "defaultUser", "from": None, "to": "bob"},
    ]


HEAD = "# mine\napiVersion: clusterctl/v1alpha1\nkind: Config  # ü\n"
CONTEXTS = "contexts:\n- {name: a, cluster: test}   # first\n- {name: b, cluster: test}\n"
FLOW = "{apiVersion: clusterctl/v1alpha1, %skind: Config, contexts: [{name: b, cluster: test}]}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        *(
            (
                f"{HEAD}currentContext: {old}{rest}\n{CONTEXTS}",
                f"{HEAD}currentContext: b{rest}\n{CONTEXTS}",
            )
            for old, rest in (("a", "  # why"), ('"a"', ""), ("'gone'", " "))
        ),
        (HEAD + CONTEXTS, f"{HEAD}currentContext: b\n{CONTEXTS}"),
        (FLOW % "currentContext: a, ", FLOW % "currentContext: b, "),
        (FLOW % "", FLOW % "currentContext: b, "),
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_use_context_changes_nothing_else_in_the_file(cli, before, after, encoding, newline):
    cli.site(cluster={})
    path = cli.write("config.yaml")
    path.write_bytes(before.replace("\n", newline).encode(encoding))
    assert cli("config", "use-context", "b").code == 0
    assert path.read_bytes() == after.replace("\n", newline).encode(encoding)


def test_use_context_writes_nothing_for_a_wrong_name_or_a_dry_run(cli, two_contexts):
    before = two_contexts.read_bytes()
    assert 'no context "c"' in cli.refusal("config", "use-context", "c")
    assert cli("config", "use-context", "b", "--dry-run").code == 0
    assert two_contexts.read_bytes() == before


def test_use_context_leaves_the_systems_files_alone(cli, two_contexts, monkeypatch):
    for module in (sources, current_context):
        monkeypatch.setattr(module, "SYSTEM_DIRECTORY", cli.directory)
    before, env = two_contexts.read_bytes(), {"CLUSTERCTL_NO_DEFAULT_CONFIG": ""}
    for name, width in (("b", 6), ("a", 3)):
        assert cli("config", "use-context", name, env=env).code == 0
        assert cli.setting("fanout.max", env=env) == width
    assert two_contexts.read_bytes() == before


@pytest.mark.parametrize("kind", KINDS)
def test_schema_prints_a_json_schema(cli, kind):
    schema = cli("config", "schema", kind.lower()).json()
    Draft202012Validator.check_schema(schema)
    assert schema["properties"]["kind"]["enum"] == [kind]


def test_init_writes_what_resolves_with_schema_hints_and_never_overwrites(cli):
    assert cli("config", "init", cli.directory, "--dry-run").code == 0
    assert not list(cli.directory.iterdir())
    assert cli("config", "init", cli.directory).code == 0
    assert cli("config", "validate", "-o", "json").json()["contexts"] == ["cluster1"]
    site = cli.directory / "site.yaml"
    hint = site.read_text().splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    assert json.loads((cli.directory / hint).read_text())["title"] == "Site"
    site.write_text("mine")
    assert "nothing was written" in cli.refusal("config", "init", cli.directory)
    assert site.read_text() == "mine"


def test_init_defaults_to_the_users_directory(cli, home):
    cli("config", "init")
    assert (home / ".config/clusterctl/site.yaml").exists()
