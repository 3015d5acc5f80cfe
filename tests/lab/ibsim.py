"""A simulated InfiniBand fabric under a real subnet manager, for the real infiniband-diags."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.lab.programs import require, server, wait_until

# n2 is down, so its adapter has no host name. n4's link is 1X.
_NET = """
Switch 8 "leaf"
[1] "n1 mlx5_0"[1]
[2] "ConnectX6 Mellanox"[1]
[3] "n3 mlx5_0"[1]
[4] "n4 mlx5_0"[1] w=1

Hca 1 "n1 mlx5_0"
[1] "leaf"[1]

caguid=0x0002c90300aabb00
Hca 1 "ConnectX6 Mellanox"
[1] "leaf"[2]

Hca 1 "n3 mlx5_0"
[1] "leaf"[3]

Hca 1 "n4 mlx5_0"
[1] "leaf"[4] w=1
"""
NAMELESS_MAC = "00:02:c9:aa:bb:01"


class Fabric:
    def __init__(self, directory):
        self.directory = directory
        self.socket = f"ibsim{os.getpid()}{os.urandom(3).hex()}"

    def wrapper(self, tool):
        """A script that runs the real tool on this fabric."""
        run = f'exec {require("ibsim-run")} {require(tool)} "$@"'
        return f"cd {self.directory} && IBSIM_SOCKNAME={self.socket} {run}"

    def tool(self, tool, *arguments):
        argv = ["sh", "-c", self.wrapper(tool), "sh", *arguments]
        return subprocess.run(argv, capture_output=True, text=True, check=False).stdout

    def console(self, line):
        (self.directory / "console").write_text(f"{line}\n")


@contextmanager
def running_fabric(directory):
    fabric = Fabric(directory)
    (directory / "net").write_text(_NET)
    os.mkfifo(directory / "console")
    environment = os.environ | {"IBSIM_SOCKNAME": fabric.socket}
    environment |= dict.fromkeys(("OSM_CACHE_DIR", "OSM_TMP_DIR"), str(directory))
    # Opened for writing too, so that the console never sees an end of file.
    simulator = ["sh", "-c", f"exec {require('ibsim')} -s net <>console"]
    manager = ["sh", "-c", fabric.wrapper("opensm"), "sh", "-f", directory / "opensm.log"]
    with server(simulator, directory / "log", cwd=directory, env=environment):
        wait_until(lambda: f"@{fabric.socket}:ctl" in Path("/proc/net/unix").read_text(), "ibsim")
        with server(manager, directory / "log", env=environment):
            wait_until(lambda: fabric.tool("iblinkinfo").count("Active") == 8, "opensm")
            yield fabric
