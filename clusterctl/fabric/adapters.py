"""A node's own view of its adapters: sysfs, and the firmware tools for cables and settings."""

import re
from collections.abc import Callable, Iterator, Sequence

from clusterctl.errors import Failed, UsageError
from clusterctl.output.report import Row
from clusterctl.ssh.client import Ssh
from clusterctl.ssh.command import Destination

# Runs `each` for every adapter that is not a virtual function. SYSFS_PATH is libibverbs' variable.
_FOR_EACH = r"""
PATH=$PATH:/usr/sbin:/sbin
tool() { command -v "mlx$1" || command -v "mst$1" || { echo "no mlx$1 or mst$1" >&2; exit 1; }; }
pci() { basename "$(readlink -f device)"; }
only=$1; shift
for path in "${SYSFS_PATH:-/sys}"/class/infiniband/${only:-*}; do
    [ -d "$path" ] && [ ! -e "$path/device/physfn" ] && cd "$path" || continue
    printf '\n== %s\n' "${path##*/}"
    each "$@" || exit
done
"""
_SYSFS = """each() {
    grep -sH '' fw_ver board_id hca_type ports/*/state ports/*/phys_state ports/*/rate \\
        ports/*/lid ports/*/link_layer || :
}"""
# The tools print their errors on standard output.
_TOOL = """each() {
    program=$(tool "$1") || exit; shift
    said=$("$program" -d "$(pci)" "$@" 2>&1) || { printf '%s\\n' "$said" | tail -n 3 >&2; exit 1; }
    printf '%s\\n' "$said"
}"""

_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_SETTING = re.compile(r"(?m)^[ *]+([A-Z][A-Z0-9_]*(?:\[[0-9.]+\])?) +(\S.*?)\s*$")
_ASSIGNMENT = re.compile(r"[A-Z][A-Z0-9_]*(\[[0-9.]+\])?=[\w.:-]+")
_CABLE = {
    "type": "Cable Type",
    "vendor": "Vendor Name",
    "partNumber": "Vendor Part Number",
    "serial": "Vendor Serial Number",
    "metres": "Transfer Distance [m]",
    "celsius": "Temperature [C]",
    "rxPower": "Rx Power Current [dBm]",
    "recommendation": "Recommendation",
}


def checked_assignments(assignments: Sequence[str]) -> Sequence[str]:
    for assignment in assignments:
        if not _ASSIGNMENT.fullmatch(assignment):
            raise UsageError(f'"{assignment}" is not a setting and its value, as in SRIOV_EN=1')
    return assignments


class Adapters:
    def __init__(self, ssh: Ssh, device: str | None) -> None:
        if device is not None and not re.fullmatch(r"\w[\w-]*", device):
            raise UsageError(f'"{device}" is not the name of an adapter, as in mlx5_0')
        self._ssh = ssh
        self._device = device or ""

    def ports(self, to: Destination) -> Iterator[Row]:
        for device, text in self._each(to, _SYSFS).items():
            facts = _fields(text)
            for number in re.findall(r"(?m)^ports/(\d+)/state:", text):
                port = {
                    key.rpartition("/")[2]: v for key, v in facts.items() if f"/{number}/" in key
                }
                yield {
                    "device": device,
                    "port": int(number),
                    "layer": port.get("link_layer"),
                    "state": port["state"].rpartition(": ")[2].title(),
                    "physical": port.get("phys_state", "").rpartition(": ")[2],
                    "rate": port.get("rate", ""),
                    "lid": port.get("lid"),
                }

    def firmware(self, to: Destination) -> Iterator[Row]:
        for device, text in self._each(to, _SYSFS).items():
            facts = _fields(text)
            yield {
                "device": device,
                "model": facts.get("hca_type"),
                "board": facts.get("board_id"),
                "firmware": facts.get("fw_ver"),
            }

    def cables(self, to: Destination) -> Iterator[Row]:
        for device, text in self._each(to, _TOOL, "link", "--show_module").items():
            facts = {key: value for key, value in _fields(text).items() if value != "N/A"}
            yield {"device": device} | {key: facts.get(label) for key, label in _CABLE.items()}

    def settings(self, to: Destination, names: Sequence[str]) -> Iterator[Row]:
        """The values that hold from the next boot."""
        for device, text in self._each(to, _TOOL, "config", "query", *names).items():
            for name, value in _SETTING.findall(text):
                yield {"device": device, "setting": name, "value": value}

    def write(
        self, to: Destination, assignments: Sequence[str], sending: Callable[[], None]
    ) -> None:
        self._each(to, _TOOL, "config", "--yes", "set", *assignments, sending=sending)

    def _each(
        self, to: Destination, each: str, *words: str, sending: Callable[[], None] = lambda: None
    ) -> dict[str, str]:
        argv = ["sh", "-c", each + _FOR_EACH, "sh", self._device, *words]
        text = self._ssh.run(to, argv, sending=sending).checked("its adapters")
        sections = re.split(r"(?m)^== (\S+)$", _COLOUR.sub("", text))
        if len(sections) == 1:
            raise Failed(f"it has no InfiniBand adapter {self._device}".strip())
        return dict(zip(sections[1::2], sections[2::2], strict=True))


def _fields(text: str) -> dict[str, str]:
    pairs = (line.partition(":") for line in text.split("\n"))
    return {key.strip(): value.strip() for key, colon, value in pairs if colon}
