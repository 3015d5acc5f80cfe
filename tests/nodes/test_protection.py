"""A protected machine is recognised by every name. Each command is a dry run."""

import pytest

from tests.harness import document

NODES = [
    {"nodes": "exe[01-03],wlm[01-02],1u01"},
    {"nodes": "wlm01", "address": "127.0.1.1", "bmcAddress": "127.0.2.1"},
]
RULES = {"rules": [{"fqdn": "{name}.hpc.invalid", "bmc": "{name}-bmc.mgmt.invalid"}]}
GROUPS = {"sources": {"sets": {"static": {"infra": "@gone,wlm01"}}}}
SPELLINGS = [
    "wlm1",
    "WLM01",
    "wlm01.hpc.invalid.",
    "wlm01-bmc",
    "wlm1-bmc.mgmt.invalid",
    "127.0.1.1",
    "::ffff:127.0.1.1",
    "127.0.2.1",
    "wlm*1",
]
OFF = ("bmc", "power", "off", "--dry-run", "-o", "nodeset", "-n")


@pytest.fixture
def site(cli):
    def write(*protected, nodes=NODES, naming=RULES, **spec):
        cli.environment["PASSWORD"] = "x"
        cli.site(
            nodes,
            naming=naming,
            safety={"protectedHosts": list(protected)},
            credentials={"bmc": {"username": "admin", "password": {"fromEnv": "PASSWORD"}}},
            bmc={"credential": "bmc", "order": ["redfish"]},
            **spec,
        )

    return write


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_any_name_protects_and_any_name_is_refused(cli, site, spelling):
    site(spelling)
    assert "protected: wlm01 " in cli.refusal(*OFF, "wlm[01-02]")
    site("wlm01")
    assert "protected: wlm01 " in cli.refusal(*OFF, spelling)


def test_a_name_that_starts_with_a_digit_has_a_short_form_too(cli, site):
    site("1u01-bmc")
    assert "protected: 1u01 " in cli.refusal(*OFF, "1u01")


@pytest.mark.parametrize("entry", ["wlm01,wml02", "wml02 wlm01", "wlm01,wml[01-02]"])
def test_one_mistyped_operand_refuses_every_change(cli, site, entry):
    site(entry)
    for command in ((*OFF, "exe01"), ("config", "validate")):
        assert 'no inventory and no role has a machine "wml' in cli.refusal(*command)


def test_a_range_may_be_wider_than_the_inventory(cli, site):
    site("wlm[01-09]")
    assert cli(*OFF, "exe01").out == "exe01\n"


@pytest.mark.parametrize(
    "entry", ["wlm01,@gone", "@gone,wlm01", "@infra", "wlm01!wml02", "wlm01&@gone", "wlm01,wml02"]
)
def test_an_emergency_spares_what_resolves_of_a_broken_entry(cli, site, entry):
    site(entry, cluster={"groups": GROUPS})
    assert "does not resolve" in cli.refusal(*OFF, "exe01")
    assert cli(*OFF, "exe01,wlm01", "--emergency").out == "exe01\n"


@pytest.mark.parametrize(
    ("protected", "named", "is_refused"),
    [
        ("head.a.invalid", "head", True),
        ("head", "head.a.invalid", True),
        ("head.a.invalid", "head.b.invalid", False),
        ("127.0.1.1", "::ffff:127.0.1.1", True),
        ("127.0.1.1", "127.0.1.2", False),
    ],
)
def test_without_rules_a_short_name_may_be_a_qualified_one(cli, site, protected, named, is_refused):
    site(protected, nodes=(), naming={})
    result = cli("exec", "--dry-run", "-n", named, "--", "true")
    assert (result.code, "protected" in result.err) == (2 * is_refused, is_refused)


def test_a_roles_host_in_protected_hosts_protects_the_node(cli, site):
    site("wlm01.a.invalid", naming={}, hosts={"slurm": {"host": "wlm01.a.invalid"}})
    assert "protected: wlm01 " in cli.refusal("exec", "--dry-run", "-n", "wlm1", "--", "true")


@pytest.mark.parametrize(
    "role",
    [
        {"host": "WLM01.hpc.invalid."},
        {"host": "wlm1.public.invalid"},
        {"host": "127.0.1.1"},
        {"host": "controller", "options": {"Hostname": "wlm01.hpc.invalid"}},
    ],
)
def test_a_roles_host_is_not_taken_down(cli, site, role):
    site(hosts={"slurm": role})
    assert "protected: wlm01 " in cli.refusal(*OFF, "wlm[01-02]")


def test_a_role_that_cannot_be_told_apart_does_not_stop_an_emergency(cli, site):
    nodes = [{"nodes": "n1.a.invalid,n1.b.invalid,exe01"}]
    site(nodes=nodes, hosts={"a": {"host": "n1"}, "b": {"host": "a..b"}})
    assert cli(*OFF, "@all", "--emergency").out == "exe01\n"


def test_a_bmc_that_is_also_another_nodes_is_not_switched(cli, site):
    site(nodes=[*NODES, {"nodes": "exe01", "bmcAddress": "exe02-bmc.mgmt.invalid"}])
    assert "belongs to several nodes: exe[01-02]" in cli.refusal(*OFF, "exe01")
    assert cli(*OFF, "exe03").code == 0


def test_naming_a_cluster_does_not_shed_the_protection_of_its_context(cli, site):
    site(cluster={})
    context = {"name": "prod", "cluster": "test", "overrides": {"safety.protectedHosts": ["wlm01"]}}
    cli.write("config.yaml", document("Config", contexts=[context]))
    assert "name its context: prod" in cli.refusal(*OFF, "wlm01", "--context", "test")
