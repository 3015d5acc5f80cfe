"""The simulated login host, which has Slurm's clients."""

from collections.abc import Sequence
from pathlib import Path

from clusterctl.demo.machines import Machine
from clusterctl.demo.programs import Program, Programs
from clusterctl.demo.slurm import Controller
from clusterctl.demo.slurm_accounting import Accounts

ADDRESS = "127.80.255.1"


class SlurmHost(Programs):
    def __init__(self, directory: Path, machines: Sequence[Machine]) -> None:
        self.controller, accounts = Controller(machines), Accounts()
        clients: dict[str, Program] = {
            "sinfo": self.controller.sinfo,
            "squeue": self.controller.squeue,
            "sacct": self.controller.sacct,
            "scontrol": self.controller.scontrol,
            "sacctmgr": accounts.sacctmgr,
            "sshare": accounts.sshare,
            "getent": accounts.getent,
        }
        super().__init__(directory / "slurm", clients)
        self.machine = Machine("login", "", 0, ADDRESS, "", programs=str(directory / "slurm"))
