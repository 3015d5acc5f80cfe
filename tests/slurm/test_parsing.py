"""What the lab's Slurm cannot be made to say."""

import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.config.model.nodes import Naming
from clusterctl.errors import Failed, UsageError
from clusterctl.nodes.inventory import Inventory, Node
from clusterctl.nodes.machines import Machines
from clusterctl.nodes.naming import Names
from clusterctl.nodeset import expand
from clusterctl.slurm import accounting
from clusterctl.slurm.clients import Clients, host_lists
from clusterctl.slurm.reasons import checked_reason
from clusterctl.slurm.state import STATE_GROUPS, NodeState, split_state
from clusterctl.ssh.command import Completed

TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0") | st.sampled_from("|\n\x1f'"))


def local_shell(script):
    done = subprocess.run(["sh"], input=script, capture_output=True)
    return Completed(done.returncode, b"Welcome!\n" + done.stdout, done.stderr)


@given(st.lists(st.tuples(TEXT, TEXT, TEXT), max_size=4))
def test_any_text_survives_the_script_and_the_separator(records):
    clients = Clients(local_shell)
    output = "".join(clients.format(*record) + "\n" for record in records)
    assert clients.records(clients.read(["printf", "%s", output])[0], 3) == records


@pytest.mark.parametrize("output", ["a{0}\n", "a{0}b{0}c{0}\n", "a{0}b{0}\ncut"])
def test_a_wrong_field_count_is_an_error(output):
    clients = Clients(local_shell)
    with pytest.raises(Failed, match="2 fields"):
        clients.records(output.format(clients.separator), 2)


def test_only_sacctmgrs_last_field_may_hold_a_bar():
    assert accounting.records("a|b|c\nd|\ne||\n", 2) == [["a", "b|c\nd"], ["e", ""]]
    with pytest.raises(Failed, match="2 fields"):
        accounting.records("a|b|\nc|\n", 2)


@pytest.mark.parametrize(
    ("text", "label", "groups"),
    [
        ("idle~", "idle+powered_down", "idle"),
        ("IDLE+CLOUD+NEW_FLAG", "idle+cloud+new_flag", "idle"),
        ("idle*", "idle+not_responding", "defect"),
        ("idle+", "idle+completing", "alloc"),
        ("mixed-", "mixed+planned", "alloc"),
        ("allocated#", "allocated+powering_up", "alloc"),
        ("down$@", "down+maintenance+reboot_requested", "down defect"),
        ("down^", "down+reboot_issued", "down defect"),
        ("idle!%", "idle+power_down+powering_down", "idle"),
        ("MIXED+DRAIN", "mixed+drain", "alloc drain draining defect"),
        ("hibernating", "hibernating", "alloc"),
    ],
)
def test_marks_and_new_flags_are_kept_and_an_unknown_state_is_busy(text, label, groups):
    node = NodeState(("n1",), *split_state(text))
    assert node.label == label
    assert [name for name, belongs in STATE_GROUPS.items() if belongs(node)] == groups.split()
    assert node.busy == ("alloc" in groups)


def test_host_lists_have_one_bracket_at_the_end_and_come_in_chunks():
    assert host_lists(["r1-4", "r2-4", "a1b", "a2b"]) == ["a1b,a2b,r1-4,r2-4"]
    names = expand("r[1-30]n[001-100]")
    assert len(host_lists(names)) > 1
    assert expand(",".join(host_lists(names))) == names


def reason(text):
    inventory = Inventory({name: Node(name) for name in ("exe0001", "store")})
    return checked_reason(text, Machines(inventory, lambda: Names(Naming(), {})), ["exe0001"])


@pytest.mark.parametrize(
    "text",
    [
        "",
        "  ",
        "a\nb",
        "a\x1b",
        "exe1",
        "EXE0099",
        "store",
        "gpu[1-4]",
        "@rack:R1",
        "exe*",
        "exe1 exe2",
    ],
)
def test_a_bad_reason_is_refused(text):
    with pytest.raises(UsageError, match="the reason"):
        reason(text)


@pytest.mark.parametrize("text", ["DIMM", "INC12345", "[urgent]", "swap with exe1", "hot!", "why?"])
def test_a_good_reason_passes(text):
    assert reason(text) == text
