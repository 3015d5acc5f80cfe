"""Layers, overrides, profiles, paths and types."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.config.layers import VARIABLES
from clusterctl.config.merge import merge, nested
from clusterctl.value import Value
from tests.harness import document
from tests.in_process import typed


def context(**fields):
    return {"name": "c", "cluster": "test", **fields}


def test_each_layer_wins_over_those_before_it(cli):
    cli.site(fanout={"max": 1}, cluster={"overrides": {"fanout.max": 2}})
    cli.write("desk.yaml", document("Workstation", spec={"overrides": {"fanout.max": 3}}))
    contexts = [context(overrides={"fanout.max": 4})]
    cli.write("c.yaml", document("Config", contexts=contexts, profiles={"p": {"fanout.max": 5}}))
    found = cli.explained(
        "fanout.max", "--profile", "p", "--set", "fanout.max=7", env={"CLUSTERCTL_FANOUT": "6"}
    )
    assert [(each["value"], each["layer"]) for each in (found, *found["overrode"])] == [
        (7, "command line"),
        (6, "environment"),
        (5, "profile"),
        (4, "context"),
        (3, "workstation"),
        (2, "cluster"),
        (1, "site"),
        (64, "defaults"),
    ]


def test_the_overrides_of_a_cluster_or_workstation_win_over_its_own_fields(cli):
    cli.site(cluster={"overrides": {"slurm.lookBack": "2h"}, "slurm": {"lookBack": "3h"}})
    spec = {"overrides": {"workstation.host": "b"}, "host": "a"}
    cli.write("desk.yaml", document("Workstation", spec=spec))
    assert (cli.setting("slurm.lookBack"), cli.setting("workstation.host")) == ("2h", "b")


def test_each_value_remembers_its_file_line_and_column(cli):
    path = cli.write("site.yaml", typed("Site", "spec:\n  fanout:\n    max: 3"))
    assert cli.explained("fanout.max")["source"] == f"{path}:6:10"


def test_mappings_merge_and_lists_replace(cli):
    overrides = {"domains": {"b": "b.example"}, "naming.rules": [{"fqdn": "{name}.x"}]}
    rules = [{"fqdn": "{name}.y", "bmc": "b"}] * 2
    cli.site(domains={"a": "a.example"}, naming={"rules": rules}, cluster={"overrides": overrides})
    assert cli.setting("domains") == {"a": "a.example", "b": "b.example"}
    assert cli.setting("naming.rules") == [{"fqdn": "{name}.x"}]


@pytest.mark.parametrize("table", [{"safety.confirmAbove": 4}, {"safety": {"confirmAbove": 4}}])
def test_a_dotted_path_and_a_mapping_mean_the_same_and_touch_no_neighbour(cli, table):
    cli.site(safety={"protectedHosts": ["wlm01"]}, cluster={"overrides": table})
    assert cli.setting("safety.confirmAbove") == 4
    assert cli.setting("safety.protectedHosts") == ["wlm01"]


def test_only_the_keys_at_the_top_of_a_table_are_split_at_dots(cli):
    cli.site(cluster={"overrides": {"workstation.addresses": {"nvidia.com/gpu": "1"}}})
    assert cli.setting("workstation.addresses") == {"nvidia.com/gpu": "1"}
    assert cli.setting("workstation.addresses.nvidia.com/gpu") == "1"


def test_a_layer_is_validated_before_a_later_one_can_hide_its_mistake(cli):
    cli.site(fanout={"max": "many"}, cluster={"overrides": {"fanout.max": 2}})
    assert "spec.fanout.max: must be a whole number" in cli.refusal("config", "view")


def test_overrides_are_checked_in_every_context_with_the_case_they_were_written_in(cli):
    cli.site(cluster={})
    contexts = [context(), context(name="other", overrides={"safety.protectedhosts": []})]
    cli.write("c.yaml", document("Config", currentContext="c", contexts=contexts))
    assert 'did you mean "protectedHosts"?' in cli.refusal("node", "select", "n1")


@pytest.mark.parametrize("value", [None, "x", [1], {"a": 1}, 1.5, True])
def test_an_override_of_the_wrong_type_is_refused_null_included(cli, value):
    cli.site(cluster={"overrides": {"fanout.max": value}})
    assert "spec.overrides.fanout.max: must be a whole number" in cli.refusal("config", "view")


@pytest.mark.parametrize(
    "assignment",
    [
        "fanout.max=null",
        "fanout.max=",
        "fanout.max=0",
        "Fanout.max=1",
        "slurm.role=null",
        "=1",
        "x",
    ],
)
def test_set_is_checked_like_an_override(cli, assignment):
    assert cli.refusal("node", "select", "n1", "--set", assignment).count("--set") >= 1


@pytest.mark.parametrize(
    ("assignment", "value"),
    [
        ("safety.slurmAware=false", False),
        ("bmc.order=[ipmi]", ["ipmi"]),
        ("bmc.redfish.minTlsVersion=1.0", "1.0"),
        ("naming.bmcPrefix=007", "007"),
        ("slurm.exempt=@all!n[1-2]", "@all!n[1-2]"),
        ("domains={a: b.example}", {"a": "b.example"}),
    ],
)
def test_set_reads_a_value_as_its_field_wants_it(cli, assignment, value):
    assert cli.setting(assignment.partition("=")[0], "--set", assignment) == value


@pytest.mark.parametrize("variable", VARIABLES)
def test_each_variable_sets_its_field(cli, variable):
    text = "7" if "FANOUT" in variable else "7s" if "TIMEOUT" in variable else "/x"
    found = cli.explained(VARIABLES[variable], env={variable: text})
    assert (str(found["value"]), found["source"]) == (text, f"${variable}")


def test_a_bad_variable_is_named(cli):
    message = cli.refusal("node", "select", "n1", env={"CLUSTERCTL_FANOUT": "x"})
    assert message.startswith("$CLUSTERCTL_FANOUT: fanout.max: ")


def test_a_path_in_any_document_starts_at_the_site_and_one_from_outside_at_the_cwd(cli, tmp_path):
    cli.site()
    desk = tmp_path / "desk.yaml"
    desk.write_text(document("Workstation", spec={"overrides": {"ssh.knownHostsFile": "keys"}}))
    path = "ssh.knownHostsFile"
    assert cli.setting(path, "--config", desk) == f"{cli.directory}/keys"
    assert cli.setting(path, "--set", f"{path}=keys") == f"{tmp_path}/keys"
    assert cli.setting(path, env={"CLUSTERCTL_KNOWN_HOSTS": "keys"}) == f"{tmp_path}/keys"


def test_with_no_site_a_path_starts_at_its_own_document(cli):
    cli.write("desk.yaml", document("Workstation", spec={"identities": ["key"]}))
    assert cli.setting("workstation.identities") == [f"{cli.directory}/key"]


def test_a_tilde_is_expanded_and_absolute_remote_and_bare_program_paths_stay(cli, home):
    ssh = {"include": ["~/a", "/b"], "binary": "ssh", "scpBinary": "bin/scp"}
    cli.site(ssh=ssh, services={"dhcp": {"configPath": "dhcpd.conf"}})
    assert cli.setting("ssh.include") == [f"{home}/a", "/b"]
    assert cli.setting("ssh.binary") == "ssh"
    assert cli.setting("ssh.scpBinary") == f"{cli.directory}/bin/scp"
    assert cli.setting("services.dhcp.configPath") == "dhcpd.conf"


@pytest.mark.parametrize("value", [30, "30", "5 m", "-1s"])
def test_a_duration_needs_its_unit(cli, value):
    cli.site(ssh={"connectTimeout": value})
    assert "a duration with a unit" in cli.refusal()


def test_a_number_with_a_leading_zero_is_text(cli):
    body = "spec: {services: {cinc: {secrets: [{target: /k, source: k.age, mode: 0600}]}}}"
    cli.write("site.yaml", typed("Site", body))
    assert cli.setting("services.cinc.secrets[0].mode") == "0600"


def test_profiles_of_one_name_merge_in_layer_order(cli):
    both = {"fanout.max": 1, "safety.confirmAbove": 1, "safety.powerOnBatch": 1}
    cli.site(profiles={"p": both}, cluster={"profiles": {"p": {"safety.confirmAbove": 2}}})
    cli.write("a.yaml", document("Config", profiles={"p": {"fanout.max": 3}}))
    env = {"CLUSTERCTL_PROFILE": "p"}
    assert [cli.setting(path, env=env) for path in both] == [3, 2, 1]
    assert cli.setting("fanout.max") == 64


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"profiles": {"inner": {}}}, "profiles.p.profiles: unknown field"),
        ({"fanout.mx": 1}, 'did you mean "max"?'),
        ({"slurm.organization": "${UNSET}"}, "UNSET is not set"),
    ],
)
def test_a_profile_cannot_nest_and_is_checked_whether_selected_or_not(cli, table, message):
    cli.site(profiles={"p": table})
    assert message in cli.refusal("node", "select", "n1")


def test_an_unknown_profile_is_an_error(cli):
    cli.site(profiles={"gentle": {}})
    for command in (("node", "select", "n1"), ("config", "validate")):
        assert 'did you mean "gentle"?' in cli.refusal(*command, "--profile", "gentl")


keys = st.sampled_from("abc")
leaves = st.integers(0, 3) | st.lists(st.integers(0, 3), max_size=2)
trees = st.dictionaries(
    keys, st.recursive(leaves, lambda inner: st.dictionaries(keys, inner), max_leaves=6)
)


def overlaid(earlier, later):
    if not (isinstance(earlier, dict) and isinstance(later, dict)):
        return later
    return earlier | {key: overlaid(earlier.get(key), value) for key, value in later.items()}


@given(trees, trees)
def test_merging_keeps_the_later_value_with_its_origin_and_changes_no_input(first, second):
    earlier, later = Value.of(first, "earlier"), Value.of(second, "later")
    merged = merge(earlier, later)
    assert merged.plain() == overlaid(first, second)
    assert (earlier.plain(), later.plain()) == (first, second)
    for path, leaf in merged.leaves():
        assert leaf.file == ("later" if later.get(*path) else "earlier")


@given(trees.filter(bool))
def test_a_tree_written_as_dotted_paths_is_the_same_tree(tree):
    table = {".".join(path): leaf for path, leaf in Value.of(tree).leaves()}
    assert nested(Value(table)).plain() == tree
