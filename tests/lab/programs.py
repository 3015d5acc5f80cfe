"""Finding third-party programs, and running them as servers."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The virtual environment comes first. A pyenv shim would read the real home directory.
PATH = os.pathsep.join(
    [
        str(Path(sys.executable).parent),
        "/usr/sbin:/usr/bin:/sbin:/bin",
        str(ROOT / ".tools/bin"),
        *os.environ.get("PATH", "").split(os.pathsep),
    ]
)


def unavailable(why):
    if os.environ.get("CI") == "true":
        pytest.fail(why)
    pytest.skip(why)


def require(name):
    """The path of a program. Without it the test is skipped, or fails in CI."""
    return shutil.which(name, path=PATH) or unavailable(f"{name} is not installed")


def require_root():
    if os.geteuid() != 0:
        unavailable("this needs root")


def free_port(address="127.0.0.1"):
    with socket.create_server((address, 0)) as probe:
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return result


def listening(address, port):
    with suppress(OSError), socket.create_connection((address, port), 1):
        return True
    return False


@contextmanager
def server(argv, log, **options):
    """Run a server in the foreground, and end its whole process group afterwards."""
    with open(log, "ab") as output:
        process = subprocess.Popen(
            list(map(str, argv)),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
