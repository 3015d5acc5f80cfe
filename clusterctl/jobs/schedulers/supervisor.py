"""Runs one local job to its end. It is started as a program, and outlives clusterctl.

Arguments: the job's directory, its time limit in seconds or 0, and its shell. The script is on
standard input. It imports nothing of the package, so that it starts at once.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

FORMAT_VERSION = "1"
LOCK, CANCEL, RESULT = "lock", "cancel", "result"
_GRACE_SECONDS = 5


def _wait(job: "subprocess.Popen[bytes]", directory: str, limit: int) -> str:
    deadline = time.monotonic() + limit
    while not os.path.exists(os.path.join(directory, CANCEL)):
        if limit and time.monotonic() > deadline:
            return "timeout"
        with suppress(subprocess.TimeoutExpired):
            code = job.wait(0.2)
            return str(128 - code if code < 0 else code)
    return "cancelled"


def _end(job: "subprocess.Popen[bytes]") -> None:
    """As under any scheduler, nothing of a job runs on after it."""
    deadline = time.monotonic() + _GRACE_SECONDS
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(job.pid, signal.SIGTERM)
        while time.monotonic() < deadline:
            time.sleep(0.02)
            job.poll()
            os.killpg(job.pid, 0)
        os.killpg(job.pid, signal.SIGKILL)


def main(directory: str, limit: str, shell: str) -> None:
    if os.fork():
        os._exit(0)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        job = subprocess.Popen([shell, "-s"], start_new_session=True)
    except OSError as error:
        print(f"clusterctl: {shell}: {error.strerror}", file=sys.stderr, flush=True)
        ending = "127"
    else:
        os.close(0)
        ending = "cancelled"
        with suppress(KeyboardInterrupt):
            ending = _wait(job, directory, int(limit))
        _end(job)
    with open(os.path.join(directory, RESULT), "w") as result:
        result.write(f"{FORMAT_VERSION} {ending}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
