"""Encrypting test secrets with the real sops and age."""

import subprocess

from tests.lab.programs import require


def make_age_key(path):
    """Returns the recipient."""
    subprocess.run([require("age-keygen"), "-o", path], check=True, capture_output=True)
    return subprocess.check_output([require("age-keygen"), "-y", path], text=True).strip()


def encrypt(path, recipient, *options):
    argv = [require("sops"), "--encrypt", "--encrypted-regex", "^(data|binaryData)$"]
    subprocess.run([*argv, "--age", recipient, *options, "--in-place", path], check=True)
