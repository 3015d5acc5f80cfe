"""The rules of a NodeInventory, and of the names that follow from it."""

import pytest

from tests.harness import document
from tests.in_process import typed


def entries(cli, *lines):
    """Entry N stands on line N + 6."""
    body = "spec:\n  nodes:\n" + "".join(f"  - {{{line}}}\n" for line in lines)
    return cli.write("nodes.yaml", typed("NodeInventory", body))


def test_a_later_entry_refines_an_earlier_one_and_both_the_defaults(cli):
    nodes = [
        {"nodes": "n[1-2]", "attributes": {"class": "exe", "os": "el8"}},
        {"nodes": "n1", "attributes": {"class": "gpu"}, "bootPath": "/b"},
    ]
    spec = {"defaults": {"attributes": {"os": "el9", "site": "x"}}, "nodes": nodes}
    cli.write("nodes.yaml", document("NodeInventory", spec=spec))
    assert cli.node("n1")["attributes"] == {"os": "el8", "site": "x", "class": "gpu"}
    assert (cli.node("n1")["bootPath"], cli.node("n2")["bootPath"]) == ("/b", None)


def test_another_spelling_of_a_host_is_refused_with_both_entries_and_the_spelling(cli):
    path = entries(cli, "nodes: 'exe[0001-1024]'", "nodes: exe1")
    assert cli.refusal() == (
        f'{path}:7:13: spec.nodes[1].nodes: "exe1" is the host that {path}:6:13 calls "exe0001";'
        ' write it as "exe0001"\n'
    )


def test_a_name_in_upper_case_is_refused_with_its_spelling(cli):
    entries(cli, "nodes: EXE0001")
    assert 'write "EXE0001" as "exe0001"' in cli.refusal()


@pytest.mark.parametrize("nodes", ["'@all'", "'n*'", "'-oX'", "'a/b'", "'n1!n1'", "'n[1-'"])
def test_an_entry_names_hosts(cli, nodes):
    entries(cli, f"nodes: {nodes}")
    assert "spec.nodes[0].nodes: " in cli.refusal()


def test_rack_and_level_are_attributes_and_either_spelling_sets_both(cli):
    entries(cli, "nodes: 'n[1-2]', rack: R02, level: 3", "nodes: n2, attributes: {rack: R05}")
    assert (cli.selected("@rack:R05"), cli.selected("@level:3")) == ("n2", "n[1-2]")
    assert cli("node", "rack", "n2", "-o", "jq=.[].rack").out == "R05\n"


def test_a_field_and_its_attribute_must_agree(cli):
    entries(cli, "nodes: n1, rack: R1, attributes: {rack: R2}")
    assert 'is "R1", but the attribute rack is "R2"' in cli.refusal()


def test_unquoted_values_keep_the_text_that_was_typed(cli):
    entries(cli, "nodes: n1, rack: 01, level: 2, cid: 007, attributes: {v: 1.10, gpu: True}")
    node = cli.node("n1")
    assert node["attributes"] == {"rack": "01", "level": "2", "v": "1.10", "gpu": "True"}
    assert node["cid"] == "007"


@pytest.mark.parametrize(
    "field", ["address: 10.0.0.1", "bmcAddress: bmc1", "cid: 1", "macs: [00:11:22:33:44:55]"]
)
def test_a_field_of_one_machine_needs_an_entry_of_one_node(cli, field):
    entries(cli, f"nodes: 'n[1-2]', {field}")
    assert "describes one machine, but the entry names 2 nodes" in cli.refusal()


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("address: 10.0.0.1", "address: 10.0.0.1"),
        ("address: 10.0.0.1", "bmcAddress: 10.0.0.1"),
        ("address: 'fd00::1'", "address: 'FD00:0::1'"),
        ("bmcAddress: bmc.example", "bmcAddress: BMC.example."),
        ("cid: 1", "cid: '1'"),
        ("macs: [00:11:22:aa:bb:cc]", "macs: [00-11-22-AA-BB-CC]"),
        ("macs: [001122aabbcc]", "macs: [0011.22aa.bbcc]"),
    ],
)
def test_no_two_nodes_share_a_value_however_it_is_written(cli, first, second):
    path = entries(cli, f"nodes: n1, {first}", f"nodes: n2, {second}")
    message = cli.refusal()
    assert message.startswith(f"{path}:7:")
    assert f"of n1 ({path}:6:" in message


@pytest.mark.parametrize(
    "field",
    [
        "address: 10.0.0.1/24",
        "address: 'fe80::1%eth0'",
        "address: n1.example",
        "address: 10.0.0.010",
        "bmcAddress: 'https://bmc'",
        "bmcAddress: 10.0.0.256",
        "macs: [00:11:22:33:44]",
        "macs: [00:11:22:33:44:55:66:77]",
    ],
)
def test_addresses_and_macs_must_be_well_formed(cli, field):
    entries(cli, f"nodes: n1, {field}")
    assert f"spec.nodes[0].{field.partition(':')[0]}: " in cli.refusal()


