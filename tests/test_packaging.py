"""What can be checked without downloads. `make packages` installs the packages too."""

import subprocess
import sys
import tarfile
import tomllib
import zipfile

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.lab.programs import ROOT


def build(kind, source, output):
    argv = [sys.executable, "-m", "hatchling", "build", "-t", kind, "-d", output]
    subprocess.run(argv, cwd=source, check=True)
    (built,) = output.iterdir()
    return built


def test_a_wheel_built_from_the_sdist_has_every_file_of_the_package(tmp_path):
    with tarfile.open(build("sdist", ROOT, tmp_path / "sdist")) as sdist:
        sdist.extractall(tmp_path / "source", filter="data")
    (source,) = (tmp_path / "source").iterdir()
    with zipfile.ZipFile(build("wheel", source, tmp_path / "wheel")) as wheel:
        shipped = set(wheel.namelist())
    files = (path for path in ROOT.glob("clusterctl/**/*") if path.is_file())
    wanted = {str(path.relative_to(ROOT)) for path in files if path.suffix != ".pyc"}
    wanted |= {f"clusterctl/config/schemas/{path.name}" for path in ROOT.glob("schemas/*")}
    assert wanted - shipped == set()


def test_the_lock_file_pins_every_dependency_and_names_no_index():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    locked = [
        Requirement(line) for line in (ROOT / "requirements-dev.lock").read_text().splitlines()
    ]
    pins = {each.name: str(each.specifier).removeprefix("==") for each in locked if not each.url}
    extras = [line for lines in project["optional-dependencies"].values() for line in lines]
    for needed in map(Requirement, [*project["dependencies"], *extras]):
        if (name := canonicalize_name(needed.name)) != "clusterctl":
            assert name in pins, f"{name} is not locked; run: make lock"
            assert pins[name] in needed.specifier, f"{needed} is not met; run: make lock"
