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