def test_the_rules_are_judged_on_what_the_inventory_ends_up_holding(cli):
    entries(
        cli,
        "nodes: n1, address: 10.0.0.1, bmcAddress: to be decided",
        "nodes: n2, address: 10.0.0.1",
        "nodes: n1, address: 10.0.0.2, bmcAddress: bmc1",
    )
    assert cli.selected("10.0.0.1") == "n2"


def test_ranges_are_paired_in_the_order_in_which_they_are_written(cli):
    entries(
        cli,
        "nodes: 'z1,a[10,8-9]', address: '10.0.[2,1].[1-2]', bmcAddress: 'b[20,01-03]',"
        " level: '[1,1,2,2]'",
    )
    rows = cli("node", "list", "-o", "json").json()
    assert [(row["node"], row["address"], row["bmc"], row["level"]) for row in rows] == [
        ("a8", "10.0.1.1", "b02", "2"),
        ("a9", "10.0.1.2", "b03", "2"),
        ("a10", "10.0.2.2", "b01", "1"),
        ("z1", "10.0.2.1", "b20", "1"),
    ]


def test_a_range_must_be_as_long_as_the_node_set(cli):
    entries(cli, "nodes: 'n[1-4]', address: '10.0.0.[1-3]'")
    assert "has 3 values for 4 nodes" in cli.refusal()


def test_a_copied_range_is_one_mistake(cli):
    entries(cli, *(f"nodes: '{p}[1-40]', address: '10.0.0.[1-40]'" for p in "ab"))
    assert len(cli.refusal().splitlines()) == 1


@pytest.mark.parametrize(
    "entry",
    [
        "rack: R1",
        "nodes: ''",
        "nodes: 1",
        "nodes: n1, rack: null",
        "nodes: n1, level: [1-4]",
        "nodes: n1, macs: x",
        "nodes: n1, attributes: {a: [b]}",
        "nodes: n1, Rack: R1",
    ],
)
def test_the_quick_check_of_entries_passes_nothing_that_the_schema_refuses(cli, entry):
    entries(cli, "nodes: n0", entry)
    (line,) = cli.refusal().splitlines()
    assert "spec.nodes[1]" in line


def names(cli, rules, *nodes):
    cli.site(nodes, domains={"hpc": "hpc.example"}, naming={"bmcPrefix": "b-", "rules": rules})


def test_templates_take_the_name_the_prefix_and_domains_in_lower_case(cli):
    names(cli, [{"fqdn": "{name}.{domains.hpc}", "bmc": "{bmcPrefix}{name}.{domains.hpc}"}])
    assert cli("node", "fqdn", "N[1-2]").out == "n1.hpc.example\nn2.hpc.example\n"
    assert cli("node", "fqdn", "N1", "--bmc").out == "b-n1.hpc.example\n"


def test_a_template_with_an_unset_domain_is_reported(cli):
    names(cli, [{"fqdn": "{name}.{domains.hcp}"}])
    for command in (("node", "fqdn", "n1"), ("config", "validate")):
        assert "naming.rules[0].fqdn: {domains.hcp} is not set" in cli.refusal(*command)


@pytest.mark.parametrize("pattern", ["n[0-9]", "n[[:digit:]]", "x|n."])
def test_a_pattern_must_match_the_whole_short_name(cli, pattern):
    names(cli, [{"match": {"pattern": pattern}, "fqdn": "{name}.a"}, {"fqdn": "{name}.b"}])
    assert cli("node", "fqdn", "N1,n12,xn1").out.split() == ["n1.a", "n12.b", "xn1.b"]


@pytest.mark.parametrize(
    "rules",
    [
        [{"fqdn": "{name}.a"}, {"bmc": "b-{name}"}],
        [{"match": {"prefixes": ["x"]}, "bmc": "b-{name}"}],
        [{"fqdn": "{name}.a", "bmc": "{name}"}],
        [{"fqdn": "{name}.a", "bmc": "{name}.A."}],
    ],
    ids=["the first rule has none", "no rule matches", "its short name", "its host name"],
)
def test_a_node_without_a_bmc_name_is_refused_unless_it_has_a_bmc_address(cli, rules):
    names(cli, rules, {"nodes": "n1"}, {"nodes": "n2", "bmcAddress": "10.0.0.2"})
    assert "gives a BMC for n1" in cli.refusal("node", "fqdn", "@all", "--bmc")
    assert cli("node", "fqdn", "n2", "--bmc").out == "10.0.0.2\n"


def test_bmc_address_wins_over_the_naming_rules(cli):
    names(cli, [{"bmc": "b-{name}"}], {"nodes": "n1", "bmcAddress": "other.example"})
    assert cli.node("n1")["bmc"] == "other.example"
