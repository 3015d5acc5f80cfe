"""The IPMI service of the simulated BMCs: sessions, power, boot flags and the identify light."""

import os
import selectors
import socket
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from clusterctl.demo.bmc import rmcp
from clusterctl.demo.bmc.firmware import Bmc, Quirk

_CONTROLS = {0: "ForceOff", 1: "On", 2: "PowerCycle", 3: "ForceRestart", 5: "GracefulShutdown"}
_DEVICES = {"Pxe": 1, "Hdd": 2, "Cd": 5, "BiosSetup": 6, "Usb": 15}
_ADMINISTRATOR = 4
_CHASSIS, _APPLICATION = 0, 6
_OK, _INVALID_COMMAND, _NOT_IN_THIS_STATE = b"\x00", b"\xc1", b"\xd5"
_NO_SUITE, _UNKNOWN_NAME, _BAD_PROOF = 0x11, 0x0D, 0x0F
_CAPABILITIES = _OK + bytes([1, 0x80, 0x04, 0x02, 0, 0, 0, 0])
_DEVICE_ID = _OK + bytes([0x20, 1, 1, 0x12, 0x02, 0x80, 0, 0, 0, 1, 0])


class IpmiServer:
    """Listens on one UDP port of each BMC's own loopback address."""

    def __init__(self, bmcs: Sequence[Bmc], username: str, password: str) -> None:
        self._username = username.encode()
        self.password = password
        self.offers: list[tuple[str, int | None]] = []
        """The node and the cipher suite of each attempt at a session."""
        self._sessions: dict[bytes, rmcp.Session] = {}
        self._selector = selectors.DefaultSelector()
        self._closed = threading.Event()
        self.port = 0
        for bmc in bmcs:
            listening = socket.socket(type=socket.SOCK_DGRAM)
            listening.bind((bmc.machine.bmc_address, self.port))
            self.port = listening.getsockname()[1]
            self._selector.register(listening, selectors.EVENT_READ, (listening, bmc))
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        for key in self._selector.get_map().values():
            key.data[0].close()
        self._selector.close()

    def _serve(self) -> None:
        while not self._closed.is_set():
            for key, _ in self._selector.select(0.1):
                listening, bmc = key.data
                with suppress(OSError, LookupError, ValueError):
                    datagram, client = listening.recvfrom(1024)
                    if not bmc.has(Quirk.NO_IPMI) and (reply := self._answer(bmc, datagram)):
                        listening.sendto(reply, client)

    def _answer(self, bmc: Bmc, datagram: bytes) -> bytes | None:
        if datagram[4] == 0:
            request = datagram[14:]
            reply = _response(request, _CAPABILITIES if request[5] == 0x38 else _INVALID_COMMAND)
            return rmcp.HEADER + bytes(9) + bytes([len(reply)]) + reply
        kind = datagram[5] & 0x3F
        payload = datagram[16 : 16 + int.from_bytes(datagram[14:16], "little")]
        if kind != rmcp.MESSAGE:
            step = {rmcp.OPEN: self._open, rmcp.RAKP_1: self._greet, rmcp.RAKP_3: self._admit}
            status, body = step[kind](bmc, payload)
            privilege = (payload[1] or _ADMINISTRATOR) if kind == rmcp.OPEN else 0
            return rmcp.packet(kind + 1, bytes([payload[0], status, privilege, 0]) + body)
        session = self._sessions[datagram[6:10]]
        if not (message := session.unseal(datagram, payload)):
            return None
        result = _command(bmc, message[1] >> 2, message[5], message[6:-1])
        return result and session.seal(_response(message, result))

    def _open(self, bmc: Bmc, request: bytes) -> tuple[int, bytes]:
        suite = rmcp.SUITES.get((request[12], request[20], request[28]))
        self.offers.append((bmc.machine.name, suite))
        if not suite or bmc.has(Quirk.ONLY_SUITE_3 if suite == 17 else Quirk.ONLY_SUITE_17):
            return _NO_SUITE, request[4:8]
        password = os.urandom(8) if bmc.has(Quirk.OTHER_PASSWORD) else self.password.encode()
        session = rmcp.Session(suite, request[4:8], password)
        self._sessions[session.ours] = session
        return 0, session.theirs + session.ours + request[8:32]

    def _greet(self, bmc: Bmc, request: bytes) -> tuple[int, bytes]:
        session = self._sessions[request[4:8]]
        if not bmc.admits(request[28:] == self._username):
            return _UNKNOWN_NAME, session.theirs
        return 0, session.challenge(request)

    def _admit(self, bmc: Bmc, request: bytes) -> tuple[int, bytes]:
        session = self._sessions[request[4:8]]
        body = session.confirm(request)
        bmc.admits(body is not None)
        return (0, body) if body else (_BAD_PROOF, session.theirs)


def _response(request: bytes, result: bytes) -> bytes:
    head, rest = bytes([request[3], request[1] + 4]), bytes([request[0], *request[4:6]]) + result
    return b"".join(part + bytes([-sum(part) % 256]) for part in (head, rest))


def _command(bmc: Bmc, function: int, command: int, data: bytes) -> bytes | None:
    bmc.catch_up()
    if function == _APPLICATION:
        return {0x01: _DEVICE_ID, 0x3B: _OK + data, 0x3C: _OK}.get(command, _INVALID_COMMAND)
    match command if function == _CHASSIS else None:
        case 1:
            return _OK + bytes([bmc.machine.powered, 0, 0])
        case 2:
            return _control(bmc, _CONTROLS[data[0]])
        case 4:
            bmc.lit = any(data)
            return _OK
        case 8:
            return _set_flags(bmc, data[1], data[2]) if data[0] == 5 else _OK
        case 9:
            return _OK + bytes([1, 5, *_flags(bmc), 0, 0, 0])
    return _INVALID_COMMAND


def _control(bmc: Bmc, reset_type: str) -> bytes | None:
    bmc.switches.append(reset_type)
    if reset_type == "PowerCycle" and not bmc.machine.powered:
        return _NOT_IN_THIS_STATE
    bmc.switch(reset_type)
    return None if bmc.has(Quirk.DROPS_AFTER_CHANGE) else _OK


def _set_flags(bmc: Bmc, flags: int, device: int) -> bytes:
    machine, valid = bmc.machine, flags & 0x80
    named = (name for name, number in _DEVICES.items() if valid and number == device >> 2 & 15)
    machine.boot_target, machine.boot_persistent = next(named, None), bool(flags & 0x40)
    if valid:
        machine.boot_mode = "UEFI" if flags & 0x20 else "Legacy"
    bmc.flags_expire = time.monotonic() + bmc.flag_seconds
    return _OK


def _flags(bmc: Bmc) -> tuple[int, int]:
    machine = bmc.machine
    if machine.boot_target not in _DEVICES:
        return 0, 0
    flags = 0x80 | 0x40 * machine.boot_persistent | 0x20 * (machine.boot_mode == "UEFI")
    return flags, _DEVICES[machine.boot_target] << 2
