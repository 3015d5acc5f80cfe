"""The six sources of a password."""

import subprocess
from contextlib import closing

import pytest

from clusterctl.context import Choices, Context
from clusterctl.errors import ClusterctlError, ConfigError, Refused, Skipped
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent
from tests.harness import document
from tests.lab.programs import require
from tests.lab.sops import encrypt, make_age_key


class Person(Console):
    interactive = True

    def __init__(self, answer):
        self.answer = answer
        self.questions = []

    def ask(self, question, *, secret=False):
        assert secret
        self.questions.append(question)
        if self.answer is KeyboardInterrupt:
            raise KeyboardInterrupt
        return self.answer


@pytest.fixture
def secrets(cli):
    """The store of a site with these password sources, by credential."""

    def store(console=None, identities=(), **sources):
        cli.site(credentials={n: {"username": "u", "password": s} for n, s in sources.items()})
        cli.write("desk.yaml", document("Workstation", spec={"identities": list(identities)}))
        return Context(Choices([str(cli.directory)]), Consent(), console or Console()).secrets

    return store


def age_encrypt(path, content, *options):
    subprocess.run([require("age"), *map(str, options), "-o", path], input=content, check=True)


def ssh_key(path, passphrase="", kind="ed25519"):
    argv = [require("ssh-keygen"), "-q", "-t", kind, "-N", passphrase, "-a", "1", "-f", path]
    subprocess.run(argv, check=True)


def test_each_of_the_six_sources_gives_its_password(cli, secrets, monkeypatch):
    recipient = make_age_key(cli.directory / "key")
    monkeypatch.setenv("PASSWORD", "from env")
    (cli.directory / "plain").write_bytes(b"\xef\xbb\xbf from file \r\nsecond line")
    age_encrypt(cli.directory / "pw.age", b"from age\nnote\n", "-r", recipient)
    encrypt(cli.write("s.yaml", document("Secret", data={"k": "from $ops: ü\n"})), recipient)
    sources = {
        "from env": {"fromEnv": "PASSWORD"},
        " from file ": {"file": "plain"},
        "from age": {"ageFile": "pw.age"},
        "from $ops: ü": {"secretRef": {"name": "test", "key": "k"}},
        "from helper": {"command": ["printf", r"from helper\nurl: x\n"]},
        "typed": {"prompt": True},
    }
    store = secrets(Person("typed"), ["missing", "key"], **sources)
    assert [store.login(name).password for name in sources] == list(sources)


def test_a_login_does_not_show_its_password(secrets):
    assert "hunter2" not in repr(secrets(Person("hunter2"), c={"prompt": True}).login("c"))


@pytest.mark.parametrize("password", [{}, {"prompt": False}, {"prompt": True, "file": "f"}])
def test_a_credential_has_exactly_one_source(secrets, password):
    with pytest.raises(ConfigError, match="needs exactly one of"):
        secrets(c=password)


@pytest.mark.parametrize(
    ("script", "outcome"),
    [("echo pw", "pw"), ("echo pw; exit 3", "sh ended with 3"), ("echo", "the password is empty")],
)
def test_a_helper_runs_once_whether_it_works_or_fails(secrets, tmp_path, script, outcome):
    store = secrets(c={"command": ["sh", "-c", f"echo >>{tmp_path}/runs; {script}"]})
    for _ in range(3):
        try:
            result = store.login("c").password
        except ClusterctlError as error:
            result = str(error).removeprefix('credential "c": ')
        assert result == outcome
    assert (tmp_path / "runs").read_text() == "\n"


def test_an_unset_variable_and_an_empty_answer_are_not_tried_again(secrets, monkeypatch):
    person = Person("")
    store = secrets(person, env={"fromEnv": "LATE"}, asked={"prompt": True})
    for _ in range(2):
        with pytest.raises(ConfigError, match="LATE is not set"):
            store.login("env")
        with pytest.raises(ConfigError, match="is empty"):
            store.login("asked")
        monkeypatch.setenv("LATE", "set now")
    assert len(person.questions) == 1


def test_nothing_is_read_after_ctrl_c(secrets, tmp_path):
    helper = {"command": ["touch", f"{tmp_path}/ran"]}
    with closing(secrets(Person(KeyboardInterrupt), a={"prompt": True}, b=helper)) as store:
        with pytest.raises(KeyboardInterrupt):
            store.login("a")
        for name in "ab":
            with pytest.raises(Skipped):
                store.login(name)
    assert not (tmp_path / "ran").exists()


def test_a_prompt_needs_a_terminal(secrets):
    with pytest.raises(Refused, match="no terminal"):
        secrets(c={"prompt": True}).login("c")


@pytest.mark.parametrize(
    ("content", "message"),
    [("pw".encode("utf-16"), "save it as UTF-8"), (b"x" * 10**6, "longer than"), (b"", "empty")],
    ids=["UTF-16", "huge", "empty"],
)
def test_a_file_that_holds_no_password_is_refused(cli, secrets, content, message):
    (cli.directory / "pw").write_bytes(content)
    with pytest.raises(ConfigError, match=message):
        secrets(c={"file": "pw"}).login("c")


@pytest.mark.parametrize("options", [(), ("--armor",)])
def test_an_age_file_opens_with_an_ssh_key_among_others(cli, secrets, options):
    ssh_key(cli.directory / "id")
    ssh_key(cli.directory / "ecdsa", kind="ecdsa")
    make_age_key(cli.directory / "other")
    age_encrypt(cli.directory / "pw.age", b"pw", "-R", cli.directory / "id.pub", *options)
    store = secrets(None, ["other", "ecdsa", "id"], c={"ageFile": "pw.age"})
    assert store.login("c").password == "pw"


def test_the_passphrase_of_a_key_is_asked_for_once_and_only_at_a_terminal(cli, secrets):
    ssh_key(cli.directory / "id", "open sesame")
    sources = {name: {"ageFile": f"{name}.age"} for name in "ab"}
    for name in sources:
        age_encrypt(cli.directory / f"{name}.age", name.encode(), "-R", cli.directory / "id.pub")
    person = Person("open sesame")
    store = secrets(person, ["id"], **sources)
    assert [store.login(name).password for name in sources] == ["a", "b"]
    assert len(person.questions) == 1
    for console, message in ((None, "no terminal"), (Person("x"), "id: "), (Person(""), "id: ")):
        with pytest.raises(ConfigError, match=message):
            secrets(console, ["id"], **sources).login("a")


def test_a_tampered_age_file_is_refused(cli, secrets):
    path = cli.directory / "pw.age"
    age_encrypt(path, b"pw", "-r", make_age_key(cli.directory / "key"))
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))
    with pytest.raises(ConfigError, match="cannot be decrypted"):
        secrets(None, ["key"], c={"ageFile": "pw.age"}).login("c")
