import pytest

NODES = [
    {"nodes": "exe[0001-0004]", "rack": "R01", "address": "10.0.2.[1-4]"},
    {"nodes": "exe[0005-0010]", "rack": "R02"},
]


@pytest.fixture
def site(clusterctl):
    rules = [{"fqdn": "{name}.hpc.example", "bmc": "{name}.bmc.example"}]
    clusterctl.site(NODES, naming={"rules": rules})
    return clusterctl


@pytest.mark.parametrize("name", ["exe0001", "EXE1", "exe0001.hpc.example.", "10.0.2.1", "R01"])
def test_rack_by_any_name_of_a_node_or_by_its_own(site, name):
    result = site("node", "rack", name, "-o", "json")
    assert result.json() == [{"rack": "R01", "nodes": "exe[0001-0004]", "count": 4}]


def test_all_racks(site):
    assert site("node", "rack", "-o", "jq=.[].rack").out == "R01\nR02\n"


def test_list(site):
    assert site("node", "list", "exe2", "-o", "json").by_node("bmc") == {
        "exe0002": "exe0002.bmc.example"
    }


def test_select_prints_the_bare_answer(site):
    assert site("node", "select", "@rack:R01!exe1").out == "exe[0002-0004]\n"
    assert site("node", "select", "@all", "--count").out == "10\n"
    assert site("node", "select", "-n", "-", "--expand", input="exe2\nexe1\n").out == (
        "exe0001\nexe0002\n"
    )


@pytest.mark.parametrize("expression", ["", "@rack:R9", "@nope", "@all!exe99", "gpu*", "exe1,"])
def test_a_mistake_never_becomes_a_set(site, expression):
    result = site("node", "select", "-n", expression, env={"CLUSTERCTL_NODES": "exe1"})
    assert (result.code, result.out) == (2, "")


def test_describe_shows_the_names_the_place_and_the_groups(site):
    lines = site("node", "describe", "exe2").out.splitlines()
    assert dict(line.replace(":", "", 1).split(None, 1) for line in lines) == {
        "node": "exe0002",
        "host": "exe0002.hpc.example",
        "bmc": "exe0002.bmc.example",
        "rack": "R01",
        "address": "10.0.2.2",
        "attributes": "rack=R01",
        "groups": "@rack:R01",
    }
    assert "not in the inventory: exe99" in site("node", "describe", "exe99").err


def test_attrs(site, cli):
    assert cli("node", "attrs", "-o", "json").json() == [
        {"key": "rack", "count": 10, "values": ["R01", "R02"]}
    ]
    assert cli("node", "attrs", "rack", "-n", "exe[4-6]", "-o", "json").json() == [
        {"value": "R01", "count": 1, "nodes": "exe0004"},
        {"value": "R02", "count": 2, "nodes": "exe[0005-0006]"},
    ]
    assert 'did you mean "rack"?' in cli.refusal("node", "attrs", "rak")


def test_groups(cli):
    cli.site(NODES, cluster={"groups": {"sources": {"s": {"static": {"odd": "exe[1,5]"}}}}})
    assert cli("node", "groups", "-o", "json").json() == [
        {"group": "@s:odd", "count": 2, "nodes": "exe[0001,0005]"},
        {"group": "@rack:R01", "count": 4, "nodes": "exe[0001-0004]"},
        {"group": "@rack:R02", "count": 6, "nodes": "exe[0005-0010]"},
    ]
    assert cli("node", "groups", "exe[4-5]", "-o", "json").by_node("groups") == {
        "exe0004": ["@rack:R01"],
        "exe0005": ["@s:odd", "@rack:R02"],
    }


def test_fqdn_folds_the_names_that_it_prints(site):
    assert site("node", "fqdn", "exe[1-2]", "-o", "nodeset").out == "exe[0001-0002].hpc.example\n"
