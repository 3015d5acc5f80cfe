def test_the_tour_runs_and_leaves_nothing_behind(clusterctl, home, tmp_path):
    scratch = tmp_path / ("longer-than-a-socket-path-" * 4)
    scratch.mkdir()
    result = clusterctl("demo", "--tour", env={"TMPDIR": str(scratch)})
    assert result.code == 0, result.out
    assert "el9_4" in result.out
    assert [*scratch.iterdir(), *home.iterdir()] == []


def test_the_demo_sees_no_real_site(clusterctl):
    clusterctl.site([{"nodes": "real1"}])
    result = clusterctl(
        *("demo", "--nodes", "5", "--", "clusterctl", "node", "select", "@all"),
        env={"CLUSTERCTL_CONTEXT": "test"},
    )
    assert result.out == "exe[0001-0005]\n"


def test_the_demo_submits_nothing_to_the_workstations_scheduler(clusterctl, tmp_path):
    (programs := tmp_path / "bin").mkdir()
    for name in ("sbatch", "kubectl"):
        (programs / name).write_text(f"#!/bin/sh\ntouch {tmp_path}/reached\n")
        (programs / name).chmod(0o755)
    script = """clusterctl job run -- echo here
    clusterctl job submit --scheduler slurm -- true
    clusterctl job submit --scheduler kubernetes --image alpine -- true"""
    path = f"{programs}:{clusterctl.environment['PATH']}"
    result = clusterctl("demo", "--nodes", "4", "--", "sh", "-c", script, env={"PATH": path})
    assert result.out.startswith("here\n")
    assert (result.out + result.err).count("local only") == 2
    assert not (tmp_path / "reached").exists()


def test_a_node_that_is_powered_off_stops_answering(demo):
    assert demo("exec", "-n", "exe1", "--", "true").code == 0
    demo("bmc", "power", "off", "-n", "exe1", "-y")
    assert demo("exec", "-n", "exe1", "--", "true").code == 3


def test_a_simulated_node_cannot_change_the_workstation(demo, tmp_path):
    precious = tmp_path / "precious"
    precious.write_text("kept")
    for script in (f"rm {precious}", f"/bin/rm {precious}", f"echo >{precious}"):
        assert demo("exec", "-n", "exe1", "--", "sh", "-c", script).code == 1
    assert precious.read_text() == "kept"
