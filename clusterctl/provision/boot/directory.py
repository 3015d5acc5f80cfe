"""The directory on the boot server in which each node has its link or its script.

Any number of nodes takes one round trip and a fixed number of processes.
"""

import io
import tarfile
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Literal, NamedTuple

from clusterctl.provision.service_host import ServiceHost, as_lines

MARK = "# clusterctl: "
"""Starts the line by which a script says that it is ours, and what it boots."""

# Prints pairs that describe the directory, four NULs, a verdict on each path, and each real path.
SURVEY = r"""
cd -- "$1" || exit
[ -z "$3" ] || [ -w . ] || { echo "$(id -un) may not write to $1" >&2; exit 1; }
paths=$(cat)
find . -mindepth 1 -maxdepth 1 -printf '%y/%f\0%l\0' || exit
[ -z "$2" ] ||
    find . -maxdepth 1 -type f -name '*.ipxe' -exec grep -asHZ -m1 "^$2" {} + | tr '\n' '\0'
printf '\0\0\0\0'
[ -n "$paths" ] || exit 0
printf '%s\n' "$paths" | while IFS= read -r path; do
    if [ ! -e "$path" ]; then printf 'does not exist'
    elif [ ! -f "$path" ]; then printf 'is not a file'
    elif [ ! -s "$path" ]; then printf 'is empty'
    else printf ok; fi
    printf '\0'
done
printf '%s\n' "$paths" | xargs -d '\n' realpath -mz --
"""

# Everything is unpacked beside its place and then renamed, so nobody reads half a script. The
# archive's last member shows that all of it arrived. The lock keeps a disarm from overtaking an
# arm whose client is gone.
CHANGE = r"""
set -e
cd -- "$1"
exec 9<.
flock -w 60 9 2>/dev/null || true
stage=$(mktemp -d .clusterctl.XXXXXX)
trap 'rm -rf "$stage"' EXIT
trap 'exit 1' HUP INT TERM PIPE
tar -xmpPf - --no-same-owner -C "$stage"
[ -e "$stage/whole" ] || { echo "the request was cut off" >&2; exit 1; }
trap '' HUP INT TERM PIPE
while read -r name; do cp -p --backup=numbered -- "$name" "$name.saved"; done <"$stage/save"
xargs -r rm -f -- <"$stage/remove"
[ ! -d "$stage/new" ] || find "$stage/new" -mindepth 1 -exec mv -f -t . {} +
"""


class Entry(NamedTuple):
    kind: Literal["link", "script", "foreign file", "directory"]
    value: str = ""
    """Where a link points, or what follows a script's mark."""


class PathFacts(NamedTuple):
    problem: str
    real: str


class Survey(NamedTuple):
    entries: dict[str, Entry]
    paths: dict[str, PathFacts]


class Link(NamedTuple):
    target: str


Content = Link | bytes | None
"""None removes the name."""


class Directory:
    def __init__(self, host: ServiceHost, path: str, *, has_scripts: bool) -> None:
        self.host = host
        self.path = path
        self._mark = MARK if has_scripts else ""

    def survey(self, paths: Sequence[str] = (), *, for_change: bool = False) -> Survey:
        """What the directory holds, and whether `paths` could be booted."""
        arguments = (self.path, self._mark, "w" * for_change)
        answer = self.host.script(SURVEY, *arguments, stdin=as_lines(paths))
        listing, _, checks = answer.checked(self._what).rpartition("\0" * 4)
        facts = checks.split("\0")
        pairs = zip(paths, facts, facts[len(paths) :], strict=False)
        return Survey(
            _entries(listing),
            {path: PathFacts("" if fact == "ok" else fact, real) for path, fact, real in pairs},
        )

    def change(
        self, contents: Mapping[str, Content], save: Collection[str], sending: Callable[[], None]
    ) -> None:
        """Give each name its content. Those in `save` are copied to NAME.saved first."""
        archive = _archive(contents, save)
        self.host.script(CHANGE, self.path, stdin=archive, sending=sending).checked(self._what)

    @property
    def _what(self) -> str:
        return f"{self.path} on {self.host.name}"


def _entries(listing: str) -> dict[str, Entry]:
    entries = {}
    fields = iter(listing.split("\0"))
    for key, value in zip(fields, fields, strict=False):
        kind, _, name = key.partition("/")
        if kind == "l":
            entries[name] = Entry("link", value)
        elif kind == ".":
            entries[name] = Entry("script", value.removeprefix(MARK))
        else:
            entries[name] = Entry("directory" if kind == "d" else "foreign file")
    return entries


def _archive(contents: Mapping[str, Content], save: Collection[str]) -> bytes:
    members = {f"new/{name}": content for name, content in contents.items() if content is not None}
    removed = (name for name, content in contents.items() if content is None)
    members |= {"save": as_lines(save), "remove": as_lines(removed), "whole": b""}
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=tarfile.GNU_FORMAT) as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            if isinstance(content, Link):
                member.type, member.linkname = tarfile.SYMTYPE, content.target
                archive.addfile(member)
            else:
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
    return stream.getvalue()
