import pytest
from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.nodeset import NodeSetError, expand, fold, is_host

numbers = st.builds(str.zfill, st.integers(0, 120).map(str), st.integers(1, 4))
shapes = st.sampled_from(["n{}", "r{}n{}", "r{}-{}-ib", "{}x", "c{}s{}n{}", "login"])
names = st.sets(st.builds(str.format, shapes, numbers, numbers, numbers), min_size=1, max_size=40)


@given(names, st.booleans())
def test_folding_loses_no_name_and_no_zero(names, last_number_only):
    folded = fold(names, last_number_only=last_number_only)
    assert set(expand(folded)) == names
    assert set(NodeSet(folded, resolver=RESOLVER_NOGROUP)) == names


def test_folding_for_slurm_gives_one_bracket_at_the_end():
    assert fold(expand("r[1-2]-4"), last_number_only=True) == "r1-4,r2-4"
    assert fold(expand("r[1-2]n[1-3]"), last_number_only=True) == "r1n[1-3],r2n[1-3]"
    assert fold(expand("r[1-2]n[1-3]")) == "r[1-2]n[1-3]"


def test_operators_apply_left_to_right_and_white_space_is_a_union():
    assert expand("n[1-4] !n2\nn10 & n[1-3,10]") == ["n1", "n3", "n10"]


@pytest.mark.parametrize(
    "text", ["", "n1,", ",n1", "n1!!n2", "n[1-", "n1]", "n[]", "n[4-1]", "n[1-999999999]"]
)
def test_malformed_sets_are_errors(text):
    with pytest.raises(NodeSetError):
        expand(text)


@pytest.mark.parametrize("name", ["-oProxyCommand=x", "a b", "a;b", "../x", "10.1", "0x7f.1", "1"])
def test_only_host_names_and_addresses_are_hosts(name):
    assert not is_host(name)
