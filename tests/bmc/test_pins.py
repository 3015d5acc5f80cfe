import json

import pytest

from clusterctl import storage
from clusterctl.bmc.driver import Distrusted
from clusterctl.bmc.pins import Pins
from clusterctl.demo import keys


@pytest.fixture
def pin_file(home):
    return home / ".local/state/clusterctl/pins.json"


def test_trust_change_and_forget(site, cli, tmp_path, pin_file):
    site.write(bmc={"order": ["redfish", "ipmi"]})
    site.give(None)
    assert (cli("bmc trust @all --dry-run").code, pin_file.exists()) == (0, False)
    assert all(row["changed"] for row in cli.rows("bmc trust @all"))
    site.give(site.password)
    assert len(json.loads(pin_file.read_text())["pins"]) == 12

    site.server.present(keys.certificate(tmp_path / "new.pem"))
    for command in ("bmc status", "bmc power off", "bmc trust"):
        assert "bmc forget" in cli.row(command)["error"]
    assert (site.server.requests, site.ipmi.offers) == ([], [])

    assert cli("bmc forget exe1").code == 2
    assert cli.row("bmc forget")["changed"]
    assert [row["status"] for row in cli.rows("bmc status exe[1-2]")] == ["ok", "unreachable"]


@pytest.mark.parametrize("content", ["", "{", '{"version": 1}', '{"version": 2, "pins": {}}'])
def test_a_damaged_pin_file_is_an_error(site, cli, pin_file, content):
    storage.private_dir(pin_file.parent)
    pin_file.write_text(content)
    result = cli("bmc status exe1")
    assert (result.code, site.server.requests, pin_file.read_text()) == (2, [], content)
    assert str(pin_file) in result.err


def test_two_commands_meet_a_new_bmc_at_once(pin_file):
    one, other = Pins(pin_file), Pins(pin_file)
    one.check("a", "first")
    with pytest.raises(Distrusted):
        other.check("a", "second")
    other.check("b", "only")
    one.save()
    other.check("c", "late")
    assert Pins(pin_file).get("c") == "late"
    other.save()
    assert json.loads(pin_file.read_text())["pins"] == {"a": "first", "b": "only", "c": "late"}


def test_a_thousand_pins_are_one_write(pin_file, monkeypatch):
    writes, replace = [], storage.replace_file
    monkeypatch.setattr(storage, "replace_file", lambda *given: writes.append(replace(*given)))
    pins = Pins(pin_file)
    for number in range(1000):
        pins.check(f"bmc{number}", "f" * 64)
    pins.save()
    assert (len(writes), len(json.loads(pin_file.read_text())["pins"])) == (1, 1000)


def test_an_authority_replaces_pins(site, cli, tmp_path, pin_file):
    assert "not trusted" in cli.row("bmc status --set bmc.redfish.tlsVerify=true")["error"]
    issued = keys.certificate(tmp_path / "issued.pem", site.machine.bmc_address)
    site.server.present(issued)
    site.write(redfish={"caFile": str(issued)})
    assert [row["status"] for row in cli.rows("bmc status exe[1-2]")] == ["ok", "unreachable"]
    assert {name for name, *_ in site.server.requests} == {"exe0001"}
    assert not pin_file.exists()
    issued.write_text("no certificate")
    assert "caFile" in cli("bmc status exe1").err
