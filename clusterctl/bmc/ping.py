"""Whether a BMC answers at all. No credential is needed, and none is sent."""

import socket
from contextlib import suppress

from clusterctl.bmc.driver import Unavailable
from clusterctl.bmc.shell import NOT_FOUND, Shell
from clusterctl.errors import Unreachable, reason

# Get Channel Authentication Capabilities, which every BMC answers outside a session.
_QUESTION = bytes.fromhex("0600ff07 00 00000000 00000000 09 2018c8 810038 8e04 b5")
_TRIES = 3


def ipmi_from_here(host: str, port: int) -> None:
    try:
        family, kind, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_DGRAM)[0]
        with socket.socket(family, kind) as channel:
            channel.settimeout(1)
            channel.connect(address)
            for _ in range(_TRIES):
                with suppress(TimeoutError):
                    channel.send(_QUESTION)
                    channel.recv(512)
                    return
    except OSError as error:
        raise Unreachable(reason(error)) from None
    raise Unreachable("no answer")


def ipmi_from(shell: Shell, host: str, port: int) -> None:
    if port != 623:
        raise Unavailable(f"ipmiping on {shell.where} can only ask port 623")
    shell.connect()
    code, _ = shell.run(["ipmiping", "-c", "1", "-t", str(_TRIES), host], "", 30)
    if code in NOT_FOUND:
        raise Unavailable(f"ipmiping is not installed on {shell.where}")
    if code != 0:
        raise Unreachable("no answer")
