"""Times whole processes, in turn, so that a busy moment hits each of them alike."""

import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from tests.harness import Clusterctl
from tests.lab.programs import PATH, ROOT

CLUSTERCTL = str(Path(sys.executable).with_name("clusterctl"))


@dataclass
class Cost:
    wall: float
    cpu: float
    megabytes: float


@dataclass
class Row:
    work: str
    peer: str
    ours: float
    theirs: float
    target: float | None
    """The ratio that `ours` may be of `theirs`."""
    unit: str = "s wall"

    def __str__(self):
        ratio = self.ours / self.theirs
        verdict = "none"
        if self.target:
            verdict = f"{self.target:.3g}, {'met' if ratio <= self.target else 'missed'}"
        return (
            f"| {self.work} | {self.peer} | {self.ours:.3g} {self.unit} | {self.theirs:.3g}"
            f" | {ratio:.2f} | {verdict} |"
        )


def workspace(directory):
    """A site directory and a home of their own."""
    (directory / "site").mkdir(parents=True)
    environment = {
        "PATH": PATH,
        "PYTHONPATH": str(ROOT),
        "LANG": "C.UTF-8",
        "HOME": str(directory),
        "CLUSTERCTL_CONFIG": str(directory / "site"),
        "CLUSTERCTL_NO_DEFAULT_CONFIG": "1",
    }
    return Clusterctl(directory / "site", environment)


# A child's peak memory starts at its parent's size, so the parent must be a small one.
_STOPWATCH = """
import os, sys, time
quiet = [(os.POSIX_SPAWN_OPEN, each, os.devnull, os.O_RDWR, 0) for each in (0, 1)]
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet)
_, status, usage = os.wait4(child, 0)
print(time.perf_counter() - started, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def cost(argv, environment, expect=0):
    stopwatch = [sys.executable, "-IS", "-c", _STOPWATCH, *map(str, argv)]
    ended = subprocess.run(stopwatch, env=environment, capture_output=True)
    assert ended.returncode == expect, (argv[:4], ended.stderr[-2000:])
    return Cost(*map(float, ended.stdout.split()))


def in_turn(*measurements, rounds=3):
    """The median cost of each measurement, which is a function that returns a Cost."""
    costs = zip(*([measure() for measure in measurements] for _ in range(rounds)), strict=True)
    return [
        Cost(*(statistics.median(vars(c)[key] for c in each) for key in vars(each[0])))
        for each in costs
    ]
