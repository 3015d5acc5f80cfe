"""Files as people save them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from clusterctl.errors import ConfigError
from clusterctl.output.yaml_text import yaml_text
from clusterctl.yamlfile import parse

CLEAN = "a:\n  b: [x, ü]\n  c: |\n    one\n    two\n---\nd: 1\n"
DATA = [{"a": {"b": ["x", "ü"], "c": "one\ntwo\n"}}, {"d": 1}]
SAVED = {
    "clean": CLEAN.encode(),
    "byte order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CRLF": CLEAN.replace("\n", "\r\n").encode(),
    "no final newline": CLEAN.rstrip().encode(),
    "empty documents": f"---\n# none\n---\n{CLEAN}---\n---\n".encode(),
    "directive and end mark": f"%YAML 1.2\n---\n{CLEAN}...\n".encode(),
}


def load(content):
    content = content.encode() if isinstance(content, str) else content
    return [document.plain() for document in parse(content, "f.yaml")]


@pytest.mark.parametrize("form", SAVED)
def test_every_way_to_save_a_file_gives_the_same(form):
    assert load(SAVED[form]) == DATA


def test_own_keys_win_over_merged_ones_and_earlier_merges_over_later():
    (data,) = load("a: &a {x: 1, y: 1}\nb: &b {y: 2, z: 2}\nc: {x: 3, <<: [*a, *b]}")
    assert data["c"] == {"x": 3, "y": 1, "z": 2}


def test_colons_and_question_marks_are_text_within_brackets():
    assert load('[00:11:22:33:44:55, {u: http://h/x?y=1}, ::1, n?, {"a":1}]') == [
        ["00:11:22:33:44:55", {"u": "http://h/x?y=1"}, "::1", "n?", {"a": 1}]
    ]


def test_only_plain_numbers_and_true_and_false_are_not_text():
    assert load("[0600, 1e3, 0x1f, no, on, 12:30, 2024-01-02, 0, -1, 1.5, true, ~]") == [
        ["0600", "1e3", "0x1f", "no", "on", "12:30", "2024-01-02", 0, -1, 1.5, True, None]
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a:\n\tb: 1", "2:1: a tab cannot indent"),
        ("a: 1\nb: 2\na: 3", '3:1: the key "a" is already on line 1'),
        ("a: @rack:R1", "1:4: a value that starts with @ needs quotes"),
        ("a: [exe[1-4]]", "1:8: a node set with brackets needs quotes"),
        ("a: [${X}]", "1:6: a variable needs quotes"),
        ("a:\n  b: {name}.example", "2:12: a template that starts with { needs quotes"),
        ("a: 1\nb:\xa02\nc: 3", "2: holds a no-break space"),
        ("a:\xa01\nb: 2", "1: holds a no-break space"),
        ("```yaml\na: 1", "1:1: a line cannot start with `"),
        ("a: %h", "1:4: a value that starts with % needs quotes"),
        ("a: *nodes", "1:4: this alias has no anchor"),
        ("a: !exe1", "1:4: a value that starts with ! needs quotes"),
        ("a: 1\nb: \x1b", "2: holds a control character"),
        ("a: 1\nb: ü".encode("latin-1"), "2: is not UTF-8"),
    ],
)
def test_a_slip_is_told_with_its_place_and_its_cure(content, message):
    with pytest.raises(ConfigError) as raised:
        load(content)
    assert str(raised.value).startswith(f"f.yaml:{message}")


def test_an_error_does_not_quote_the_line():
    with pytest.raises(ConfigError) as raised:
        load('password: "hunter2\nnext: [')
    assert "hunter2" not in str(raised.value)


texts = st.text("ab:?#-[]{},'\" \n1ü", max_size=6)
data = st.recursive(
    texts | st.integers(-9, 9) | st.booleans(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(texts, inner, max_size=3),
    max_leaves=8,
)


@given(data)
def test_what_a_program_writes_is_read_back(value):
    for text in (yaml_text([value]), json.dumps([value], separators=(",", ":"))):
        assert load(text) == [[value]]


@given(st.lists(st.from_regex(r"b([:?]{1,2}[a/])*\??", fullmatch=True), min_size=1, max_size=3))
def test_unquoted_text_is_read_as_the_pure_parser_reads_it(words):
    for text in (f"k: [{', '.join(words)}]", f"k: {{k: {words[0]}}}", f"{words[0]}: {words[0]}"):
        assert load(text) == [YAML(typ="safe", pure=True).load(text)]
