import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.config.variables import VariableError, Variables
from tests.harness import document

ENVIRONMENT = {"SET": "prod", "EMPTY": "", "TRICKY": "${SET}$$"}
RULES = {
    "a variable is substituted": ("${SET}", "prod"),
    "an empty variable is set": ("<${EMPTY}>", "<>"),
    "a set variable beats its default": ("${SET:-staging}", "prod"),
    "an unset variable takes its default": ("${UNSET:-staging}", "staging"),
    "an empty variable takes its default": ("${EMPTY:-staging}", "staging"),
    "two dollars are one": ("$${SET}$$", "${SET}$"),
    "a name without braces is untouched": ("$SET $", "$SET $"),
    "several references all resolve": ("job-${SET}-${SET}", "job-prod-prod"),
    "a default is plain text": ("${UNSET:-ghcr.io/a/b:1.2}", "ghcr.io/a/b:1.2"),
    "a default is not scanned again": ("${UNSET:-${SET}}", "${SET}"),
    "a default may hold a template": ("${SET:-{name}.example}", "prod"),
    "a value is not scanned again": ("${TRICKY}", "${SET}$$"),
}


@pytest.mark.parametrize("rule", RULES)
def test_rule(rule):
    text, result = RULES[rule]
    assert Variables(ENVIRONMENT).substitute(text) == result


@pytest.mark.parametrize("token", ["${}", "${1BAD}", "${A B}", "${SET", "${SET-x}", "${SET:=x}"])
def test_a_malformed_reference_is_an_error_that_names_it(token):
    with pytest.raises(VariableError) as raised:
        Variables(ENVIRONMENT).substitute(f"a {token}")
    assert str(raised.value).startswith(f"{token} ")


texts = st.text("a${}:- \n", max_size=8)


@given(st.lists(st.tuples(texts, texts), max_size=4))
def test_escaped_text_and_the_values_of_variables_arrive_unchanged(parts):
    environment = {f"V{index}": value for index, (_, value) in enumerate(parts)}
    written = "".join(f"{text.replace('$', '$$')}${{V{i}}}" for i, (text, _) in enumerate(parts))
    assert Variables(environment).substitute(written) == "".join(map("".join, parts))


def test_an_unset_variable_is_one_error_with_its_name_path_and_file(cli):
    path = cli.site(fanout={"max": "${WIDTH}"}, bmc={"credential": "${WHO}"})
    first, second = cli.refusal().splitlines()
    assert first.startswith(f"{path}:7:10: spec.fanout.max: the variable WIDTH is not set")
    assert "WHO is not set" in second


def test_text_becomes_a_number_or_boolean_only_where_the_schema_wants_one(cli):
    cli.site(
        fanout={"max": "${N}"},
        safety={"slurmAware": "${B:-false}"},
        naming={"bmcPrefix": "${N}"},
        cluster={"overrides": {"safety.confirmAbove": "${N}"}},
    )
    paths = ("fanout.max", "safety.slurmAware", "naming.bmcPrefix", "safety.confirmAbove")
    assert [cli.setting(path, env={"N": "3"}) for path in paths] == [3, False, "3", 3]


def test_a_passthrough_section_is_substituted_and_not_coerced(cli):
    cli.site(jobs={"schedulers": {"kubernetes": {"job": {"spec": {"backoffLimit": "${N}"}}}}})
    assert cli.setting("jobs.schedulers.kubernetes.job.spec.backoffLimit", env={"N": "3"}) == "3"


def test_substitution_comes_before_validation_and_a_bad_value_is_not_shown(cli):
    cli.site(fanout={"max": "${N}"})
    message = cli.refusal(env={"N": "hunter2"})
    assert "must be a whole number" in message
    assert "hunter2" not in message


def test_argument_vectors_ssh_options_and_secrets_are_left_alone(cli):
    credentials = {"c": {"username": "u", "password": {"command": ["sh", "-c", "echo ${X}$$"]}}}
    cli.site(credentials=credentials, ssh={"options": {"IdentityAgent": "${X}"}})
    cli.write("secret.yaml", document("Secret", "${X}"))
    assert cli.setting("credentials.c.password.command")[2] == "echo ${X}$$"
    assert cli.setting("ssh.options.IdentityAgent") == "${X}"


@pytest.mark.parametrize(
    "command",
    [
        ("view",),
        ("view", "-o", "json"),
        ("view", "--show-sources"),
        ("explain", "ssh.knownHostsFile"),
        ("explain", "ssh"),
        ("explain", "ssh.include"),
        ("diff", "a", "b"),
    ],
)
def test_text_from_a_variable_is_shown_as_written_unless_revealed(cli, command):
    cli.site(ssh={"knownHostsFile": "${TOKEN}/keys", "include": ["${TOKEN}"]}, cluster={})
    other = {"name": "b", "cluster": "test", "overrides": {"ssh.knownHostsFile": "/k"}}
    contexts = [{"name": "a", "cluster": "test"}, other]
    cli.write("c.yaml", document("Config", currentContext="a", contexts=contexts))
    env = {"TOKEN": "hunter2"}
    shown = cli("config", *command, env=env).out
    assert "${TOKEN}" in shown
    assert "hunter2" not in shown
    assert "hunter2" in cli("config", *command, "--reveal", env=env).out
