import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.provision.dhcp import dnsmasq, isc
from clusterctl.provision.dhcp.declaration import DhcpError
from tests.lab.programs import require

MAC = "00:11:22:33:44:0a"
BODY = f"hardware ethernet {MAC}; fixed-address 10.0.2.7;"
ONE = [("n1", (MAC,), ("10.0.2.7",))]

VALID = {
    "one line": (f"host n1 {{ {BODY} }}", ONE),
    "no spaces": (f"host n1{{{BODY}}}", ONE),
    "a token a line": (f"host n1 {{ {BODY} }}".replace(" ", "\n"), ONE),
    "CRLF": (f"host n1 {{\r\n{BODY}\r\n}}\r\n", ONE),
    "upper case": ("HOST n1 { Hardware Ethernet 0:11:22:33:44:A; FIXED-ADDRESS 10.0.2.7; }", ONE),
    "nested": (
        f"shared-network x {{ subnet 10.0.2.0 netmask 255.255.255.0 {{"
        f" group {{ group {{ host n1 {{ {BODY} }} }} }} }} }}",
        ONE,
    ),
    "comments": (
        f"# host n1 {{ fixed-address 10.0.9.9; }}\nhost n1 {{ # it's \"n2 }}\n{BODY}\n"
        "# fixed-address 10.0.9.8;\n}",
        ONE,
    ),
    "syntax in strings": (f'host n1 {{ filename "a#b}};\\" host n2 {{"; {BODY} }}', ONE),
    "record option": (f"option x code 200 = {{ text }};\nhost n1 {{ {BODY} }}", ONE),
    "conditions": (
        f'host n1 {{ if exists user-class {{ filename "a"; }} else {{ filename "b"; }} {BODY} }}',
        ONE,
    ),
    "class": ('class "c" { match hardware; } subclass "c" 1:0:11:22:33:44:55;', []),
    "two addresses": (
        "host n1 { fixed-address 10.0.2.7 , 10.0.3.7; }",
        [("n1", (), ("10.0.2.7", "10.0.3.7"))],
    ),
    "host-name option": (f'host n1 {{ option host-name "n2"; {BODY} }}', ONE),
}
INVALID = {
    "open block": (f"\nhost n1 {{ {BODY}", ":2: this block is never closed"),
    "stray brace": (f"host n1 {{ {BODY} }}\n}}", ':2: this "}" closes no block'),
    "open string": ('filename "a;\n', ":1: a string is never closed"),
    "lost semicolon": (f"host n1 {{ hardware ethernet {MAC}\nfixed-address 10.0.2.7; }}", '";"'),
    "last semicolon": ("host n1 { fixed-address 10.0.2.7 }", '";" is missing'),
    "semicolon before host": (f'filename "a"\nhost n1 {{ {BODY} }}', '";" is missing'),
    "lost brace": (f"host n1 {{ {BODY}\nhost n2 {{ }} }}", ":2: a host inside a host"),
    "no name": ("host { }", "exactly one name"),
    "bare include": ("include other.conf;", "in quotes"),
}


def facts(entries):
    return [(each.name, each.macs, each.addresses) for each in entries]


def dhcpd_accepts(text, tmp_path):
    (tmp_path / "dhcpd.conf").write_text(text + "\n")
    argv = [require("dhcpd"), "-t", "-cf", tmp_path / "dhcpd.conf"]
    return subprocess.run(argv, capture_output=True, check=False).returncode == 0


@pytest.mark.parametrize(("text", "expected"), VALID.values(), ids=VALID)
def test_reads_what_dhcpd_accepts(text, expected, tmp_path):
    assert facts(isc.parse(text, "f")) == expected
    assert dhcpd_accepts(text, tmp_path)


@pytest.mark.parametrize(("text", "message"), INVALID.values(), ids=INVALID)
def test_refuses_what_dhcpd_refuses(text, message, tmp_path):
    with pytest.raises(DhcpError, match=message):
        isc.parse(text, "f")
    assert not dhcpd_accepts(text, tmp_path)


def test_a_host_inherits_from_its_group_and_knows_its_line():
    text = 'group {\n host a { }\n filename "g";\n host b { filename "own"; }\n}\nhost c { }'
    found = [(each.name, each.filename, each.source) for each in isc.parse(text, "f")]
    assert found == [("a", "g", "f:2"), ("b", "own", "f:4"), ("c", "", "f:6")]


_GAP = st.sampled_from([" ", "\n", "\t", "\r\n", ' # host x { "\n', " #;}\n"])


@given(st.data(), st.integers(0, 3))
def test_layout_and_comments_change_nothing(data, depth):
    words = f"{'group { ' * depth}host n1 {{ {BODY} }}{' }' * depth}".replace(";", " ;").split()
    assert facts(isc.parse("".join(word + data.draw(_GAP) for word in words), "f")) == ONE


_PIECES = ["host ", "n1 ", "{", "}", ";", '"', "#", "\n", "\\", ",", "include ", "fixed-address "]


@given(st.lists(st.sampled_from(_PIECES)).map("".join))
def test_any_text_parses_or_names_its_line(text):
    try:
        places = [entry.source for entry in isc.parse(text, "f")]
    except DhcpError as error:
        places = [str(error)]
    assert all(1 <= int(place.split(":")[1]) <= text.count("\n") + 1 for place in places)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        (f"dhcp-host={MAC},10.0.2.7,n1", ONE),
        (f"dhcp-host = n1, set:x, 10.0.2.7, id:*, {MAC.upper()}, 12h # n2", ONE),
        (f"dhcp-host={MAC},n1,10.0.2.7,[fd00::7],infinite\r", ONE),
        (f"dhcp-host={MAC},n1,10.0.2.7,ignore", [("n1", (MAC,), ())]),
        (f"#dhcp-host={MAC},10.0.2.7,n1", []),
    ],
)
def test_dnsmasq_lines(line, expected, tmp_path):
    assert facts(dnsmasq.parse(line, "f")) == expected
    (tmp_path / "conf").write_text(line + "\n")
    subprocess.run([require("dnsmasq"), "--test", "-C", tmp_path / "conf"], check=True)
