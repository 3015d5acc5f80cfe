"""A name for a shell that no later one shares, although its number comes again."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple


class _Process(NamedTuple):
    pid: int
    parent: int
    started: str

    @property
    def identity(self) -> str:
        return f"{self.pid}@{self.started}"


def this_shell() -> str:
    """The leader of this session or, if it is gone, our oldest ancestor in the session."""
    session = os.getsid(0)
    shell = _look_up(session) or _look_up(os.getpid())
    with suppress(OSError):
        while shell and shell.pid != session and os.getsid(shell.parent) == session:
            if (parent := _look_up(shell.parent)) is None:
                break
            shell = parent
    return shell.identity if shell else ""


def _look_up(pid: int) -> _Process | None:
    if not Path("/proc/self").exists():
        return _ask_ps(pid)
    try:
        # The program's name comes first, in brackets, and may hold anything.
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].decode().split()
    except OSError:
        return None
    return None if fields[0] == "Z" else _Process(pid, int(fields[1]), f"{fields[19]}@{_boot()}")


@cache
def _boot() -> str:
    with suppress(OSError):
        return Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    return ""


def _ask_ps(pid: int) -> _Process | None:
    import subprocess

    argv = ["/bin/ps", "-o", "ppid=", "-o", "lstart=", "-p", str(pid)]
    words = subprocess.run(argv, env={"TZ": "UTC"}, capture_output=True, text=True).stdout.split()
    return _Process(pid, int(words[0]), " ".join(words[1:])) if words else None
