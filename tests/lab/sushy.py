"""sushy-tools' Redfish emulator: one BMC, whose machine starts switched off."""

import os
from contextlib import contextmanager
from dataclasses import dataclass

import bcrypt

from clusterctl.demo.keys import certificate
from tests.lab.programs import free_port, listening, require, server, wait_until

PASSWORD = "sushy-Secret-1"

_CONFIG = """
import types
from sushy_tools.emulator.resources.systems import fakedriver

# Power changes would land up to 11 s late.
fakedriver.random = types.SimpleNamespace(randint=lambda low, high: 1)
SUSHY_EMULATOR_LISTEN_IP = "{address}"
SUSHY_EMULATOR_LISTEN_PORT = {port}
SUSHY_EMULATOR_SSL_CERT = SUSHY_EMULATOR_SSL_KEY = "{directory}/bmc.pem"
SUSHY_EMULATOR_AUTH_FILE = "{directory}/htpasswd"
SUSHY_EMULATOR_STATE_DIR = "{directory}"
SUSHY_EMULATOR_FAKE_SYSTEMS = [
    dict(uuid="00000000-0000-4000-8000-000000000001", name="n1", power_state="Off", nics=[])
]
"""


@dataclass
class Sushy:
    address: str
    port: int


@contextmanager
def running_sushy(directory, address="127.71.0.1"):
    directory.mkdir(parents=True, exist_ok=True)
    port = free_port(address)
    certificate(directory / "bmc.pem")
    hashed = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
    (directory / "htpasswd").write_text(f"admin:{hashed}\n")
    config = directory / "emulator.conf"
    config.write_text(_CONFIG.format(address=address, port=port, directory=directory))
    argv = [require("sushy-emulator"), "--fake", "--config", config]
    with server(argv, directory / "log", env=os.environ | {"TMPDIR": str(directory)}):
        wait_until(lambda: listening(address, port), f"sushy, see {directory}/log")
        yield Sushy(address, port)
