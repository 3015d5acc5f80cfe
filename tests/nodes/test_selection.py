"""Node sets, and the groups in them."""

from types import SimpleNamespace

import pytest
from ClusterShell.NodeSet import NodeSet
from ClusterShell.NodeUtils import GroupResolver, GroupSource
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.config.model import nodes as model
from clusterctl.nodes import exec_groups
from clusterctl.nodes.groups import Groups
from clusterctl.nodes.inventory import Inventory
from clusterctl.nodes.machines import Machines
from clusterctl.nodes.selection import Selector
from clusterctl.nodeset import expand, expand_as_written
from tests.harness import document
from tests.lab.hosts import SERVER

NODES = [
    {"nodes": "exe[0001-0004]", "rack": "R01", "attributes": {"class": "exe"}},
    {"nodes": "gpu[1-2]", "rack": "R02", "attributes": {"class": "gpu"}},
    {"nodes": "exe0001", "address": "10.0.2.1", "bmcAddress": "10.0.3.1"},
    {"nodes": "exe0002", "address": "fd00::a01"},
]
SOURCES = {
    "kind": {"attribute": "class"},
    "sets": {"static": {"first": "exe1 gpu1", "most": "@exe,@gpu!@first", "both": "exe2"}},
    "more": {"static": {"both": "exe3", "a": "@b", "b": "@a"}},
}


@pytest.fixture
def site(cli):
    rules = [{"fqdn": "{name}.dc01.example", "bmc": "bmc-{name}.mgmt.example"}]
    groups = {"defaultSource": "kind", "sources": SOURCES}
    cli.site(NODES, naming={"rules": rules}, cluster={"groups": groups})
    return cli


@pytest.mark.parametrize(
    "name",
    [
        "exe1",
        "EXE0001",
        "exe0001.dc01.example",
        "exe1.dc01.example.",
        "10.0.2.1",
        "::ffff:10.0.2.1",
        "10.0.3.1",
        "bmc-exe0001.mgmt.example",
        "bmc-exe1",
    ],
)
def test_each_operand_is_mapped_to_its_machine_before_set_operations(site, name):
    assert site.selected(f"@exe!{name}") == "exe[0002-0004]"


@pytest.mark.parametrize("name", ["exe0001.dc1.example", "exe0001.other.example", "fd00::a1"])
def test_a_name_that_only_looks_like_a_machines_is_not_that_machine(site, name):
    assert site.selected(name) == name


def test_an_unknown_name_is_only_put_in_lower_case(site):
    assert site("node", "select", "N1,n01", "--expand").out == "n01\nn1\n"


@pytest.mark.parametrize(
    ("expression", "nodes"),
    [
        ("@gpu", "gpu[1-2]"),
        ("@first", "exe0001,gpu1"),
        ("@most", "exe[0002-0004],gpu2"),
        ("@more:both", "exe0003"),
        ("@rack:R[01-02]&@class:gpu", "gpu[1-2]"),
        ("@all ! gpu*", "exe[0001-0004]"),
        ("EXE000? ^ exe4 ^ n5", "exe[0001-0003],n5"),
        ("@*", "exe[0001-0004],gpu[1-2]"),
        ("@sets:*", "exe[0001-0004],gpu[1-2]"),
    ],
)
def test_groups_and_wildcards(site, expression, nodes):
    assert site.selected(expression) == nodes


@pytest.mark.parametrize(
    ("expression", "message"),
    [
        ("@exe!exe9", "would exclude nothing"),
        ("@gpus", 'did you mean "gpu"?'),
        ("@R01", 'did you mean "@rack:R01"?'),
        ("@rak:R01", 'did you mean "rack"?'),
        ("@rack:R03", "there is no group @rack:R03"),
        ("@both", "write @sets:both or @more:both"),
        ("@a", "cycle: @more:a -> @more:b -> @more:a"),
        ("mem*", "matches no node"),
        ("@exe!", 'nothing after its last "!"'),
        ("@", "there is no group @"),
        ("exe1;id", "is not a host name"),
    ],
)
def test_a_mistake_is_an_error_and_never_an_empty_set(site, expression, message):
    assert message in site.refusal("node", "select", "-n", expression)


