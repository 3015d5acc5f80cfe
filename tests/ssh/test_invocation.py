import os
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterctl.errors import UsageError
from clusterctl.ssh import invocation

words = st.lists(st.text(" \t\n'\"\\$`!*?[]{}()<>|&;#~%=-aü", max_size=6), min_size=1, max_size=4)
PRINT = "printf '%s\\0' \"$@\""
FORMS = [
    lambda arguments: ["printf", "%s\\0", *arguments],
    lambda arguments: invocation.in_login_shell(["printf", "%s\\0", *arguments]),
    lambda arguments: invocation.script_argv(PRINT, arguments),
    lambda arguments: invocation.script_argv(f"#! /usr/bin/env sh\n{PRINT}\n", arguments),
]


@settings(max_examples=80)
@given(words, st.sampled_from(FORMS), st.sampled_from(["/bin/sh", "/bin/bash"]))
def test_arguments_survive_every_wrapper(arguments, form, shell):
    line = invocation.checked_line(invocation.with_time_limit(form(arguments), 60))
    said = subprocess.check_output([shell, "-c", line], env=os.environ | {"SHELL": shell})
    assert os.fsdecode(said).split("\0")[:-1] == arguments


@pytest.mark.parametrize(
    ("saved", "sent"),
    [
        (b"\xef\xbb\xbfa\r\nb\r\n", b"a\nb\n"),
        (b"a\rb\r", b"a\nb\n"),
        (b"tr -d '\r'\n\xfc\n", b"tr -d '\r'\n\xfc\n"),
    ],
)
def test_a_script_as_editors_save_it(tmp_path, saved, sent):
    (tmp_path / "script").write_bytes(saved)
    assert os.fsencode(invocation.script_text(f"@{tmp_path}/script")) == sent


def test_a_script_that_would_be_cut_or_garbled_is_refused(tmp_path):
    (tmp_path / "wide").write_text("true\n", encoding="utf-16")
    (tmp_path / "long").write_bytes(b"true\r\n" * 17_000)
    for name, complaint in (("wide", "UTF-16"), ("long", "longer than")):
        with pytest.raises(UsageError, match=complaint):
            invocation.script_text(f"@{tmp_path}/{name}")


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
@pytest.mark.parametrize("text", ["-x", "+e", "--"])
def test_a_script_is_never_an_option_of_the_shell(shell, text):
    argv = invocation.script_argv(f"{text} 2>&-; echo $0", [])
    assert subprocess.check_output(argv, env=os.environ | {"SHELL": shell}) == b"script\n"
