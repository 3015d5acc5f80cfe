"""Secret documents, with the real sops."""

import re
import socket
import subprocess

import pytest

from clusterctl.config.model.credentials import SecretRef
from clusterctl.context import Choices, Context
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent
from tests.harness import document
from tests.in_process import typed
from tests.lab.programs import require
from tests.lab.sops import encrypt, make_age_key

CHECK = ("secrets", "check", "--decrypt", "-o", "json")
SECRET = document(
    "Secret", data={"pw": "hunter2", "mode": "0600"}, binaryData={"bin": "AP8K\nAA=="}
)


def reference(key):
    return {"c": {"username": "u", "password": {"secretRef": {"name": "test", "key": key}}}}


def desk(cli, **spec):
    cli.write("desk.yaml", document("Workstation", spec={"identities": ["key"], **spec}))


@pytest.fixture
def recipient(cli):
    cli.site(credentials=reference("pw"))
    desk(cli)
    return make_age_key(cli.directory / "key")


@pytest.fixture
def secret(cli, recipient):
    path = cli.write("secrets.yaml", SECRET)
    encrypt(path, recipient)
    return path


def store(cli):
    return Context(Choices([str(cli.directory)]), Consent(), Console()).secrets


def failure(cli, env=None):
    result = cli(*CHECK, env=env)
    assert result.code == 1, result
    assert "hunter2" not in result.out + result.err
    return result.json()[0]["error"]


def recording_sops(cli, before=""):
    """Puts a script in front of sops. Returns what lists the decryptions so far."""
    script, log = cli.directory / "sops", cli.directory / "log"
    script.write_text(f'#!/bin/sh\necho "$*" >>{log}\n{before}\nexec {require("sops")} "$@"\n')
    script.chmod(0o755)
    log.touch()
    cli.environment["CLUSTERCTL_SOPS_BINARY"] = str(script)
    return lambda: [line for line in log.read_text().splitlines() if "--decrypt" in line]


def test_text_stays_text_and_binary_data_is_decoded(cli, secret):
    assert store(cli).values("test") == {"pw": b"hunter2", "mode": b"0600", "bin": b"\0\xff\n\0"}


def test_a_file_is_decrypted_once_when_it_is_used_and_no_value_is_kept(cli, secret, home):
    decryptions = recording_sops(cli)
    for command in (("config", "validate"), ("secrets", "list"), ("secrets", "check")):
        assert cli(*command).code == 0
    assert not decryptions()
    result = cli(*CHECK)
    assert [row["status"] for row in result.json()] == ["ok", "ok"]
    assert len(decryptions()) == 1
    kept = b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
    assert b"hunter2" not in kept + result.out.encode()


def test_list_shows_each_key_with_what_uses_it(cli, secret):
    rows = cli("secrets", "list", "-o", "json").json()
    assert [(row["key"], row["type"], row["usedBy"]) for row in rows] == [
        ("pw", "data", ["credentials.c"]),
        ("mode", "data", []),
        ("bin", "binaryData", []),
    ]


def test_check_names_each_source_that_is_missing_without_reading_any(cli, tmp_path):
    sources = {
        "env": {"fromEnv": "UNSET"},
        "file": {"file": "gone"},
        "gone": {"command": ["no-such-helper"]},
        "helper": {"command": ["touch", f"{tmp_path}/ran"]},
        "prompt": {"prompt": True},
    }
    cli.site(credentials={name: {"username": "u", "password": s} for name, s in sources.items()})
    assert cli("config", "validate").code == 0
    result = cli("secrets", "check", "-o", "json")
    assert [row["status"] for row in result.json()] == ["failed"] * 3 + ["ok"] * 2
    assert (result.code, (tmp_path / "ran").exists()) == (1, False)


def test_a_reference_is_checked_against_the_keys_without_a_key(cli, secret):
    (cli.directory / "key").unlink()
    cli.site(credentials=reference("pww"))
    assert 'there is no key "pww"; did you mean "pw"?' in cli.refusal("config", "view")


def test_a_key_for_each_node_is_listed_as_used(cli, secret):
    entry = {"target": "/k", "secretRef": {"name": "test", "key": "m{name}"}}
    cli.site(services={"cinc": {"secrets": [entry]}})
    rows = cli("secrets", "list", "-o", "json").json()
    assert [row["key"] for row in rows if row["usedBy"]] == ["mode"]


