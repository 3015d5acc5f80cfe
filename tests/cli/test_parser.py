import pytest

from clusterctl.cli.help import help_text
from clusterctl.cli.parser import parse
from clusterctl.commands import catalog
from clusterctl.errors import UsageError


@pytest.mark.parametrize("name", catalog.COMMANDS)
def test_every_command_has_help_with_an_example(name):
    assert "Example: " in help_text(parse([*name.split(), "--help"]).name)


@pytest.mark.parametrize(
    "line", ["-o json -y node list", "node -o json list -y", "node list --output=json --yes"]
)
def test_options_go_anywhere(line):
    options = parse(line.split()).options
    assert (options.output, options.yes) == ("json", True)


def test_options_after_the_dashes_belong_to_the_remote_command():
    assert not parse(["exec", "-n", "n1", "--", "yum", "-y", "--help"]).options.yes


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("exec -n n1 yum -y install", "after --"),
        ("node list -n a -n b", "multiple times"),
        ("node list -n a b", "given once"),
        ("bmc power -n n1", "needs one of these commands: .*off"),
        ("node lst", 'did you mean "list"'),
    ],
)
def test_mistakes_show_the_way_out(line, hint):
    with pytest.raises(UsageError, match=hint):
        parse(line.split())
