"""Tells from the boot server's log whether a node has fetched its script."""

from collections.abc import Mapping
from typing import NamedTuple

from clusterctl.provision.boot.server import BootServer
from clusterctl.provision.service_host import as_lines

END = '[ -r "$1" ] && stat -Lc "%i %s" -- "$1"'
WORDS = """
{ tail -c "+$2" -- "$1" | LC_ALL=C grep -aiwobF -f /dev/fd/3; } 3<<WORDS
$(cat)
WORDS
[ $? -le 1 ]
"""


class Mark(NamedTuple):
    """A place in the log."""

    inode: int
    offset: int


def end_of_log(server: BootServer) -> Mark | None:
    """None if there is no log to read."""
    if not server.layout.log_path:
        return None
    answer = server.host.script(END, server.layout.log_path)
    return None if answer.exit_code else Mark(*map(int, answer.stdout.split()[-2:]))


def fetched_since(server: BootServer, marks: Mapping[str, Mark]) -> set[str]:
    if not marks or not (end := end_of_log(server)):
        return set()
    # A log that was rotated meanwhile is new from its first byte.
    offsets = {
        node: mark.offset if mark.inode == end.inode and mark.offset <= end.offset else 0
        for node, mark in marks.items()
    }
    nodes = {w.lower(): n for n in marks for w in server.layout.log_words(server.names(n))}
    start, path = min(offsets.values()), server.layout.log_path
    answer = server.host.script(WORDS, path, str(start + 1), stdin=as_lines(nodes))
    hits = (line.partition(":") for line in answer.checked(path).lower().splitlines())
    return {
        nodes[word]
        for at, _, word in hits
        if word in nodes and start + int(at) >= offsets[nodes[word]]
    }
