"""The manual's examples work.

The ```console blocks of a page run in order, in an empty directory, against one fresh demo.
So do ```python blocks. The commands in ```sh blocks need a real site, so they are only parsed.
"""

import re
import subprocess
import sys
from contextlib import closing

import pytest

from clusterctl.cli.parser import parse
from clusterctl.commands import catalog
from clusterctl.demo.cluster import Cluster
from clusterctl.errors import UsageError
from tests import manual


def pages_with(language):
    pages = [page for page in manual.PAGES if manual.blocks(page.read_text(), language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pages_with("console")
def test_console_blocks_run_against_the_demo(page, tmp_path):
    for name in ("demo", "work"):
        (tmp_path / name).mkdir()
    with closing(Cluster(tmp_path / "demo", 32)) as cluster:
        for example in manual.console_examples(page.read_text()):
            ended = subprocess.run(
                ["bash", "-o", "pipefail", "-c", example.command],
                env=cluster.environment(),
                cwd=tmp_path / "work",
                input="",
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                timeout=300,
            )
            assert ends_as_shown(example, ended.returncode, ended.stdout), (
                f"$ {example.command}\n{ended.stdout}\nexit {ended.returncode}. An example that"
                " fails on purpose shows its last line of output, or ends with `# exit N`."
            )


def ends_as_shown(example, code, output):
    if "Traceback" in output:
        return False
    if stated := re.search(r"#.*\bexits? (?:code |with )?(\d+)", example.command):
        return code == int(stated[1])
    return code == 0 or bool(example.shown and example.shown[-1] in output)


@pages_with("sh")
def test_sh_blocks_parse(page):
    for block in manual.blocks(page.read_text(), "sh"):
        subprocess.run(["bash", "-n"], input=block, text=True, check=True)
        assert_parses(block)


@pytest.mark.parametrize("name", catalog.COMMANDS)
def test_the_examples_in_the_help_parse(name):
    assert_parses("\n".join(re.findall(r"Example: (.*)", catalog.load(name).__doc__)))


def assert_parses(script):
    for argv in manual.command_lines(script):
        try:
            parse(argv)
        except UsageError as error:
            pytest.fail(f"clusterctl {' '.join(argv)}\n{error}")


def test_commands_are_found_wherever_a_script_has_them():
    script = """
    A=1 clusterctl exec -n "$(clusterctl node select @a)" \\
        -- sh -c 'a | b # c' 2>log | sort  # it's a comment
    for n in 1 2; do clusterctl node list; done
    """
    assert list(manual.command_lines(script)) == [
        ["node", "select", "@a"],
        ["exec", "-n", "1", "--", "sh", "-c", "a | b # c"],
        ["node", "list"],
    ]


@pages_with("python")
def test_python_blocks_run_against_the_demo(page, demo):
    for block in manual.blocks(page.read_text(), "python"):
        subprocess.run([sys.executable, "-c", block], env=demo.environment, check=True)
