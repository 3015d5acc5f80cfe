"""Keys and certificates that are made for one run of the demo."""

import datetime
import io
import ipaddress
from pathlib import Path

import paramiko
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from clusterctl import storage


def ssh_key(path: Path) -> paramiko.PKey:
    key = ed25519.Ed25519PrivateKey.generate()
    text = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    storage.replace_file(path, text, durable=False)
    return paramiko.Ed25519Key.from_private_key(io.StringIO(text.decode()))


def certificate(path: Path, address: str = "") -> Path:
    """A self-signed certificate and its key in one file, as a BMC leaves the factory with."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "demo-bmc")])
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now, now + datetime.timedelta(30)
    )
    if address:
        names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
        builder = builder.add_extension(names, critical=False)
    signed = builder.sign(key, hashes.SHA256())
    private = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    storage.replace_file(path, private + signed.public_bytes(Encoding.PEM), durable=False)
    return path
