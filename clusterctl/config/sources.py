"""Finds and reads the configuration files."""

import os
import stat
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from clusterctl import storage
from clusterctl.errors import ConfigError, reason

SYSTEM_DIRECTORY = Path("/etc/clusterctl")
JOBS_FILE = "clusterctl-jobs.yaml"
MAX_FILE_BYTES = 64 * 2**20


class SourceFile(NamedTuple):
    path: str
    content: bytes
    from_option: bool
    """Whether --config brought it."""


def default_directories(*, wanted: bool) -> tuple[Path, ...]:
    wanted = wanted and not os.environ.get("CLUSTERCTL_NO_DEFAULT_CONFIG")
    return (SYSTEM_DIRECTORY, storage.config_dir()) if wanted else ()


def read_sources(options: Sequence[str], *, with_defaults: bool) -> list[SourceFile]:
    """Every configuration file, once, in the order in which they apply."""
    defaults = default_directories(wanted=with_defaults)
    listed = filter(None, os.environ.get("CLUSTERCTL_CONFIG", "").split(":"))
    entries = [(str(entry), False) for entry in defaults if os.path.lexists(entry)]
    entries += [(entry, False) for entry in listed] + [(entry, True) for entry in options]
    files: dict[str, SourceFile] = {}
    problems: list[str] = []
    for entry, from_option in entries:
        with _collecting(problems, entry):
            for path in _files_of(entry):
                with _collecting(problems, str(path)):
                    real = os.path.realpath(path)
                    first = files.get(real) or SourceFile(str(path), read_trusted(path), False)
                    files[real] = first._replace(from_option=from_option)
    if problems:
        raise ConfigError(*problems)
    return list(files.values())


@contextmanager
def _collecting(problems: list[str], path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        problems.append(f"{path}: cannot be read: {reason(error)}")
    except ConfigError as error:
        problems += error.problems


def _files_of(entry: str) -> Iterator[Path]:
    if not entry:
        raise ConfigError("--config is empty; name a file or a directory")
    path = Path(os.path.expanduser(entry)).absolute()
    if path.name == JOBS_FILE:
        raise ConfigError(f"{path}: only the job commands read it; name it with --jobs-file")
    if not path.is_dir():
        yield path
        return
    _refuse_if_others_write(path, path.stat())
    for name in sorted(os.listdir(path)):
        if is_document_file(path / name):
            yield path / name


def is_document_file(path: Path) -> bool:
    left_out = path.name.startswith(".") or path.name == JOBS_FILE
    return path.suffix in (".yaml", ".yml") and not left_out and not path.is_dir()


def read_trusted(path: Path) -> bytes:
    """The content of a configuration file that only the user or root can have written."""
    if os.fsencode(path).decode(errors="replace") != str(path):
        raise ConfigError(f"{path}: its name is not UTF-8 text; rename it")
    with path.open("rb") as stream:
        status = os.fstat(stream.fileno())
        _refuse_if_others_write(path, status)
        content = b"" if status.st_size > MAX_FILE_BYTES else stream.read(MAX_FILE_BYTES + 1)
    if max(status.st_size, len(content)) > MAX_FILE_BYTES:
        raise ConfigError(f"{path}: is larger than {MAX_FILE_BYTES // 2**20} MiB; split it")
    return content


def _refuse_if_others_write(path: Path, status: os.stat_result) -> None:
    """Configuration names programs to run, so whoever can write it can act as the user."""
    if status.st_uid not in (0, os.geteuid()):
        raise ConfigError(f"{path}: belongs to another user; work on a copy of your own")
    shared = status.st_mode & stat.S_IWGRP and (
        _has_access_list(path) or not _is_private_group(status.st_gid)
    )
    if shared or status.st_mode & stat.S_IWOTH:
        raise ConfigError(f"{path}: others can write to it; run: chmod go-w {path}")


def _has_access_list(path: Path) -> bool:
    """With an ACL, the group's bits say what the users that it names may do."""
    with suppress(OSError, AttributeError):
        return "system.posix_acl_access" in os.listxattr(path)
    return False


def _is_private_group(gid: int) -> bool:
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(gid)
    except KeyError:
        return False
    return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}
