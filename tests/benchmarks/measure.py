"""Times whole processes, in turn, so that a busy moment hits each of them alike."""

import os
import statistics
import subprocess
import sys
import time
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
    target: float
    """The ratio that `ours` may be of `theirs`."""
    unit: str = "s wall"

    def __str__(self):
        ratio = self.ours / self.theirs
        verdict = "met" if ratio <= self.target else "missed"
        return (
            f"| {self.work} | {self.peer} | {self.ours:.3g} {self.unit} | {self.theirs:.3g}"
            f" | {ratio:.2f} | {self.target:.3g}, {verdict} |"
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


def cost(argv, environment, expect=0):
    started = time.perf_counter()
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(list(map(str, argv)), env=environment, **quiet) as process:
        complaint = process.stderr.read()
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == expect, (argv[:4], complaint[-2000:])
    wall = time.perf_counter() - started
    return Cost(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def in_turn(*measurements, rounds=3):
    """The median cost of each measurement, which is a function that returns a Cost."""
    costs = zip(*([measure() for measure in measurements] for _ in range(rounds)), strict=True)
    return [
        Cost(*(statistics.median(vars(c)[key] for c in each) for key in vars(each[0])))
        for each in costs
    ]
