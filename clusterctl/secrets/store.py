"""Reads each secret once a command, and remembers a failure just as well."""

import os
import subprocess
import threading
from collections.abc import Callable, Hashable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from clusterctl.config.configuration import Configuration
from clusterctl.config.model.credentials import Credential, PasswordSource, SecretRef
from clusterctl.config.model.settings import Workstation
from clusterctl.errors import ClusterctlError, ConfigError, reason
from clusterctl.runs.console import Console

T = TypeVar("T")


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

    def login(self, credential: str) -> Login:
        return self._once(("login", credential), lambda: self._login(credential))

    def value(self, reference: SecretRef) -> bytes:
        values = self._once(("secret", reference.name), lambda: self._decrypt(reference.name))
        return values[reference.key]

    def age_file(self, path: str) -> bytes:
        from clusterctl.secrets import age

        return self._once(("age", path), lambda: age.decrypt(path, self._workstation.identities))

    def _once(self, key: Hashable, read: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._read:
                try:
                    self._read[key] = read()
                except ClusterctlError as error:
                    self._read[key] = error
        if isinstance(self._read[key], ClusterctlError):
            raise self._read[key]
        result: T = self._read[key]
        return result

    def _decrypt(self, name: str) -> dict[str, bytes]:
        from clusterctl.secrets import sops

        secret = self._configuration.of_kind("Secret")[name]
        (content,) = (f.content for f in self._configuration.files if f.path == secret.body.file)
        return sops.decrypt(
            secret, content, self._workstation, interactive=self._console.interactive
        )

    def _login(self, name: str) -> Login:
        credential = self._credentials[name]
        try:
            password = self._password(name, credential.password)
        except OSError as error:
            raise ConfigError(f'credential "{name}": {error.filename}: {reason(error)}') from None
        if not password:
            raise ConfigError(f'credential "{name}": the password is empty')
        return Login(name, credential.username, password)

    def _password(self, name: str, source: PasswordSource) -> str:
        if source.from_env:
            if source.from_env not in os.environ:
                raise ConfigError(f'credential "{name}": the variable {source.from_env} is not set')
            return os.environ[source.from_env]
        if source.secret_ref:
            return os.fsdecode(self.value(source.secret_ref)).rstrip("\r\n")
        if source.file:
            return _first_line(Path(source.file).read_bytes())
        if source.age_file:
            return _first_line(self.age_file(source.age_file))
        if source.command:
            helper = subprocess.run(
                source.command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, check=False
            )
            if helper.returncode:
                raise ConfigError(
                    f'credential "{name}": {source.command[0]} ended with {helper.returncode}'
                )
            return _first_line(helper.stdout)
        return self._console.ask(f"Password of the credential {name}: ", secret=True)


def _first_line(content: bytes) -> str:
    return content.decode("utf-8-sig", "surrogateescape").partition("\n")[0].removesuffix("\r")
