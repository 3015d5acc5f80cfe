import pytest

OFF = ("bmc", "power", "off")
PROTECT = ("--set", "safety.protectedHosts=[exe2]")


def switched_off(cluster):
    return [machine.name for machine in cluster.machines if not machine.powered]


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (("-n", "exe[1-2]"), "no terminal"),
        (("-n", "exe[1-2]", "-y", *PROTECT), "protected: exe0002"),
        (("-n", "127.81.0.2", "-y", *PROTECT), "protected: exe0002"),
        (("-n", "exe[1-2]", "--dry-run", *PROTECT), "protected: exe0002"),
        (("-n", "exe1,exe99", "-y"), "not in the inventory: exe99"),
        (("-n", "exe1", "-y", "--set", "safety.protectedHosts=['@nope']"), "does not resolve"),
        (("-n", "exe1", "-y", "--set", "safety.protectedHosts=[exo2]"), "does not resolve"),
        (("-n", "exe1", "-y", "--set", "hosts.login.host=exe0001.demo.invalid"), "protected"),
        (("-n", "exe1", "-y", "--set", "credentials.bmc.password.fromEnv=UNSET"), "UNSET"),
    ],
)
def test_a_refusal_sends_nothing(demo, cluster, argv, cause):
    result = demo(*OFF, *argv)
    assert (result.code, cluster.bmcs.requests) == (2, [])
    assert cause in result.err


def test_skip_protected_leaves_them_out(demo, cluster):
    assert demo(*OFF, "-n", "exe[1-3]", "-y", "--skip-protected", *PROTECT).code == 0
    assert switched_off(cluster) == ["exe0001", "exe0003"]


def test_force_passes_and_says_so(demo, cluster):
    assert "--force overrides" in demo(*OFF, "-n", "exe2", "-y", "--force", *PROTECT).err
    assert switched_off(cluster) == ["exe0002"]


def test_a_dry_run_previews_and_changes_nothing(demo, cluster):
    result = demo(*OFF, "-n", "@rack:R01", "--dry-run", "-y")
    assert (result.code, switched_off(cluster)) == (0, [])
    assert "exe[0001-0008] (8 hosts)" in result.err


@pytest.mark.parametrize(
    ("count", "answer", "code"), [(2, "y", 0), (2, "", 130), (9, "y", 130), (9, "9", 0)]
)
def test_many_hosts_are_confirmed_by_their_count(demo, cluster, count, answer, code):
    assert demo.at_terminal(*OFF, "-n", f"exe[1-{count}]", answer=answer).code == code
    assert len(switched_off(cluster)) == (0 if code else count)


def test_an_unwritable_journal_stops_power_and_not_exec(demo, cluster):
    (cluster.directory / "state/clusterctl/journal.sqlite").mkdir(parents=True)
    assert (demo(*OFF, "-n", "exe1", "-y").code, switched_off(cluster)) == (2, [])
    result = demo("exec", "-n", "exe1", "--", "true")
    assert result.code == 0
    assert "without a record" in result.err
