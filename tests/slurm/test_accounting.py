"""`slurm account` and `slurm user`, against a real slurmdbd that also holds another cluster."""

import pytest

pytestmark = pytest.mark.xdist_group("slurm")


@pytest.fixture
def change(slurm, clusterctl):
    slurm.site(clusterctl, {"organization": "Example Lab", "defaultAccount": "optics"})
    slurm.run("sacctmgr", "-i", "add", "cluster", "other", check=False)
    return lambda *argv: clusterctl("slurm", *argv, "-y", "-o", "json")


def listed(slurm, fields, *conditions):
    return slurm.run("sacctmgr", "-nP", "list", "assoc", *conditions, f"format={fields}").split()


def test_accounts_and_users_are_changed_on_this_cluster_only(slurm, clusterctl, change):
    added = change("account", "add", "Optics", "--description", "Bob's a|b, parent=x").json()
    assert (added["name"], added["parent"], added["changed"]) == ("optics", "root", True)
    assert (added["organization"], added["description"]) == ("example lab", "bob`s a|b, parent=x")
    assert change("account", "add", "optics").json()["changed"] is False
    assert change("account", "add", "lasers", "--parent", "optics").code == 0

    assert change("user", "add", "daemon").json()["defaultAccount"] == "optics"
    assert "first run" in change("user", "default", "daemon", "lasers").err
    assert change("user", "add", "daemon", "--account", "lasers").code == 0
    assert change("user", "default", "daemon", "lasers").json()["defaultAccount"] == "lasers"
    assert listed(slurm, "cluster,account", "user=daemon") == ["lab|optics", "lab|lasers"]
    assert listed(slurm, "cluster", "account=optics,lasers", "cluster=other") == []
    assert (
        clusterctl("slurm", "user", "list", "--account", "lasers", "-o", "name").out == "daemon\n"
    )

    assert change("account", "coordinator", "optics", "daemon").json()["coordinators"] == ["daemon"]
    assert "comes from" in change("account", "coordinator", "lasers", "daemon", "--remove").err
    assert change("account", "coordinator", "optics", "daemon", "--remove").json()["changed"]


def test_limits_and_shares_are_set_and_lifted(slurm, clusterctl, change):
    slurm.run("sacctmgr", "-i", "add", "account", "shared", "cluster=lab,other")
    limits = ("account", "limits", "shared")
    first = change(*limits, "--max-wall", "36h", "--grp-tres", "cpu=5,mem=1024M", "--max-jobs", "3")
    assert (first.json()["maxWall"], first.json()["grpTres"]) == ("1-12:00:00", "cpu=5,mem=1G")
    again = change(*limits, "--max-jobs", "3")
    assert (again.code, again.json()["changed"]) == (0, False)
    assert change(*limits, "--grp-tres", "cpu=none").json()["grpTres"] == "mem=1G"
    refused = change(*limits, "--grp-tres", "nonesuch=1")
    assert (refused.code, refused.json()["status"]) == (1, "failed")

    assert change("account", "shares", "shared", "40").code == 0
    found = listed(slurm, "cluster,fairshare,maxjobs", "account=shared")
    assert sorted(found) == ["lab|40|3", "other|1|"]
    assert [row["maxJobs"] for row in change(*limits).json()] == [3]
    assert [row["account"] for row in change("account", "shares", "shared").json()] == ["shared"]


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        (("account", "add", "a,b"), "not one name"),
        (("user", "add", "bin[1-3]"), "not one name"),
        (("user", "add", "nonesuch", "--account", "root"), "knows no user nonesuch"),
        (("user", "add", "1", "--account", "root"), "knows no user 1"),
        (("user", "add", "bin", "--account", "rooot"), 'did you mean "root"'),
        (("account", "limits", "root", "--max-wall", "30"), "--max-wall must be a duration"),
    ],
)
def test_a_wrong_name_or_value_changes_nothing(slurm, change, argv, cause):
    before = listed(slurm, "cluster,account,user,maxwall")
    result = change(*argv)
    assert (result.code, listed(slurm, "cluster,account,user,maxwall")) == (2, before)
    assert cause in result.err
