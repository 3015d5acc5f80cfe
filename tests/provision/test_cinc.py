import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterctl.errors import UsageError
from clusterctl.provision.cinc import Solo, parse, updated
from tests.lab.hosts import OWN
from tests.lab.sshd import ADDRESSES, USER

URL = "https://cinc.invalid/a.tgz?x=$(id)&y='1'"
_TEXT = st.text("ab '\"\\$`#;&(){}[]=*é", max_size=12)


@settings(max_examples=40)
@given(_TEXT, _TEXT)
def test_a_shell_and_our_parser_read_what_was_written(url, run_list):
    text = updated("OTHER=1\nRUN_LIST=old\n", Solo(url, run_list))
    assert parse(text) == (url, run_list)
    script = f'{text}printf "%s\\n" "$RECIPE_URL" "$RUN_LIST" "$OTHER"'
    assert (
        subprocess.check_output(["sh"], input=script.encode()).decode() == f"{url}\n{run_list}\n1\n"
    )


def test_a_file_as_people_write_it():
    text = '#RECIPE_URL=no\r\nexport RECIPE_URL="http://h/a#b" # why\r\n  RUN_LIST=role[a]\r\n'
    assert parse(text) == ("http://h/a#b", "role[a]")


@pytest.mark.parametrize("url", ["", "-c/x", "file:///x", "http://u:p@h/x", "http://h/x\n"])
def test_bad_urls(url):
    with pytest.raises(UsageError):
        Solo(url).checked()


def test_config_show_and_run(hosts, clusterctl):
    nodes = [{"nodes": f"n{n}", "address": ADDRESSES[n - 1]} for n in (1, 2)]
    cinc = {"soloConfigPath": f"{OWN}/cinc/solo", "user": USER}
    clusterctl.site(nodes, services={"cinc": cinc}, **hosts.settings())
    hosts.program("cinc-solo", 'printf "%s\\n" "$@"')
    folder = hosts.folder(ADDRESSES[0])
    clusterctl("cinc", "config", "http://old.invalid/", "n1", "--run-list", "role[exe]", "-y")
    solo = folder / "cinc/solo"
    solo.write_text(solo.read_text() + "touch sourced\n")
    assert clusterctl("cinc", "config", URL, "-n", "n1", "-y").code == 0
    shown = clusterctl("cinc", "show", "n[1-2]", "-o", "json")
    assert shown.by_node("url") == {"n1": URL, "n2": None}
    ran = clusterctl("cinc", "run", "n[1-2]", "-y", "-o", "json")
    assert ran.by_node() == {"n1": "ok", "n2": "failed"}
    assert ran.by_node("stdout")["n1"] == f"--recipe-url\n{URL}\n--override-runlist=role[exe]\n"
    assert not (folder / "sourced").exists()
