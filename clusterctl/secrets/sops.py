"""Decrypts a file of Secret documents with the real sops."""

import base64
import os
import re
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from clusterctl import yamlfile
from clusterctl.config import secret_documents
from clusterctl.config.documents import Document
from clusterctl.config.model.settings import Workstation
from clusterctl.errors import ConfigError, reason
from clusterctl.output.text import decoded
from clusterctl.secrets.age import Identities, is_ssh_key
from clusterctl.secrets.trust import untrusted_keys
from clusterctl.value import Value

_OLDEST = (3, 10)
_TIMEOUT_SECONDS = 120
_NO_KEY_FITS = 128
_ALTERED = (24, 25, 51, 52)
# These say where keys are. Any other SOPS_ variable could change how the file is read.
_KEY_VARIABLES = ("SOPS_AGE_", "SOPS_GPG_", "SOPS_GCP_KMS_", "SOPS_HC_VAULT_")
_DECRYPT = ("--config", os.devnull, "--decrypt", "--decryption-order", "age,pgp")
_FORMATS = ("--input-type", "yaml", "--output-type", "yaml")


class Sops:
    def __init__(self, workstation: Workstation, identities: Identities, interactive: bool) -> None:
        self._workstation = workstation
        self._identities = identities
        self._interactive = interactive
        self._version_is_checked = False

    def check(self, secrets: Sequence[Document]) -> None:
        """All of a file's Secrets count, because sops takes its keys from the first."""
        if problems := list(untrusted_keys(secrets, self._workstation.sops_key_types)):
            raise ConfigError(*problems)
        if not self._version_is_checked:
            answer = self._run(["--version", "--disable-version-check"], b"", _bare_environment())
            version = re.search(rb"sops (\d+)\.(\d+)", answer.stdout)
            if not version or (int(version[1]), int(version[2])) < _OLDEST:
                raise ConfigError(f"{self._workstation.sops_binary} is not sops 3.10.0 or later")
            self._version_is_checked = True

    def decrypt(self, secrets: Sequence[Document], content: bytes) -> dict[str, dict[str, bytes]]:
        """The values of each Secret of a file, from the bytes that were validated."""
        self.check(secrets)
        file = secrets[0].body.file
        complaint = "no key of workstation.identities fits"
        for environment in self._environments(secrets[0].body):
            answer = self._run([*_DECRYPT, *_FORMATS, "/dev/stdin"], content, environment)
            if answer.returncode == 0:
                plain = yamlfile.parse(answer.stdout, file)
                return {d.text("metadata", "name"): dict(_values(d, file)) for d in plain}
            if answer.returncode in _ALTERED:
                # sops would print a hash of the decrypted values here.
                raise ConfigError(f"{file}: was changed after it was encrypted; restore it")
            if answer.returncode != _NO_KEY_FITS:
                raise ConfigError(f"{file}: sops: {' '.join(decoded(answer.stderr).split())}")
        if self._interactive:
            complaint += ", nor any that sops finds by itself"
        else:
            complaint += "; a passphrase and sops's own keys are used at a terminal only"
        missing = [path for path in self._workstation.identities if not os.path.isfile(path)]
        lacking = "".join(f"; {path} does not exist" for path in missing)
        raise ConfigError(f"{file}: cannot be decrypted: {complaint}{lacking}")

    def _environments(self, body: Value) -> Iterator[dict[str, str]]:
        for identity in filter(os.path.isfile, self._workstation.identities):
            if self._stays_with_age(identity, body):
                is_ssh = is_ssh_key(Path(identity).read_bytes())
                variable = "SOPS_AGE_SSH_PRIVATE_KEY_FILE" if is_ssh else "SOPS_AGE_KEY_FILE"
                yield _bare_environment() | {variable: identity}
        if self._interactive:
            yield {
                name: value
                for name, value in os.environ.items()
                if not name.startswith("SOPS_") or name.startswith(_KEY_VARIABLES)
            }

    def _stays_with_age(self, identity: str, body: Value) -> bool:
        """After an age key that does not fit, sops goes on to the file's other kinds of key."""
        if secret_documents.key_types(body).keys() <= {"age"}:
            return True
        metadata = body.at("sops")
        groups = metadata.at("key_groups").items
        # sops ignores the key groups of a file that also lists keys outside them.
        if any(listed.items for kind, listed in metadata.entries.items() if kind != "key_groups"):
            groups = [metadata]
        stanzas = ([key.text("enc").encode() for key in group.at("age").items] for group in groups)
        return all(any(self._identities.opens(identity, s) for s in each) for each in stanzas)

    def _run(
        self, arguments: list[str], content: bytes, environment: dict[str, str]
    ) -> subprocess.CompletedProcess[bytes]:
        binary = self._workstation.sops_binary
        try:
            return subprocess.run(
                [binary, *arguments],
                input=content,
                env=environment,
                capture_output=True,
                timeout=_TIMEOUT_SECONDS,
                check=False,
                # sops asks for a passphrase on the controlling terminal, if it has one.
                start_new_session=not self._interactive,
            )
        except subprocess.TimeoutExpired:
            raise ConfigError(f"{binary} did not finish in {_TIMEOUT_SECONDS} s") from None
        except OSError as error:
            raise ConfigError(
                f"cannot run {binary}: {reason(error)}; install sops, or set workstation.sopsBinary"
            ) from None


def _bare_environment() -> dict[str, str]:
    """A home in which sops finds no key by itself."""
    return {"PATH": os.environ.get("PATH", ""), "HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}


def _values(plain: Value, file: str) -> Iterator[tuple[str, bytes]]:
    for key, value in plain.at("data").entries.items():
        yield key, (value.typed or value.text()).encode()
    for key, value in plain.at("binaryData").entries.items():
        try:
            yield (
                key,
                base64.b64decode("".join((value.typed or value.text()).split()), validate=True),
            )
        except ValueError:
            raise ConfigError(f"{file}: binaryData.{key}: is not base64") from None
