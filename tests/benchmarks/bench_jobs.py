"""`job submit` beside sbatch, on real Slurm. The jobs are held, so that none of them runs."""

import contextlib
import subprocess

from clusterctl.output.yaml_text import yaml_text
from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.slurm import running_slurm

ALLOWANCE = 0.3
"""The seconds that `job submit` may add."""
_JOBS = {
    "defaults": {"cpu": 1, "time": "10m", "slurmArgs": ["--hold"]},
    "tools": {f"tool{n}": {"cpu": 2, "options": {"--big": {"mem": "8G"}}} for n in range(20)},
}


def rows(directory):
    site, plain = workspace(directory / "with"), workspace(directory / "without")
    (directory / "clusterctl-jobs.yaml").write_text(yaml_text(_JOBS))
    # Slurm resolves no name while 127.0.0.1 is the only address.
    subprocess.run(["ip", "address", "replace", "127.0.0.2/8", "dev", "lo"], check=True)
    with running_slurm() as lab, contextlib.chdir(directory):
        lab.site(site, jobs={"defaults": {"queue": "batch"}})
        lab.site(plain)
        environment = site.environment | {"SLURM_CONF": str(lab.config)}
        other = [CLUSTERCTL, "exec", "--dry-run", "-n", "node01", "--", "true"]
        ours, sbatch, configured, unconfigured = in_turn(
            lambda: cost([CLUSTERCTL, "job", "submit", "--", "true"], environment),
            lambda: cost(["sbatch", "--hold", "-c1", "-t10", "--wrap", "true"], environment),
            lambda: cost(other, site.environment),
            lambda: cost(other, plain.environment),
            rounds=9,
        )
    yield Row("`job submit`", f"`sbatch` plus {ALLOWANCE} s", ours.wall, sbatch.wall + ALLOWANCE, 1)
    work = "`exec --dry-run` with job settings and a project file"
    yield Row(work, "Itself, without", configured.cpu, unconfigured.cpu, 1.1, "s CPU")
