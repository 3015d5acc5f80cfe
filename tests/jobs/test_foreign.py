"""`import hpc-runner` and `import squarepeg`."""

from pathlib import Path

import pytest

HERE = Path(__file__).parent


def test_hpc_runners_file_gives_the_same_jobs(project, home):
    project.write(project("import", "hpc-runner", HERE / "hpc-runner.toml").out)
    script = project.script("sge", "--", "python", "train.py")
    for line in (
        *("#$ -pe smp 4", "#$ -l mem_free=16G", "#$ -l h_rt=04:00:00", "#$ -q batch.q"),
        *("#$ -l scratch=20G", "#$ -l tmpfs=8G", "#$ -o hpc.job.$JOB_ID.out", "#$ -j y"),
        "unset https_proxy http_proxy",
    ):
        assert line in script.splitlines()
    assert script.index("module purge") < script.index("module load python/3.11")
    assert "gcc" not in script
    app = project.explain("--reveal", "--", "my_app", "--a", "--dry_run")
    assert (app["queue"], app["workdir"]) == ("test.q", "/data/${literal}")
    assert app["envVars"] == {"license_file": "/opt/app.lic", "THREADS": "4"}
    assert app["envPrepend"] == {"PATH": f"{home}/.local/bin"}
    gpu = project.explain("--type", "gpu", "--", "python")
    assert (gpu["cpu"], gpu["envAppend"]) == (8, {"LD_LIBRARY_PATH": "/opt/cuda/lib64"})


def test_squarepegs_file_gives_the_same_manifests(project, monkeypatch):
    project.write(project("import", "squarepeg", HERE / "squarepeg.yaml").out)
    monkeypatch.setenv("CLAIM", "genomes")
    volumes = ("--volume", "refdata:/ref", "--volume", "keys:/keys", "--volume", "/a:/b")
    job = project.manifest("--reveal", *volumes)
    template = job["spec"]["template"]
    (container,) = template["spec"]["containers"]
    assert (job["metadata"]["namespace"], job["spec"]["ttlSecondsAfterFinished"]) == ("lab", 3600)
    assert template["metadata"]["labels"]["cost_centre"] == "hpc"
    assert template["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] == "genomes"
    assert template["spec"]["volumes"][1]["secret"]["defaultMode"] == 0o400
    assert container["env"] == [{"name": "my_version", "value": "1.10"}]
    assert container["imagePullPolicy"] == "IfNotPresent"
    big = project.explain("--profile", "big_gpu", "--image", "i", "--", "true")
    assert (big["cpu"], big["mem"]) == ("8", "32g")
    assert big["schedulers"]["kubernetes"]["timeout"] == 60
    assert big["schedulers"]["kubernetes"]["allowHostPathMounts"] is False


@pytest.mark.parametrize(
    ("tool", "text", "message"),
    [
        ("hpc-runner", "[defaults\n", "is not valid TOML"),
        ("hpc-runner", "[defaults]\nenv_prepnd = {}", 'did you mean "envPrepend"?'),
        ("hpc-runner", "[tools.a]\nmem = 'lots'", "tools.a.mem: must be a size"),
        ("squarepeg", "namesapce: a", ':1:1: namesapce: unknown field; did you mean "namespace"?'),
        ("squarepeg", "namesapce: ${A}", "unknown field"),
        ("squarepeg", "profiles: {a: {profiles: {}}}", "profiles.a.profiles: unknown field"),
        ("squarepeg", "profiles: {a: {timeout: soon}}", "profiles.a.timeout: must be"),
        ("squarepeg", "- a", "must be a mapping"),
    ],
)
def test_nothing_is_dropped_or_passed_on_wrong(project, tool, text, message):
    Path("theirs").write_text(text)
    refusal = project.refusal("import", tool, "theirs")
    assert refusal.startswith("theirs:")
    assert message in refusal
