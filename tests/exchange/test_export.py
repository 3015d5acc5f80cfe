"""Each export is read back by the program that it is for."""

import json
import subprocess

import pytest

from tests.lab.programs import require

ODD = "Dell R640, #1 {{ 6 * 7 }} 5%n"


@pytest.fixture
def export(clusterctl, tmp_path):
    clusterctl.site(
        [
            {"nodes": "n[1-3]", "rack": "R-1", "address": "192.0.2.[1-3]"},
            {"nodes": "n1", "macs": ["02:00:00:00:00:01", "02:00:00:00:01:01"]},
            {"nodes": "n2", "macs": ["02:00:00:00:00:02"], "bmcAddress": "198.51.100.2"},
            {"nodes": "m1", "attributes": {"model": ODD, "on": "no"}, "address": "2001:db8::1"},
        ],
        cluster={
            "groups": {
                "defaultSource": "roles",
                "sources": {"roles": {"static": {"compute": "@rack:R-1!n3", "1st": "m1"}}},
            }
        },
        domains={"hpc": "hpc.invalid"},
        naming={"rules": [{"fqdn": "{name}.{domains.hpc}", "bmc": "{name}-bmc.{domains.hpc}"}]},
    )

    def write(format, *options, to="exported.yaml"):
        result = clusterctl("export", format, *options)
        assert result.code == 0, result.err
        write.notes = result.err
        (tmp_path / to).write_text(result.out)
        return tmp_path / to

    return write


def output(program, *arguments):
    argv = [require(program), *map(str, arguments)]
    ended = subprocess.run(argv, capture_output=True, text=True, input="")
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.strip()


def test_ansible(export):
    listed = json.loads(output("ansible-inventory", "-i", export("ansible"), "--list"))
    assert listed["compute"]["hosts"] == ["n1", "n2"]
    assert listed["rack_R_1"]["hosts"] == ["n1", "n2", "n3"]
    assert listed["_1st"]["hosts"] == ["m1"]
    assert listed["_meta"]["hostvars"]["m1"] == {
        "model": {"__ansible_unsafe": ODD},
        "on": "no",
        "ansible_host": "m1.hpc.invalid",
        "address": "2001:db8::1",
    }


def test_clustershell(export, tmp_path, monkeypatch):
    export("clustershell")
    (tmp_path / "groups.conf").write_text(f"[Main]\ndefault: inventory\nautodir: {tmp_path}\n")
    monkeypatch.setenv("CLUSTERSHELL_CFGDIR", str(tmp_path))
    assert output("nodeset", "-f", "@rack:R-1!@roles:compute", "@on:no") == "m1,n3"
    assert output("nodeset", "-f", "-a") == "m1,n[1-3]"


def test_genders(export):
    file = export("genders")
    assert output("nodeattr", "-f", file, "-q", "compute&&rack=R-1") == "n[1-2]"
    assert output("nodeattr", "-f", file, "-v", "m1", "model") == "Dell_R640___1_{{_6_*_7_}}_5_n"


def test_ssh_config(export, clusterctl):
    clusterctl.site(
        [{"nodes": "n[1-2],gate", "address": "192.0.2.[1-3]"}],
        hosts={"gate": {"host": "gate.invalid", "user": "me", "forwardAgent": True}},
        ssh={"connectBy": "address", "port": 2222, "proxyJump": "gate", "knownHostsFile": "/k h"},
    )
    file = export("ssh-config")

    def resolved(host):
        return set(output("ssh", "-G", "-F", file, host).splitlines())

    node = {"hostname 192.0.2.2", "port 2222", "proxyjump gate", "userknownhostsfile /k h"}
    assert node <= resolved("n2")
    assert {"hostname gate.invalid", "user me", "port 22", "forwardagent yes"} <= resolved("gate")
    assert "proxyjump gate" not in resolved("gate")
    assert not node & resolved("elsewhere.invalid")


def test_hosts(export):
    assert export("hosts").read_text().splitlines()[1:] == [
        "2001:db8::1\tm1.hpc.invalid m1",
        "192.0.2.1\tn1.hpc.invalid n1",
        "192.0.2.2\tn2.hpc.invalid n2",
        "192.0.2.3\tn3.hpc.invalid n3",
        "198.51.100.2\tn2-bmc.hpc.invalid",
    ]


def test_dhcpd(export):
    file = export("dhcpd")
    output("dhcpd", "-t", "-cf", file)
    assert "ethernet 02:00:00:00:01:01;\n  fixed-address 192.0.2.1;" in file.read_text()
    assert "for lack of a MAC or an IPv4 address: m1,n3" in export.notes


def test_dnsmasq(export):
    file = export("dnsmasq", "-n", "n2")
    output("dnsmasq", "--test", f"--conf-file={file}")
    assert file.read_text().splitlines()[1:] == ["dhcp-host=02:00:00:00:00:02,192.0.2.2,n2"]


def test_prometheus(export, tmp_path):
    file = export("prometheus", to="nodes.json")
    job = {"job_name": "nodes", "file_sd_configs": [{"files": [str(file)]}]}
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    assert "WARNING" not in output("promtool", "check", "config", tmp_path / "prometheus.yml")
    assert json.loads(file.read_text())[1] == {
        "targets": ["n1.hpc.invalid:9100"],
        "labels": {"rack": "R-1", "node": "n1"},
    }
    assert json.loads(export("prometheus", "--bmc").read_text())[2]["targets"] == ["198.51.100.2"]


def test_groups_that_would_get_one_name_are_not_merged(clusterctl):
    clusterctl.site([{"nodes": "n1", "rack": "a-b"}, {"nodes": "n2", "rack": "a.b"}])
    result = clusterctl("export", "ansible")
    assert '    "rack_a_b' not in result.out
    assert "rack:a-b, rack:a.b" in result.err


def test_an_export_says_when_the_environment_cuts_it_short(export, clusterctl):
    result = clusterctl("export", "hosts", env={"CLUSTERCTL_NODES": "n1"})
    assert "1 of 4 nodes" in result.err


def test_an_imported_ansible_host_is_exported_again(clusterctl):
    clusterctl.site([{"nodes": "n1", "attributes": {"ansible_host": "other.invalid"}}])
    assert '"ansible_host": "other.invalid"' in clusterctl("export", "ansible").out
