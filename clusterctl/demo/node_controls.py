"""What a simulated node's shell can change: it can restart the node, and keep a rollout's notes."""

from collections.abc import Sequence
from pathlib import Path

from clusterctl.demo.machines import Machine
from clusterctl.demo.programs import Programs
from clusterctl.errors import Failed


class NodeControls(Programs):
    """The program `simulated NODE VERB ...`, which node.sh calls."""

    def __init__(self, directory: Path, machines: Sequence[Machine]) -> None:
        self._machines = {machine.name: machine for machine in machines}
        self._notes: dict[tuple[str, str], str] = {}
        super().__init__(directory / "nodes", {"simulated": self._act})
        for machine in machines:
            machine.programs = str(directory / "nodes")

    def _act(self, words: Sequence[str]) -> str:
        match words:
            case node, "reboot":
                self._machines[node].power_off()
                self._machines[node].power_on()
            case node, "note", name, text:
                if (node, name) in self._notes:
                    raise Failed(f"{name} exists")
                self._notes[node, name] = text
            case node, "recall", name:
                return self._notes.get((node, name), "")
            case node, "forget", name:
                self._notes.pop((node, name), None)
            case _:
                raise ValueError(words)
        return ""
