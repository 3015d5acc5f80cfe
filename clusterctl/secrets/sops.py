"""Decrypts a Secret document with the real sops."""

import base64
import os
import subprocess
from collections.abc import Iterator
from pathlib import Path

from clusterctl import yamlfile
from clusterctl.config.documents import Document
from clusterctl.config.model.settings import Workstation
from clusterctl.errors import ConfigError, reason
from clusterctl.output.text import decoded

_KEY_TYPES = ("age", "pgp", "kms", "gcp_kms", "azure_kv", "hc_vault", "hckms")
_TIMEOUT_SECONDS = 120


def decrypt(
    secret: Document, content: bytes, workstation: Workstation, *, interactive: bool
) -> dict[str, bytes]:
    """The values of `secret`, from `content`: the bytes of its file that were validated."""
    _refuse_untrusted_keys(secret, workstation)
    complaint = "workstation.identities names no key that exists"
    for environment in _environments(workstation, interactive=interactive):
        answer = _run(workstation.sops_binary, content, environment)
        if answer.returncode == 0:
            return _values(secret, answer.stdout)
        complaint = " ".join(decoded(answer.stderr).split())
    raise ConfigError(f'{secret.body.file}: cannot decrypt the Secret "{secret.name}": {complaint}')


def _refuse_untrusted_keys(secret: Document, workstation: Workstation) -> None:
    """The list of keys is not authenticated: an added Vault address would be sent a token."""
    metadata = secret.body.at("sops")
    for group in (metadata, *metadata.at("key_groups").items):
        for kind in _KEY_TYPES:
            if group.at(kind).items and kind not in workstation.sops_key_types:
                message = f"workstation.sopsKeyTypes does not list {kind} keys"
                raise ConfigError(group.at(kind).problem(["sops", kind], message))


def _environments(workstation: Workstation, *, interactive: bool) -> Iterator[dict[str, str]]:
    """One attempt for each identity, in a home where sops finds nothing by itself."""
    bare = {"PATH": os.environ.get("PATH", ""), "HOME": os.devnull, "XDG_CONFIG_HOME": os.devnull}
    for identity in filter(os.path.isfile, workstation.identities):
        is_ssh = b"PRIVATE KEY-----" in Path(identity).read_bytes()
        yield bare | {"SOPS_AGE_SSH_PRIVATE_KEY_FILE" if is_ssh else "SOPS_AGE_KEY_FILE": identity}
    if interactive:
        yield {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("SOPS_") or name.startswith(("SOPS_AGE_", "SOPS_GPG_"))
        }


def _run(
    binary: str, content: bytes, environment: dict[str, str]
) -> subprocess.CompletedProcess[bytes]:
    argv = [binary, "--config", os.devnull, "--decrypt", "--decryption-order", "age,pgp"]
    argv += ["--input-type", "yaml", "--output-type", "yaml", "/dev/stdin"]
    try:
        return subprocess.run(
            argv,
            input=content,
            env=environment,
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise ConfigError(f"cannot run {binary}: {reason(error)}") from None


def _values(secret: Document, plain: bytes) -> dict[str, bytes]:
    for document in yamlfile.parse(plain, secret.body.file):
        if (document.text("kind"), document.text("metadata", "name")) == ("Secret", secret.name):
            text, binary = document.at("data").entries, document.at("binaryData").entries
            return {key: (v.typed or v.text()).encode() for key, v in text.items()} | {
                key: base64.b64decode(value.text()) for key, value in binary.items()
            }
    raise ConfigError(f'{secret.body.file}: sops returned no Secret "{secret.name}"')
