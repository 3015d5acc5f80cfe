"""What secrets a context has, and whether they can be read. No value is ever reported."""

import glob
import os
import shutil
from collections.abc import Callable, Iterator, Mapping
from functools import partial

from clusterctl.config import secret_documents
from clusterctl.config.documents import Document
from clusterctl.config.model.credentials import PasswordSource
from clusterctl.config.model.settings import Settings
from clusterctl.config.schema import MERGED, marked, schema_of
from clusterctl.errors import ClusterctlError, ConfigError, Status, reason
from clusterctl.output.report import Row
from clusterctl.secrets.store import Secrets
from clusterctl.value import Value, dotted

Check = Callable[[], object]


def listing(documents: Mapping[str, Document], tree: Value) -> Iterator[Row]:
    """A row for each key of each Secret, then one for each secret that is kept elsewhere."""
    uses = [
        (dotted(path[:2] if path[0] == "credentials" else path), kind, value.at(kind))
        for path, value, kinds in marked(tree, schema_of(MERGED), "x-one-of")
        if path[0] in ("credentials", "services")
        for kind in kinds
        if value.at(kind).data
    ]
    for name, document in documents.items():
        sections = secret_documents.keys(document.body)
        users: dict[str, list[str]] = {key: [] for key in sections}
        for user, kind, source in uses:
            if kind == "secretRef" and source.text("name") == name:
                for key in secret_documents.meant(source.text("key"), sections):
                    users[key].append(user)
        for key, section in sections.items():
            file = document.body.file
            yield {"name": name, "key": key, "type": section, "usedBy": users[key], "source": file}
    for user, kind, source in uses:
        if kind != "secretRef":
            # A helper's arguments may hold a token.
            shown = source.shown(0) or source.shown() or None
            kind = "ageFile" if kind == "source" else kind
            yield {"name": None, "key": None, "type": kind, "usedBy": [user], "source": shown}


def checks(
    documents: Mapping[str, Document], settings: Settings, store: Secrets, *, decrypt: bool
) -> Iterator[Row]:
    for name in documents:
        yield _row("Secret", name, partial(store.values if decrypt else store.check, name))
    for name, credential in settings.credentials.items():
        source = credential.password
        if source.prompt:
            yield {"kind": "credential", "name": name, "status": Status.OK, "note": "is asked for"}
        elif decrypt:
            yield _row("credential", name, partial(store.login, name))
        else:
            yield _row("credential", name, partial(_find, source, store))
    for pattern in dict.fromkeys(each.source for each in settings.services.cinc.secrets):
        paths = sorted(glob.glob(glob.escape(pattern).replace("{name}", "*"))) or [pattern]
        for path in filter(None, paths):
            yield _row("ageFile", path, partial(store.age_file if decrypt else _open, path))


def _row(kind: str, name: str, check: Check) -> Row:
    row = {"kind": kind, "name": name}
    try:
        check()
    except ClusterctlError as error:
        return row | {"status": Status.FAILED, "error": str(error)}
    return row | {"status": Status.OK}


def _find(source: PasswordSource, store: Secrets) -> None:
    if source.from_env and not os.environ.get(source.from_env):
        raise ConfigError(f"the variable {source.from_env} is not set")
    if source.command and not shutil.which(source.command[0]):
        raise ConfigError(f"there is no program {source.command[0]}")
    if source.secret_ref:
        store.check(source.secret_ref.name)
    if path := source.file or source.age_file:
        _open(path)


def _open(path: str) -> None:
    try:
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        raise ConfigError(f"{path}: {reason(error)}") from None
