"""Keeps a channel's messages from following its CLOSE.

paramiko decides to send under the channel's lock, and sends outside it. sshd answers a message
that another thread's CLOSE has overtaken by hanging up, or gives it to the next channel with that
number. On a jump host, either would cut other nodes off.
"""

import threading
from typing import Any, cast

import paramiko
from paramiko.common import cMSG_CHANNEL_CLOSE


def in_order(channel: paramiko.Channel) -> paramiko.Channel:
    channel.transport = cast(paramiko.Transport, _Outlet(channel.transport, closed=channel.closed))
    return channel


class _Outlet:
    """The transport, as one channel sees it."""

    def __init__(self, transport: Any, *, closed: bool) -> None:
        self._transport = transport
        self._closed = closed
        self._lock = threading.Lock()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def _send_user_message(self, message: paramiko.Message) -> None:
        closes = message.asbytes().startswith(cMSG_CHANNEL_CLOSE)
        with self._lock:
            if closes or not self._closed:
                self._closed |= closes
                self._transport._send_user_message(message)