def test_an_ssh_key_is_an_identity(cli, recipient):
    key = cli.directory / "id"
    subprocess.run([require("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key], check=True)
    encrypt(cli.write("secrets.yaml", SECRET), key.with_suffix(".pub").read_text().strip())
    desk(cli, identities=["gone", "key", "id"])
    assert store(cli).value(SecretRef("test", "pw")) == b"hunter2"


def test_sops_searches_for_keys_itself_only_at_a_terminal(cli, clusterctl, secret, home):
    desk(cli, identities=[])
    (home / ".config/sops/age").mkdir(parents=True)
    (home / ".config/sops/age/keys.txt").write_text((cli.directory / "key").read_text())
    env = {"SOPS_AGE_KEY_FILE": str(cli.directory / "key")}
    assert "at a terminal only" in failure(cli, env)
    assert clusterctl.at_terminal(*CHECK, answer="", env=env).code == 0


@pytest.mark.parametrize("identities", [["key"], []])
def test_no_sops_yaml_or_variable_changes_how_a_file_is_read(cli, clusterctl, secret, identities):
    desk(cli, identities=identities)
    for directory in (cli.directory, cli.directory.parent):
        (directory / ".sops.yaml").write_text("stores: [not, valid")
    env = {
        "SOPS_AGE_KEY_FILE": str(cli.directory / "key"),
        "SOPS_CONFIG": str(cli.directory / ".sops.yaml"),
        "SOPS_ENABLE_LOCAL_KEYSERVICE": "false",
        "SOPS_DECRYPTION_ORDER": "nonsense,nonsense",
    }
    assert clusterctl.at_terminal(*CHECK, answer="", env=env).code == 0


def with_vault(path, address):
    """Adds a Vault key to the first document, which takes no key to do."""
    key = f"{{vault_address: '{address}', engine_path: e, key_name: k, enc: x, created_at: NOW}}"
    entry = f"sops:\n    hc_vault: [{key.replace('NOW', repr('2024-01-01T00:00:00Z'))}]\n"
    path.write_text(path.read_text().replace("sops:\n", entry, 1))


def test_an_untrusted_kind_of_key_is_refused_before_any_key_is_tried(cli, recipient):
    path = cli.write("secrets.yaml", document("Secret", "first", data={"a": "b"}), SECRET)
    encrypt(path, recipient)
    assert cli(*CHECK).code == 0
    with_vault(path, "http://127.0.0.1:1")
    decryptions = recording_sops(cli)
    errors = [row["error"] for row in cli(*CHECK).json()]
    assert len(errors) == 3
    assert all("sopsKeyTypes does not list hc_vault" in error for error in errors)
    assert not decryptions()
    assert "does not list hc_vault" in cli("config", "validate").err


def test_without_a_terminal_a_trusted_service_is_not_asked(cli, secret):
    with socket.create_server(("127.0.0.1", 0)) as vault:
        vault.setblocking(False)
        with_vault(secret, f"http://127.0.0.1:{vault.getsockname()[1]}")
        make_age_key(cli.directory / "wrong")
        desk(cli, identities=["wrong", "key"], sopsKeyTypes=["age", "hc_vault"])
        assert cli(*CHECK).code == 0
        desk(cli, identities=["wrong"], sopsKeyTypes=["age", "hc_vault"])
        assert "cannot be decrypted" in failure(cli)
        with pytest.raises(BlockingIOError):
            vault.accept()


@pytest.mark.parametrize(
    "tamper",
    [
        lambda text: re.sub(r" +mode: .*\n", "", text),
        lambda text: re.sub(r"(pw: )(.*)(\n +mode: )(.*)", r"\1\4\3\2", text),
        lambda text: text.replace("name: test", "name: test\n    description: x"),
        lambda text: re.sub(r" +mac: .*\n", "", text),
    ],
    ids=["a value removed", "two values swapped", "a field added", "the MAC removed"],
)
def test_a_tampered_file_is_refused_without_a_hash_of_its_values(cli, secret, tamper):
    secret.write_text(tamper(secret.read_text()))
    assert failure(cli) == f"{secret}: was changed after it was encrypted; restore it"


@pytest.mark.parametrize("value", ["0600", "true", "2024-01-02", "1.5"])
def test_a_value_that_sops_did_not_store_as_text_is_refused_on_load(cli, recipient, value):
    encrypt(cli.write("secrets.yaml", typed("Secret", f"data: {{pw: {value}}}")), recipient)
    assert "did not store it as text" in cli.refusal("node", "select", "n1")


def test_mac_only_encrypted_is_refused_on_load(cli, recipient):
    path = cli.write("secrets.yaml", SECRET)
    rule = f"{{age: {recipient}, encrypted_regex: '^(data|binaryData)$', mac_only_encrypted: true}}"
    cli.write(".sops.yaml", f"creation_rules: [{rule}]")
    subprocess.run([require("sops"), "--encrypt", "-i", path], cwd=cli.directory, check=True)
    assert "--mac-only-encrypted" in cli.refusal("node", "select", "n1")


def test_a_file_in_the_clear_or_wholly_encrypted_is_told_how_to_encrypt(cli, recipient):
    path = cli.write("secrets.yaml", SECRET)
    in_the_clear = cli.refusal()
    subprocess.run([require("sops"), "--encrypt", "--age", recipient, "-i", path], check=True)
    for message in (in_the_clear, cli.refusal()):
        assert "--encrypted-regex '^(data|binaryData)$'" in message
        assert "hunter2" not in message


def test_binary_data_that_is_not_base64_is_an_error(cli, recipient):
    content = document("Secret", data={"pw": "x"}, binaryData={"k": "hunter2!"})
    encrypt(cli.write("secrets.yaml", content), recipient)
    assert "binaryData.k: is not base64" in failure(cli)


def test_an_old_or_missing_sops_is_named(cli, secret):
    recording_sops(cli, before="echo sops 3.9.4; exit")
    assert "is not sops 3.10.0 or later" in failure(cli)
    assert "install sops" in failure(cli, {"CLUSTERCTL_SOPS_BINARY": "/no/sops"})
