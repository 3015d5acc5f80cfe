"""Installs clusterctl in each way that a user might, and runs the tour outside the checkout.

`make packages` runs this. It downloads the dependencies, so it is not one of the tests.
Usage: python -m tests.installations PYTHON...
"""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}


def run(*argv, cwd):
    ended = subprocess.run(
        list(map(str, argv)), cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, input=""
    )
    if ended.returncode:
        sys.exit(f"{' '.join(map(str, argv))}\n{ended.stdout}{ended.stderr}")


def check(python, requirement):
    with tempfile.TemporaryDirectory() as place:
        run(python, "-m", "venv", "venv", cwd=place)
        run("venv/bin/pip", "install", "--no-compile", requirement, cwd=place)
        run("venv/bin/clusterctl", "demo", "--tour", cwd=place)


def main(pythons):
    with tempfile.TemporaryDirectory() as built:
        # The wheel is built from the sdist, so a file that the sdist lacks is missed in both.
        run(*UV, "build", "--python", sys.executable, "--out-dir", built, cwd=ROOT)
        (wheel,), (sdist,) = Path(built).glob("*.whl"), Path(built).glob("*.tar.gz")
        ways = {"wheel": wheel, "sdist": sdist, "git": f"git+{ROOT.as_uri()}"}
        for python in pythons:
            for way, requirement in ways.items():
                check(python, requirement)
                print(f"{python}, {way}: the tour ran", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or [sys.executable])
