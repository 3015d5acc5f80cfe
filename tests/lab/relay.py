"""A TCP relay on loopback that can cut its connections, or swallow what they carry."""

import socket
import threading
from contextlib import suppress

from clusterctl.ssh.wires import hang_up


class Relay:
    def __init__(self, target, address="127.70.0.1"):
        self._target = target
        self._listener = socket.create_server((address, 0))
        self.port = self._listener.getsockname()[1]
        self._sockets = []
        self._frozen = set()
        self.accepted = 0
        self.silent = False
        """New connections are accepted, and hear nothing."""
        self.drops = 0
        """So many new connections are closed at once."""
        threading.Thread(target=self._accept, daemon=True).start()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                self.accepted += 1
                self._sockets.append(near)
                if self.drops:
                    self.drops -= 1
                    hang_up(near)
                elif not self.silent:
                    far = socket.create_connection(self._target)
                    self._sockets.append(far)
                    for ends in ((near, far), (far, near)):
                        threading.Thread(target=self._pump, args=ends, daemon=True).start()

    def _pump(self, source, target):
        with suppress(OSError):
            while chunk := source.recv(2**16):
                if source not in self._frozen:
                    target.sendall(chunk)
        hang_up(target)

    def freeze(self):
        """The open connections go silent, as when a machine loses its power."""
        self._frozen.update(self._sockets)

    def cut(self):
        for each in list(self._sockets):
            hang_up(each)

    def close(self):
        hang_up(self._listener)
        self.cut()
