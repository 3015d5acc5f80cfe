"""The simulated machines, and the listener through which they are reached."""

import ipaddress
import selectors
import socket
import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

NODES_PER_RACK = 8
KERNEL = "5.14.0-503.14.1.el9_5.x86_64"
OLD_KERNEL = "5.14.0-427.13.1.el9_4.x86_64"


@dataclass
class Machine:
    name: str
    rack: str
    level: int
    address: str
    bmc_address: str
    kernel: str = KERNEL
    powered: bool = True
    hung: bool = False
    """It has power and answers nothing, until it is restarted."""
    boot_id: str = field(default_factory=lambda: str(uuid.uuid4()))
    booted: float = field(default_factory=lambda: time.time() - 41 * 86400 - 11220)
    installed: float = field(default_factory=lambda: time.time() - 400 * 86400)
    boot_target: str | None = None
    """The BMC's boot override, as Redfish spells it."""
    boot_persistent: bool = False
    boot_mode: str = "UEFI"
    booted_from: list[str] = field(default_factory=list)
    """The source of each start so far, such as Pxe or Hdd."""
    sessions: set[socket.socket] = field(default_factory=set)
    programs: str = ""
    """A directory of further programs that its shell finds."""
    runs_for_real: Callable[[str], bool] = lambda _: False
    """Which commands get the workstation's own programs."""
    on_network_boot: Callable[["Machine"], None] = lambda _: None

    @property
    def answers(self) -> bool:
        return self.powered and not self.hung

    def power_off(self) -> None:
        self.powered = self.hung = False
        for session in list(self.sessions):
            with suppress(OSError):
                session.shutdown(socket.SHUT_RDWR)

    def power_on(self) -> None:
        if not self.powered:
            self.boot_id, self.booted = str(uuid.uuid4()), time.time()
            self.booted_from.append(self.boot_target or "Hdd")
            if self.boot_target == "Pxe":
                self.on_network_boot(self)
            if not self.boot_persistent:
                self.boot_target = None
            self.powered = True


def make_machines(count: int) -> list[Machine]:
    """Racks of eight, with one odd kernel and one dead node to find."""
    first, first_bmc = ipaddress.ip_address("127.80.0.1"), ipaddress.ip_address("127.81.0.1")
    machines = [
        Machine(
            name=f"exe{index + 1:04}",
            rack=f"R{index // NODES_PER_RACK + 1:02}",
            level=index % NODES_PER_RACK + 1,
            address=str(first + index),
            bmc_address=str(first_bmc + index),
        )
        for index in range(count)
    ]
    if count >= 4:
        machines[count * 3 // 8].kernel = OLD_KERNEL
        machines[count * 5 // 8].hung = True
    return machines


Handler = Callable[[socket.socket, Machine], None]


class Listener:
    """Listens on one port of each machine's own loopback address, and on no other address."""

    def __init__(self, machines: dict[str, Machine], handler: Handler) -> None:
        self._handler = handler
        self._selector = selectors.DefaultSelector()
        self._closed = threading.Event()
        self.port = 0
        for address, machine in machines.items():
            listening = socket.create_server((address, self.port), backlog=64)
            self.port = listening.getsockname()[1]
            self._selector.register(listening, selectors.EVENT_READ, machine)
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def _accept(self) -> None:
        while not self._closed.is_set():
            for key, _ in self._selector.select(0.1):
                assert isinstance(key.fileobj, socket.socket)
                connection, _ = key.fileobj.accept()
                arguments = (connection, key.data)
                threading.Thread(target=self._serve, args=arguments, daemon=True).start()

    def _serve(self, connection: socket.socket, machine: Machine) -> None:
        with connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._handler(connection, machine)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        for key in list(self._selector.get_map().values()):
            assert isinstance(key.fileobj, socket.socket)
            key.fileobj.close()
        self._selector.close()
