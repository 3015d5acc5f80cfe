import pytest

from tests.lab.sshd import ADDRESSES


def problems(result):
    """Each finding that is not ok must say how to mend it."""
    found = [row for row in result.json() if row["status"] != "ok"]
    assert all(row["fix"] for row in found)
    return {row["name"]: row["status"] for row in found}


def test_without_a_site_nothing_is_missing(clusterctl):
    result = clusterctl("doctor", "--remote", "-o", "json")
    assert (result.code, problems(result)) == (0, {})


def test_a_mistake_in_the_configuration_is_a_finding(clusterctl):
    clusterctl.site(fanout={"maxx": 3})
    result = clusterctl("doctor")
    assert result.code == 1
    assert 'did you mean "max"' in result.out


def test_only_what_the_site_needs_is_checked(sshd, clusterctl, home):
    (home / ".local/state/clusterctl/journal.sqlite").mkdir(parents=True)
    (home / "known_hosts").touch()
    clusterctl.site(
        [{"nodes": "n1", "address": ADDRESSES[1]}],
        hosts={"gate": {"host": ADDRESSES[0]}},
        ssh=sshd.settings() | {"knownHostsFile": str(home / "known_hosts")},
        credentials={"bmc": {"username": "admin", "password": {"fromEnv": "UNSET"}}},
        bmc={"credential": "bmc", "ipmi": {"ipmipowerPath": "no-power", "ipmitoolPath": "true"}},
        tunnels={"in": {"remote": "gate", "subnets": ["127.99.0.0/24"]}},
    )
    result = clusterctl("doctor", "--set", "workstation.sshuttleBinary=no-shuttle", "-o", "json")
    found = problems(result)
    assert [name for name in found if found[name] == "failed"] == [
        "journal",
        "credential bmc",
        "no-shuttle",
    ]
    assert (found["no-power"], found["job check"], result.code) == ("warning", "warning", 1)
    assert "hostkey refresh --role gate" in result.out
    assert "hostkey refresh -n 'n1'" in result.out


def test_remote_checks_each_role_for_what_its_services_use(sshd, clusterctl, tmp_path):
    clusterctl.site(
        hosts={"boot": {"host": ADDRESSES[0]}, "gone": {"host": "127.70.0.99"}},
        ssh=sshd.settings(),
        services={"tftp": {"role": "boot", "grubPath": str(tmp_path), "logPath": "/no/$(log)"}},
        cluster={"groups": {"sources": {"db": {"exec": {"role": "boot", "map": ["no-map"]}}}}},
    )
    assert problems(clusterctl("doctor", "-o", "json")) == {}
    result = clusterctl("doctor", "--remote", "-o", "json")
    assert result.code == 3
    assert problems(result) == {
        "boot: services.tftp.logPath": "warning",
        "boot: no-map": "failed",
        "gone": "unreachable",
    }
    assert f"{tmp_path} is writable" in result.out


@pytest.mark.xdist_group("slurm")
def test_remote_compares_slurm_with_the_inventory(slurm, clusterctl):
    slurm.site(clusterctl, {"exempt": "store1"}, nodes=[{"nodes": "node[02-17],store1"}])
    rows = clusterctl("doctor", "--remote", "-o", "json").json()
    assert [row["detail"] for row in rows if row["name"] == "Slurm"][1:] == [
        "does not report node17",
        "has nodes that the inventory lacks: node01",
    ]
    assert {row["status"] for row in rows if row["name"].startswith("login")} == {"ok"}
