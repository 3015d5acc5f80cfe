"""Remote commands that write their standard input to files, which appear only when whole."""

from collections.abc import Iterable
from functools import cache
from pathlib import Path


@cache
def _script() -> str:
    lines = map(str.strip, Path(__file__).with_name("placing.sh").read_text().splitlines())
    return " ".join(line for line in lines if line and not line.startswith("#"))


def _call(function: str, *arguments: str) -> list[str]:
    return ["sh", "-c", _script(), "clusterctl", function, *arguments]


def set_file(path: str, size: int, mode: int, owner: str = "", group: str = "") -> list[str]:
    """Gives `path` this mode and owner whatever it had, and makes the folders on the way to it.

    Until then only the account that logs in can read the content.
    """
    return _call("set_file", path, str(size), f"{mode:o}", f"{owner}:{group}".removesuffix(":"))


def set_files(files: Iterable[tuple[str, int, int, str, str]]) -> list[str]:
    """`set_file` for each of several files, up to the first that fails. Prints `placed PATH`."""
    return _call("set_files", *(word for file in files for word in set_file(*file)[-4:]))


def copy_file(path: str, name: str, size: int, mode: int) -> list[str]:
    """Writes `path`, or `name` in it if it is a folder. A replaced file keeps mode and owner."""
    return _call("copy_file", path, name, str(size), f"{mode:o}")


def copy_tree(path: str, only_folder: str) -> list[str]:
    """Unpacks a tar archive of `tree/...` and then `whole` into the folder `path`.

    If there is no such folder, `tree/ONLY_FOLDER` takes its name.
    """
    return _call("copy_tree", path, only_folder)
