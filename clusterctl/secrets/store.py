"""Reads each secret once a command, and remembers a failure just as well."""

import os
import subprocess
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from clusterctl.config.configuration import Configuration
from clusterctl.config.documents import Document
from clusterctl.config.model.credentials import Credential, PasswordSource, SecretRef
from clusterctl.config.model.settings import Workstation
from clusterctl.errors import ClusterctlError, ConfigError, Skipped, reason, suggestion
from clusterctl.runs.console import Console

if TYPE_CHECKING:
    from clusterctl.secrets.age import Identities
    from clusterctl.secrets.sops import Sops

T = TypeVar("T")

_MAX_PASSWORD_BYTES = 4096
_HELPER_SECONDS = 120


class Login(msgspec.Struct, frozen=True):
    credential: str
    username: str
    password: str

    def __repr__(self) -> str:
        return f"Login({self.credential!r})"


class Secrets:
    def __init__(
        self,
        configuration: Configuration,
        credentials: Mapping[str, Credential],
        workstation: Workstation,
        console: Console,
    ) -> None:
        self._configuration = configuration
        self._credentials = credentials
        self._workstation = workstation
        self._console = console
        self._read: dict[Hashable, Any] = {}
        self._lock = threading.RLock()
        self._interrupted = False

    def login(self, credential: str) -> Login:
        return self._once(("login", credential), lambda: self._login(credential))

    def value(self, reference: SecretRef) -> bytes:
        values = self.values(reference.name)
        if reference.key not in values:
            raise ConfigError(f'the Secret "{reference.name}" has no key "{reference.key}"')
        return values[reference.key]

    def values(self, name: str) -> dict[str, bytes]:
        secrets = self._in_file_of(name)
        content = self._configuration.content_of(secrets[0])
        key = ("sops", secrets[0].body.file)
        return self._once(key, lambda: self._sops.decrypt(secrets, content)).get(name, {})

    def check(self, name: str) -> None:
        """Whether a Secret could be handed to sops. No key is used."""
        self._sops.check(self._in_file_of(name))

    def age_file(self, path: str) -> bytes:
        return self._once(("age", path), lambda: self._identities.decrypt_file(path))

    def _once(self, key: Hashable, read: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._read:
                if self._interrupted:
                    raise Skipped("interrupted before the secret was read")
                try:
                    self._read[key] = read()
                except ClusterctlError as error:
                    self._read[key] = error
                except KeyboardInterrupt:
                    self.close()
                    raise
        if isinstance(self._read[key], ClusterctlError):
            raise self._read[key]
        result: T = self._read[key]
        return result

    def close(self) -> None:
        """Workers outlive a Ctrl-C, and must not start a helper or a prompt after it."""
        self._interrupted = True

    @cached_property
    def _identities(self) -> "Identities":
        from clusterctl.secrets.age import Identities

        return Identities(self._workstation.identities, self._console)

    @cached_property
    def _sops(self) -> "Sops":
        from clusterctl.secrets.sops import Sops

        return Sops(self._workstation, self._identities, self._console.interactive)

    def _in_file_of(self, name: str) -> list[Document]:
        secrets = self._configuration.of_kind("Secret")
        return [s for s in secrets.values() if s.body.file == secrets[name].body.file]

    def _login(self, name: str) -> Login:
        if name not in self._credentials:
            hint = suggestion(name, self._credentials)
            raise ConfigError(f'there is no credential "{name}"{hint}')
        credential = self._credentials[name]
        try:
            password = self._password(name, credential.password)
            if not password:
                raise ConfigError("the password is empty")
            if "\0" in password:
                raise ConfigError("the password holds a NUL; save it as UTF-8 text")
        except OSError as error:
            raise ConfigError(f'credential "{name}": {error.filename}: {reason(error)}') from None
        except ConfigError as error:
            raise ConfigError(f'credential "{name}": {error}') from None
        return Login(name, credential.username, password)

    def _password(self, name: str, source: PasswordSource) -> str:
        if source.from_env:
            if source.from_env not in os.environ:
                raise ConfigError(f"the variable {source.from_env} is not set")
            return os.environ[source.from_env]
        if source.secret_ref:
            return os.fsdecode(self.value(source.secret_ref)).rstrip("\r\n")
        if source.age_file:
            return _first_line(self.age_file(source.age_file))
        if source.file:
            return self._once(source, lambda: _from_file(source.file))
        if argv := source.command:
            return self._once(source, lambda: _from_helper(argv, self._console.interactive))
        return self._console.ask(f"Password of the credential {name}: ", secret=True)


def _from_file(path: str) -> str:
    with open(path, "rb") as stream:
        return _first_line(stream.readline(_MAX_PASSWORD_BYTES + 1))


def _from_helper(argv: Sequence[str], interactive: bool) -> str:
    """At a terminal a helper may be waiting for the administrator, so it has no time limit."""
    try:
        helper = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            timeout=None if interactive else _HELPER_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise ConfigError(f"{argv[0]} did not finish in {_HELPER_SECONDS} s") from None
    if helper.returncode:
        raise ConfigError(f"{argv[0]} ended with {helper.returncode}")
    return _first_line(helper.stdout)


def _first_line(content: bytes) -> str:
    line = content.partition(b"\n")[0].removesuffix(b"\r")
    if len(line) > _MAX_PASSWORD_BYTES:
        raise ConfigError(f"the first line is longer than {_MAX_PASSWORD_BYTES} bytes")
    return line.decode("utf-8-sig", "surrogateescape")
