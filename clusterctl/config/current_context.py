"""Changes `currentContext` in a file, and not one other character."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from clusterctl import storage, yamlfile
from clusterctl.config.configuration import Configuration
from clusterctl.config.documents import Document
from clusterctl.config.sources import SYSTEM_DIRECTORY
from clusterctl.errors import ConfigError
from clusterctl.value import Value

_KEY = "currentContext"
_SCALAR = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|.*?(?=[ \t]+#|[ \t]*(?:[,}\r\n]|\Z))""")
_ELSE = "pass --context, or set $CLUSTERCTL_CONTEXT"


def switched(
    configuration: Configuration, name: str, defaults: Sequence[Path]
) -> tuple[Path, bytes]:
    """The file whose `currentContext` will count, and what it must hold."""
    configs = [document for document in configuration.documents if document.kind == "Config"]
    deciding = [config for config in configs if config.body.text(_KEY)]
    config = (deciding or configs)[-1] if configs else None
    if config and not _is_own(Path(config.body.file)):
        later = configs[configs.index(config) + 1 :]
        if own := [other for other in later if _is_own(Path(other.body.file))]:
            config = own[-1]
        elif deciding and Path(config.body.file).parent != SYSTEM_DIRECTORY:
            raise ConfigError(f"{config.body.file} sets {_KEY}, and you cannot change it; {_ELSE}")
        else:
            config = None
    if config is None:
        return _new_file(name, defaults)
    return Path(config.body.file), _edited(configuration.content_of(config), config, name)


def _is_own(path: Path) -> bool:
    """The system's files decide for every administrator, so even root leaves them alone."""
    return path.parent != SYSTEM_DIRECTORY and path.is_file() and os.access(path, os.W_OK)


def _new_file(name: str, defaults: Sequence[Path]) -> tuple[Path, bytes]:
    path = storage.config_dir() / "current-context.yaml"
    if path.parent not in defaults or os.path.lexists(path):
        raise ConfigError(f"there is no Config document of yours to keep the context in; {_ELSE}")
    return path, f"apiVersion: clusterctl/v1alpha1\nkind: Config\n{_KEY}: {_yaml(name)}\n".encode()


def _yaml(name: str) -> str:
    is_plain = re.fullmatch(r"[A-Za-z][\w.-]*", name) and yamlfile.scalar(name) == name
    return name if is_plain else json.dumps(name.replace("$", "$$"), ensure_ascii=False)


def _edited(content: bytes, config: Document, name: str) -> bytes:
    file = config.body.file
    if (current := config.body.at(_KEY)).written and "${" in current.written:
        raise ConfigError(current.problem([_KEY], f"comes from a variable; set that, or {_ELSE}"))
    wanted = [
        written.plain()
        | ({_KEY: name.replace("$", "$$")} if written.place == config.body.place else {})
        for written in yamlfile.parse(content, file)
    ]
    # A byte order mark stays in the text, so that it is written back.
    encoding = json.detect_encoding(content).removesuffix("-sig")
    for text in _candidates(content.decode(encoding), config.body, _yaml(name)):
        try:
            if [d.plain() for d in yamlfile.parse(text.encode(encoding), file)] == wanted:
                return text.encode(encoding)
        except ConfigError:
            continue
    raise ConfigError(f"{config.body.place}: cannot change {_KEY} and nothing else; edit the file")


def _candidates(text: str, body: Value, scalar: str) -> Iterator[str]:
    """Edits that may be right. The caller reads each back."""
    if current := body.get(_KEY):
        start = _offset(text, current.line, current.column)
        if old := _SCALAR.match(text, start):
            yield text[:start] + scalar + text[old.end() :]
        return
    kind, newline = body.at("kind"), "\r\n" if "\r\n" in text else "\n"
    start = _offset(text, kind.key_line, kind.key_column)
    end = text.find(newline, start) % (len(text) + 1)
    yield f"{text[:end]}{newline}{' ' * (kind.key_column - 1)}{_KEY}: {scalar}{text[end:]}"
    yield f"{text[:start]}{_KEY}: {scalar}, {text[start:]}"


def _offset(text: str, line: int, column: int) -> int:
    before = sum(map(len, text.splitlines(keepends=True)[: line - 1]))
    return (before or text.startswith("\ufeff")) + column - 1
