"""Talks to an ssh master through its control socket, as OpenSSH's PROTOCOL.mux describes.

A second ssh could do that too, but it would cost a process for each command, exit with 255 both
for a lost connection and for `exit 255`, and wait for whatever a command left running.
"""

import socket
import struct
from collections.abc import Sequence

NEW_SESSION = 0x10000002
ALIVE_CHECK = 0x10000004
TERMINATE = 0x10000005
NEW_STDIO_FORWARD = 0x10000008
EXIT_MESSAGE = 0x80000004
ALIVE = 0x80000005
SESSION_OPENED = 0x80000006

_HELLO, _VERSION = 1, 4


def request(
    path: str, kind: int, fields: Sequence[int | bytes] = (), descriptors: Sequence[int] = ()
) -> socket.socket:
    """Send one request, on a connection of its own."""
    control = socket.socket(socket.AF_UNIX)
    try:
        control.connect(path)
        control.settimeout(30)
        control.sendall(_packet(_HELLO, _VERSION))
        if reply(control)[0] != _HELLO:
            raise ConnectionResetError("ssh has ended")
        control.sendall(_packet(kind, 0, *fields))
        for descriptor in descriptors:
            socket.send_fds(control, [b"\0"], [descriptor])
    except OSError:
        control.close()
        raise
    return control


def reply(control: socket.socket) -> tuple[int, bytes]:
    """The kind of the next message, 0 if there is none, and what follows its serial number."""
    body = _exactly(control, int.from_bytes(_exactly(control, 4)))
    return int.from_bytes(body[:4]), body[8:]


def _exactly(control: socket.socket, size: int) -> bytes:
    content = b""
    while len(content) < size:
        try:
            more = control.recv(size - len(content))
        except ConnectionError:
            more = b""
        if not more:
            return b""
        content += more
    return content


def _packet(*fields: int | bytes) -> bytes:
    body = b"".join(
        struct.pack(">I", field) if isinstance(field, int) else len(field).to_bytes(4) + field
        for field in fields
    )
    return len(body).to_bytes(4) + body