def test_a_configured_source_takes_the_place_of_a_built_in_name(cli):
    sources = {"rack": {"static": {"R01": "gpu1", "all": "gpu2"}}}
    cli.site(NODES, cluster={"groups": {"sources": sources}})
    assert (cli.selected("@rack:R01"), cli.selected("@all")) == ("gpu1", "gpu2")


def test_the_source_inventory_needs_no_definition(cli):
    groups = {"defaultSource": "inventory", "sources": {}}
    cli.site([*NODES, {"nodes": "n1"}], cluster={"groups": groups})
    assert cli("config", "validate").code == 0
    assert cli.selected("@gpu") == cli.selected("@inventory:gpu") == "gpu[1-2]"
    assert cli.selected("@all") == cli.selected("@*") == "exe[0001-0004],gpu[1-2],n1"
    assert 'did you mean "gpu"?' in cli.refusal("node", "select", "@gpus")


def test_node_rack_takes_several_racks(site):
    for racks in ("R01,R02", "R[01-02]", "exe1,@gpu"):
        assert [row["rack"] for row in site("node", "rack", racks, "-o", "json").json()] == [
            "R01",
            "R02",
        ]


@pytest.mark.parametrize("argv", [("n1", "-n", "n2"), ("-n", "n1", "-n", "n2"), ("-n", ""), ()])
def test_the_node_set_is_given_exactly_once(cli, argv):
    assert cli.refusal("node", "select", *argv)


def test_the_variable_is_only_a_default(cli):
    env = {"CLUSTERCTL_NODES": "n1"}
    assert (cli("node", "select", env=env).out, cli.selected("n2", env=env)) == ("n1\n", "n2")


spans = st.builds(
    lambda first, more, width, step: f"{first:0{width}}-{first + more:0{width}}{step}",
    st.integers(0, 12),
    st.integers(0, 9),
    st.sampled_from([1, 2, 3]),
    st.sampled_from(["", "", "/2"]),
)
brackets = st.lists(spans, min_size=1, max_size=3).map(",".join)
operands = st.builds(
    str.format,
    st.sampled_from(["n[{}]", "r[{}]n[{}]", "n[{}]-ib", "n1[{}]", "n7", "@g", "@h", "@s:g"]),
    brackets,
    brackets,
)
expressions = st.builds(
    lambda first, rest: first + "".join(map("".join, rest)),
    operands,
    st.lists(st.tuples(st.sampled_from(",,!&^"), operands), max_size=4),
)
GROUPS = {"g": "n[1-9],r[1-2]n[1-3]", "h": "@g!n[2-4]"}


@given(expressions)
def test_a_selection_is_what_clustershell_makes_of_it(expression):
    settings = model.Groups("s", {"s": model.GroupSource(static=GROUPS)})
    inventory = Inventory({})
    selector = Selector(Machines(inventory, None), Groups(inventory, lambda: settings, {}))
    expected = NodeSet(expression, resolver=GroupResolver(GroupSource("s", GROUPS)))
    assert set(selector.select(expression)) == set(expected)
    if "@" not in expression:
        assert set(expand_as_written(expression)) == set(expand(expression)) == set(expected)


NODEDB = """printf '%s|' "$@" >>calls; echo >>calls
case "$1 $2" in
"members even") printf 'exe2\\nEXE4\\n' ;;
"members nested") echo '@even,gpu1' ;;
"members bad") echo 'exe1 -oProxyCommand=x' ;;
"members broken") echo exe1; echo 'the database is locked' >&2; exit 1 ;;
"members slow") sleep 60 ;;
"members gone") exit 1 ;;
"nodes ") echo 'exe[1-4]' ;;
"groups ") echo even empty broken ;;
"of exe0002") echo even,other ;;
esac"""


