"""Logins, and where their passwords come from."""

from typing import Annotated

from clusterctl.config.model.fields import LocalArgv, LocalPath, Name, Section, Text, one_of


class SecretRef(Section, frozen=True):
    """One value of a Secret document."""

    name: Name
    """The Secret's name."""
    key: Text
    """A key of its `data` or `binaryData`."""


class PasswordSource(Section, frozen=True):
    from_env: str = ""
    """The environment variable that holds it."""
    file: LocalPath = ""
    """A file whose first line it is."""
    age_file: LocalPath = ""
    """An age-encrypted file whose first line it is."""
    secret_ref: SecretRef | None = None
    command: LocalArgv | None = None
    """A program that prints it as its first line."""
    prompt: bool = False
    """Ask at the terminal."""


class Credential(Section, frozen=True):
    """A user name with the source of its password."""

    username: Text
    """The user name."""
    password: Annotated[
        PasswordSource, one_of("fromEnv", "file", "ageFile", "secretRef", "command", "prompt")
    ]
    """Exactly one source."""
