import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from clusterctl.errors import UsageError
from clusterctl.output.formats import formatter
from clusterctl.output.report import Report

REPORT = Report(
    [{"node": "n1", "state": "On", "note": "=cmd()"}, {"node": "n2", "state": "\x1b[2J\u202e"}],
    ("node", "state"),
)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("table", "NODE  STATE\nn1    On\nn2    \\x1b[2J\\u202e\n"),
        ("csv", "node,state,note\nn1,On,'=cmd()\nn2,\\x1b[2J\\u202e,\n"),
        ("nodeset", "n[1-2]\n"),
        ("name", "n1\nn2\n"),
        ("jq=.[].state", "On\n\\x1b[2J\\u202e\n"),
    ],
)
def test_format(name, expected):
    assert formatter(name)(REPORT) == expected


def test_wide_adds_the_other_keys():
    assert formatter("wide")(REPORT).split("\n")[0].split() == ["NODE", "STATE", "NOTE"]


def test_yaml_quotes_what_older_readers_take_for_a_boolean():
    assert 'state: "On"' in formatter("yaml")(REPORT)


@given(st.text())
def test_json_and_yaml_keep_any_text_and_show_no_control_character(text):
    report = Report([{"text": text}])
    for name, load in (("json", json.loads), ("yaml", YAML(typ="safe", pure=True).load)):
        printed = formatter(name)(report)
        assert load(printed) == report.data
        assert printed.replace("\n", "").isprintable()


@pytest.mark.parametrize("name", ["jsn", "jq=.["])
def test_an_unusable_format_fails_before_anything_runs(name):
    with pytest.raises(UsageError):
        formatter(name)


@pytest.mark.parametrize("count", [0, 200, 401])
def test_a_long_list_is_one_yaml_document(count):
    rows = [{"node": f"n{number}", "stdout": "a\n\n"} for number in range(count)]
    assert YAML(typ="safe").load(formatter("yaml")(Report(rows))) == rows
