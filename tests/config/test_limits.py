"""Input past a limit is refused within two seconds of processor time and 200 MB."""

import resource
import subprocess

import pytest

from tests.harness import PROGRAM, finish
from tests.in_process import typed

BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(50))
FILES = {
    "alias bomb": (BOMB, "aliases expand to more than"),
    "merge bomb": (
        "a0: &a0 {x: 1}\n"
        + "".join(f"a{n + 1}: &a{n + 1} {{<<: *a{n}, k{n}: *a{n}}}\n" for n in range(50)),
        "aliases expand to more than",
    ),
    "long text aliased": (f"a: &a {'x' * 10**6}\nb: [{'*a,' * 10**4}]", "aliases expand"),
    "alias of itself": ("a: &a [*a]", "has no anchor before it"),
    "deep brackets": ("[" * 10**5 + "]" * 10**5, "more than 64 levels"),
    "deep blocks": ("- " * 10**4 + "x", "more than 64 levels"),
    "deep path": (typed("Config", f"profiles:\n  p:\n    ? {'a.' * 5000}a\n    : 1"), "64 levels"),
    "huge entry": (
        typed("NodeInventory", "spec: {nodes: [{nodes: 'n[1-999999999]'}]}"),
        "at most 1,000,000",
    ),
    "huge entries": (
        typed("NodeInventory", "spec: {nodes: [{nodes: 'a[1-900000]'}, {nodes: 'b[1-900000]'}]}"),
        "at most 1,000,000",
    ),
    "huge addresses": (
        typed("NodeInventory", "spec: {nodes: [{nodes: n1, address: '[1-999].[1-999].[1-9].1'}]}"),
        "at most 1,000,000",
    ),
}
NODE_SETS = {
    "n[1-999999999]": "at most 1,000,000",
    "r[1-1001]n[1-1000]": "at most 1,000,000",
    "a[1-900000],b[1-900000]": "at most 1,000,000",
    "n[1-900000]!n[1-999999999]": "at most 1,000,000",
    "@rack:R[1-999999999]": "at most 1,000,000",
    "n[1-900000]*": "more than 1,000 wildcards",
    "x" * 5000 + "[1-900000]": "too long for a host name",
}


def refusal_within_limits(clusterctl, *argv):
    def limit():
        resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
        resource.setrlimit(resource.RLIMIT_DATA, (200 * 10**6,) * 2)

    process = subprocess.Popen(
        [*PROGRAM, *argv],
        env=clusterctl.environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=limit,
    )
    result = finish(process)
    assert result.code == 2, result
    return result.err


@pytest.mark.parametrize("case", FILES)
def test_file(clusterctl, case):
    content, message = FILES[case]
    clusterctl.write("site.yaml", content)
    assert message in refusal_within_limits(clusterctl, "config", "validate")


def test_file_larger_than_64_mib(clusterctl):
    with clusterctl.write("site.yaml").open("wb") as stream:
        stream.truncate(64 * 2**20 + 1)
    assert "larger than 64 MiB" in refusal_within_limits(clusterctl, "config", "validate")


@pytest.mark.parametrize("expression", NODE_SETS, ids=lambda text: text[-24:])
def test_node_set(clusterctl, expression):
    assert NODE_SETS[expression] in refusal_within_limits(clusterctl, "node", "select", expression)


def test_groups_count_before_a_range_beside_them_is_expanded(clusterctl):
    clusterctl.site([{"nodes": "exe[1-8]"}])
    refusal = refusal_within_limits(clusterctl, "node", "select", "n[1-999999],@all")
    assert "at most 1,000,000" in refusal