@pytest.fixture
def nodedb(cli, hosts):
    """Writes a site whose source `db` runs NODEDB on a real SSH host."""
    hosts.program("nodedb", NODEDB)

    def configure(ttl="0s", **commands):
        commands = {
            "role": "server",
            "map": ["nodedb", "members", "$GROUP"],
            "all": ["nodedb", "nodes"],
            "list": ["nodedb", "groups"],
            "reverse": ["nodedb", "of", "$NODE"],
        } | commands
        groups = {"sources": {"db": {"cacheTtl": ttl, "exec": commands}}}
        cli.site(NODES, cluster={"groups": groups}, **hosts.settings())
        return lambda: (hosts.folder(SERVER) / "calls").read_text().splitlines()

    return configure


def test_an_exec_source_answers_for_groups(cli, nodedb):
    nodedb()
    assert cli.selected("@even") == "exe[0002,0004]"
    assert cli.selected("@db:nested") == "exe[0002,0004],gpu1"
    assert cli.selected("@db:*!@db:empty") == "exe[0001-0004]"
    assert cli.selected("@all&gpu*") == "gpu[1-2]"
    found = cli("node", "groups", "exe2", "--source", "db", "-o", "name")
    assert found.out.split() == ["@db:even", "@db:other"]


@pytest.mark.parametrize(
    ("group", "message"),
    [
        ("typo", "there is no group @db:typo"),
        ("gone", "there is no group @db:gone"),
        ("--help", "there is no group @db:--help"),
        ("broken", 'the group source "db" failed: nodedb: the database is locked'),
        ("bad", "is not a host name"),
    ],
)
def test_a_source_that_fails_or_prints_nothing_is_an_error(cli, nodedb, group, message):
    nodedb()
    assert message in cli.refusal("node", "select", f"exe1,@db:{group}")


def test_all_says_how_to_do_without_a_source_that_is_down(cli, nodedb):
    nodedb()
    down = ("--set", "hosts.server.options.ProxyCommand=false")
    result = cli("node", "select", "@all", *down)
    assert (result.code, "-n '*'" in result.err) == (3, True)
    assert cli.selected("*", *down) == "exe[0001-0004],gpu[1-2]"


def test_a_group_is_substituted_as_a_whole_argument(cli, nodedb):
    calls = nodedb()
    cli.refusal("node", "select", "@db:$(id);'x")
    assert calls()[0] == "members|$(id);'x|"


def test_a_group_inside_an_argument_is_refused(cli, nodedb):
    nodedb(map=["sh", "-c", "nodedb members $GROUP"])
    for command in (("node", "select", "@even"), ("config", "validate")):
        assert "$GROUP must be an argument of its own" in cli.refusal(*command)


def test_a_command_is_bounded_by_the_command_timeout(cli, nodedb):
    nodedb()
    message = cli.refusal("node", "select", "@db:slow", "--set", "fanout.commandTimeout=300ms")
    assert 'the group source "db" failed' in message


def test_an_answer_is_cached_by_context_host_and_command_until_its_time_is_up(
    cli, nodedb, hosts, monkeypatch
):
    calls = nodedb(ttl="1h")
    contexts = [{"name": name, "cluster": "test"} for name in "ab"]
    cli.write("config.yaml", document("Config", currentContext="a", contexts=contexts))

    def asks(expression, *argv):
        before = len(calls())
        cli.selected(expression, *argv)
        return len(calls()) - before

    cli.selected("@db:even")
    assert asks("@db:even") == 0
    assert asks("@db:nested") == 1
    assert asks("@db:even", "--context", "b") == 1
    assert asks("@db:even", "--set", "groups.sources.db.exec.map=[nodedb,members,$GROUP,x]") == 1
    assert cli.selected("@db:even", "--set", "hosts.server.host=127.70.0.2") == "exe[0002,0004]"
    assert (hosts.folder("127.70.0.2") / "calls").exists()
    later = exec_groups.time.time() + 3601
    monkeypatch.setattr(exec_groups, "time", SimpleNamespace(time=lambda: later))
    assert asks("@db:even") == 1


def test_without_a_cache_ttl_every_command_asks_again_but_only_once(cli, nodedb):
    calls = nodedb()
    for _ in range(2):
        cli.selected("@db:even,@even")
    assert calls() == ["members|even|"] * 2
