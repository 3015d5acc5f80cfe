"""Two third-party IPMI BMCs: OpenIPMI's ipmi_sim, and pyghmi's sample. Both start switched off."""

import socket
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from clusterctl.bmc.ping import ipmi_from_here
from clusterctl.errors import Unreachable
from tests.lab.programs import require, server, wait_until

PASSWORD = "ipmi-Secret-1"

_LAN = """
name "bmc"
set_working_mc 0x20
startlan 1
  addr {address} {port}
  priv_limit admin
  allowed_auths_callback md5
  allowed_auths_user md5
  allowed_auths_operator md5
  allowed_auths_admin md5
  guid a123456789abcdefa123456789abcdef
endlan
chassis_control "/bin/sh {state}/chassis.sh {state}"
user 2 true "admin" "{password}" admin 10 md5
"""
# One correctable memory error, and "Inlet Temp" at 45 degrees with thresholds 40, 50 and 60.
_HARDWARE = """
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f 0x1291 0xf02
sel_enable 0x20 1000 0x0a
sel_add 0x20 2 0 0 0 0 0x20 0 4 0x0c 2 0x6f 0 0xff 0xff
sensor_add 0x20 0 1 1 1
sensor_set_threshold 0x20 0 1 settable 111000 60 50 40 0 0 0
sensor_set_event_support 0x20 0 1 enable scanning per-state {events} {events} {events} {events}
main_sdr_add 0x20 0 0 0x51 1 53 0x20 0 1 7 1 0x67 0x48 1 1 0x80 0x0a 0x80 0x7a 0x38 0x38 {record}
mc_enable 0x20
sensor_set_value 0x20 0 1 45 0
""".format(
    events="000101010000000",
    record="0 1 0 0 1 0 0 0 0 0 0 0 0 0 0xff 0 60 50 40 0 0 0 0 0 0 0 0 0xca "
    + " ".join(map(hex, b"Inlet Temp")),
)


def _supply(number, *states):
    """A discrete sensor named "Status". State 0 is presence, and 1 is failure."""
    record = f"0x20 0 {number} 10 {number} 0x67 0x40 8 0x6f 3 0 3 0 3 0 0xc0 0 0 1 0 0 0 0 0 0 0"
    return (
        f"sensor_add 0x20 0 {number} 8 0x6f\n"
        f"sensor_set_event_support 0x20 0 {number} enable scanning per-state{f' {3:015b}' * 4}\n"
        f"main_sdr_add 0x20 0 0 0x51 2 33 {record} 0xc6 {' '.join(map(hex, b'Status'))}\n"
    ) + "".join(f"sensor_set_bit 0x20 0 {number} {state} 1 0\n" for state in states)


_HARDWARE += _supply(2, 0) + _supply(3, 0, 1)
_CHASSIS = """
state=$1 verb=$2; shift 2
if [ "$verb" = get ]; then
    for name; do read -r value <"$state/$name"; echo "$name:$value"; done
    exit
fi
while [ $# -ge 2 ]; do
    case $1 in
    power | boot) echo "$2" >"$state/$1" ;;
    shutdown) echo 0 >"$state/power" ;;
    esac
    shift 2
done
"""
# The stock command listens on every address.
_FAKEBMC = """
import sys
from pyghmi.cmd.fakebmc import FakeBmc
from pyghmi.ipmi.bmc import Bmc

class LoopbackBmc(FakeBmc):
    def __init__(self, address, port, password):
        Bmc.__init__(self, {"admin": password}, port=int(port), address=f"::ffff:{address}")
        self.powerstate, self.bootdevice = "off", "default"

LoopbackBmc(*sys.argv[1:]).listen()
"""


@dataclass
class IpmiBmcs:
    addresses: list[str]
    port: int
    directory: Path

    def boot_device(self, index=0):
        return (self.directory / str(index) / "boot").read_text().strip()


def _free_port(address):
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind((address, 0))
        return probe.getsockname()[1]


def _answers(address, port):
    with suppress(Unreachable):
        ipmi_from_here(address, port)
        return True
    return False


def _shout(listening):
    """A serial console that answers in upper case."""
    with suppress(OSError), listening.accept()[0] as line:
        while typed := line.recv(1024):
            line.sendall(typed.upper())


@contextmanager
def running_ipmi_sim(directory, count=1, console=False, port=None):
    program = require("ipmi_sim")
    addresses = [f"127.72.0.{number + 1}" for number in range(count)]
    port = port or _free_port(addresses[0])
    with ExitStack() as stack:
        for index, address in enumerate(addresses):
            state = directory / str(index)
            state.mkdir(parents=True)
            lan = _LAN.format(address=address, port=port, state=state, password=PASSWORD)
            if console:
                serial = stack.enter_context(socket.create_server((address, 0)))
                threading.Thread(target=_shout, args=[serial], daemon=True).start()
                lan += f'sol "tcp:{address}:{serial.getsockname()[1]}" 115200\n'
            files = {"lan": lan, "emu": _HARDWARE, "chassis.sh": _CHASSIS}
            for name, text in (files | {"power": "0\n", "boot": "default\n"}).items():
                (state / name).write_text(text)
            argv = [program, "-n", "-c", state / "lan", "-f", state / "emu", "-s", state]
            stack.enter_context(server(argv, state / "log"))
        wait_until(lambda: all(_answers(a, port) for a in addresses), f"ipmi_sim in {directory}")
        yield IpmiBmcs(addresses, port, directory)


@contextmanager
def running_fakebmc(directory, address="127.72.1.1"):
    require("fakebmc")
    directory.mkdir(parents=True)
    port = _free_port(address)
    with server([sys.executable, "-c", _FAKEBMC, address, port, PASSWORD], directory / "log"):
        wait_until(lambda: _answers(address, port), f"fakebmc, see {directory}/log")
        yield IpmiBmcs([address], port, directory)
