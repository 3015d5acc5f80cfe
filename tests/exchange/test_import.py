"""Each format is imported, and what is printed is then loaded as configuration."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from clusterctl.cli.parser import parse
from clusterctl.config.documents import Document
from clusterctl.context import Choices, Context
from clusterctl.errors import ClusterctlError
from clusterctl.exchange.compact import inventory_spec
from clusterctl.nodes.entries import build_inventory
from clusterctl.nodes.inventory import Inventory, Node
from clusterctl.nodeset import fold, natural_order
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent
from clusterctl.value import Value
from tests.lab.programs import require


class Site(Console):
    def __init__(self, directory, format, content, *options):
        self.notes = ""
        source, printed = directory / "source", directory / "nodes.yaml"
        source.write_bytes(content.encode() if isinstance(content, str) else content)
        command = parse(["import", format, str(source), *options])
        report = command.call(Context(Choices(), Consent(), self))
        self.documents = {document["kind"]: document["spec"] for document in report.data}
        printed.write_text(report.text())
        self.ctx = Context(Choices([str(printed)]), Consent(), Console())
        self.nodes = self.ctx.machines.inventory.nodes

    def warn(self, message):
        self.notes += f"{message}\n"

    def select(self, expression):
        return fold(self.ctx.select(expression))


@pytest.fixture
def imported(tmp_path):
    return lambda *arguments: Site(tmp_path, *arguments)


SHEET = """\
Hostname,Rack,U,IP Address,BMC IP,MAC,Serial Number
exe01,R1,1,10.0.0.1,10.1.0.1,AA:BB:CC:00:00:01,S1
exe02,R1,2,10.0.0.2,10.1.0.2,aa-bb-cc-00-00-02,S2
EXE03,R1,3,10.0.0.3,10.1.0.3,aabb.cc00.0003,${S3}
"""


@pytest.mark.parametrize(
    "saved",
    [
        SHEET,
        SHEET.replace(",", ";"),
        SHEET.replace("R1,1,", "R1,1.0,").replace("R1,2,", "R1,2E+00,"),
        SHEET.replace(",", "\t"),
        SHEET.replace(",", "\t").encode("utf-16"),
        f"Halle Süd\n{SHEET}".replace(",", ";").encode("cp1252"),
        SHEET.replace("exe01", "Compute,,,\nR1,,,\nexe01") + "empty,R1,4\nPDU,R1,5\nSumme,,3\n",
        SHEET.replace("IP Address", "IP-Adresse").replace("MAC", "Adresse MAC"),
        SHEET.replace(",", " , "),
        "\ufeff" + SHEET.replace("\n", "\r\n"),
        "Racks, as of May\nName:,hall 2\n,,,\n" + SHEET.replace("\n", "\n,,,,,,\n\n"),
        "sep=;\n" + SHEET.replace(",", ";") + "Total;3\n",
        SHEET.replace("Hostname,Rack,U,IP Address", "NODE,RACK,level,ip"),
        SHEET.replace("AA:BB:CC:00:00:01", "AA BB CC 00 00 01").replace("aa-bb-cc-00-", "aabbcc00"),
        SHEET.replace("exe02", f"{SHEET.splitlines()[0]}\n,R1,9\nexe02"),
    ],
)
def test_a_spreadsheet_reads_the_same_however_it_was_saved(imported, saved):
    site = imported("csv", saved)
    assert site.documents["NodeInventory"]["nodes"][0] == {
        "nodes": "exe[01-03]",
        "rack": "R1",
        "level": "[1-3]",
        "address": "10.0.0.[1-3]",
        "bmcAddress": "10.1.0.[1-3]",
    }
    assert [(n.macs, n.attributes["serial_number"]) for n in site.nodes.values()] == [
        (("aa:bb:cc:00:00:01",), "S1"),
        (("aa:bb:cc:00:00:02",), "S2"),
        (("aa:bb:cc:00:00:03",), "${S3}"),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "no row has a column called node"),
        ("name,hostname\na,b\n", 'row 1: "name" or "hostname" could name the nodes'),
        ("node,IP,address\n", 'row 1: the columns "IP" and "address" mean the same'),
        ("node,mac\nn1,5.25E+11\n", r'row 2: the MAC "5.25E\+11" became a number'),
        ("node,mac\nn1,02:00:00:00:01\n", 'row 2: macs: "02:00:00:00:01" is not a 48-bit MAC'),
        ("node;bmc\nn1;192168100101\n", 'row 2: the address "192168100101" became a number'),
        ("node,u\nn1,2-Jan\n", 'row 2: the height "2-Jan" became a date'),
        ("node;u\nn1;01. Feb\n", "row 2: the height .* became a date"),
        ("node,ip\nn1,10.0.0.1\nn2,10.0.0.1\n", r"row 3: .*also the address of n1 .*row 2"),
        ("node,rack\nn1,A\n\nn1,B\n", "row 4: the rack of n1 is B, but A at .*row 2"),
        ("node,rack,u\nn1,A,1\nn2,,2\n", "row 3: has a level but no rack"),
        ("node,ip\n,10.0.0.1\n", "row 2: has an address, but names no node"),
        ("node,rack\nRack 1,\nn1,A\n", 'row 2: "Rack 1" is neither one node'),
        ("node,note\nn1,a,b\n", "row 2: has more cells"),
        ('node,note\nn1,"a\nn2,b\n', "row 2: check its quotes"),
        ("node\nn1\nn01\n", 'row 3: nodes: "n01" is the host that .*row 2'),
        ("node\nn[1-9999999]\n", "row 2: a node set may hold at most"),
        ("node,u\nn1,#REF!\n", 'row 2: "#REF!" is not a height'),
        ("node\n", "names no node"),
        ("node,note\nn1,Lüfter\n".encode("cp1252"), "row 2: cannot decode .* --encoding cp1252"),
        (b"PK\x03\x04\x14\x00\x06\x00", "save a workbook as CSV"),
    ],
)
def test_an_ambiguous_spreadsheet_names_the_row_and_the_cause(imported, content, message):
    with pytest.raises(ClusterctlError, match=message):
        imported("csv", content)


@pytest.mark.parametrize(("text", "encoding"), [("Größe", "cp1252"), ("予備表", "cp932")])
def test_a_spreadsheet_in_a_code_page(imported, tmp_path, text, encoding):
    site = imported("csv", f"node;note\r\nn1;{text}\r\n".encode(encoding), "--encoding", encoding)
    assert site.nodes["n1"].attributes == {"note": text}
    assert text in (tmp_path / "nodes.yaml").read_text()


def test_text_survives_an_output_that_cannot_encode_it(clusterctl):
    sheet = "node,note\nn1,Lüfter\N{NO-BREAK SPACE}予備\n"
    result = clusterctl("import", "csv", "-", input=sheet, env={"PYTHONIOENCODING": "ascii"})
    clusterctl.write("nodes.yaml", result.out)
    assert clusterctl("node", "attrs", "note", "-o", "name").out == "Lüfter 予備\n"


def test_rows_that_may_be_misread_are_named(imported):
    site = imported("csv", "node,rack\nStorage,\nlogin,A\nn2,\n")
    assert list(site.nodes) == ["login", "n2"]
    assert '"Storage" (row 2)' in site.notes
    assert "No rack is given for n2" in site.notes


def test_passwords_stay_out_of_the_inventory(imported):
    sheet = "Server,BMC Password,mac1,mac2\nn1,hunter2,020000000001,02:00:00:00:00:02\n"
    site = imported("csv", sheet, "--node-column", "server")
    assert site.nodes == {"n1": Node("n1", macs=("02:00:00:00:00:01", "02:00:00:00:00:02"))}
    assert "bmc_password" in site.notes


def test_genders(imported):
    require("nodeattr")
    site = imported("genders", "\ufeffn[01-03] compute,rack=r1,bmc=%n-m # a\r\nn02,m1 gpu\nbare")
    assert site.select("@compute") == site.select("@rack:r1") == "n[01-03]"
    assert site.select("@gpu") == "m1,n02"
    assert site.nodes["n03"].bmc_address == "n03-m"
    assert "bare" in site.nodes
    with pytest.raises(ClusterctlError, match="Line 2: white space"):
        imported("genders", "n1 a\nn2 b c\n")


def test_variables_that_only_sound_like_a_field_stay_attributes(imported):
    require("nodeattr")
    site = imported("genders", "# Jürgen\nn[1-2] bmc=idrac9,unit=cfd,level=prod".encode("latin-1"))
    assert site.nodes["n1"] == Node("n1", {"bmc": "idrac9", "unit": "cfd"})
    assert "not a place in a rack: level" in site.notes


def test_clustershell_sources_without_overlap_become_attributes(imported):
    site = imported("clustershell", "racks:\n  r1: n[1-2]\n  r2: ['n[3-4]', m1]\n  r3:\n")
    assert list(site.documents) == ["NodeInventory"]
    assert site.select("@racks:r2") == "m1,n[3-4]"


def test_clustershell_groups_may_name_each_other(imported):
    groups = "roles:\n  cpu: '@racks:*!@gpu'\n  gpu: n4\n  big: n*\nracks: {a: 'n[1-3]', b: n4}\n"
    site = imported("clustershell", groups)
    assert [site.select(g) for g in ("@cpu", "@big", "@b")] == ["n[1-3]", "n[1-4]", "n4"]
    flat = imported("clustershell", "# c\nio: n[1-2] m1\nevery: @io,n9\n")
    assert flat.select("@every") == "m1,n[1-2,9]"
    with pytest.raises(ClusterctlError, match="source:2: there is no group @oi"):
        imported("clustershell", "io: n1\nevery: @oi\n")


def test_a_group_that_narrows_all_is_named(imported):
    site = imported("clustershell", "adm: a1\nall: n[1-2]\n")
    assert site.select("@all") == "n[1-2]"
    assert "takes the name @all, and lacks a1" in site.notes


def test_ansible(imported, tmp_path):
    require("ansible-inventory")
    (tmp_path / "group_vars").mkdir()
    (tmp_path / "group_vars/gpu.yml").write_text("gpus: 4\nmotd: '{{ x }}'\nmunge_key: hunter2\n")
    site = imported(
        "ansible",
        "localhost\nlone\n[cpu]\nn[01:03]\n[gpu]\ng1 ansible_host=10.0.0.9 ansible_password=hunter2"
        " ip=10.2.0.9 ipmi=true bindpw=hunter2 proxy=http://me:hunter2@proxy\n"
        "[compute:children]\ncpu\ngpu\n[cpu:vars]\nrack=R1\n",
    )
    assert site.select("@compute") == "g1,n[01-03]"
    assert site.select("@rack:R1") == "n[01-03]"
    assert site.nodes["g1"] == Node(
        "g1", {"gpus": "4", "ip": "10.2.0.9", "ipmi": "true"}, "10.0.0.9"
    )
    assert "localhost" not in site.nodes
    assert "lone" in site.nodes
    with pytest.raises(ClusterctlError, match="cannot read it"):
        imported("ansible", "[a:children]\nmissing\n")


def test_slurm(imported, tmp_path):
    (tmp_path / "conf.d").mkdir()
    (tmp_path / "conf.d/c.conf").write_text(
        "NodeName=DEFAULT CPUs=64 Feature=ib\n"
        "nodename=n[3,1-2] NodeAddr=10.0.0.[1-3] # in this order\n"
        'NodeName=g1 CPUs=8 \\\n Features="ib,a100" Gres=gpu:4 Reason="a b"\n'
    )
    site = imported(
        "slurm",
        "ClusterName=c\nInclude /nowhere/conf.d/%c.conf\nNodeSet=fast Feature=a100\n"
        "PartitionName=DEFAULT Nodes=ALL\nPartitionName=main\nPartitionName=gpu Nodes=fast,n1\n",
    )
    assert site.nodes["n3"] == Node("n3", {"cpus": "64"}, "10.0.0.1")
    assert site.nodes["g1"].attributes == {"cpus": "8", "gres": "gpu:4"}
    assert site.select("@main") == site.select("@feature:ib") == "g1,n[1-3]"
    assert site.select("@gpu") == "g1,n1"
    with pytest.raises(ClusterctlError, match="source:2: no NodeName line defines n2"):
        imported("slurm", "NodeName=n1\nPartitionName=p Nodes=n[1-2]\n")


def test_the_whole_command_reads_standard_input_and_prints_what_validates(clusterctl):
    result = clusterctl("import", "slurm", "-", input="NodeName=n[1-4] Features=ib\n")
    clusterctl.write("nodes.yaml", result.out)
    assert clusterctl("config", "validate").code == 0
    assert clusterctl("node", "select", "@ib").out == "n[1-4]\n"


@st.composite
def inventories(draw):
    names = natural_order(draw(st.sets(st.from_regex(r"[ab][1-4]x?", fullmatch=True), min_size=1)))
    numbers = draw(st.lists(st.integers(1, 300), min_size=18, max_size=18, unique=True))
    numbers = sorted(numbers) if draw(st.booleans()) else numbers
    values = st.dictionaries(
        st.sampled_from(["rack", "level", "os"]), st.sampled_from(["1", "2", "03", "U4", "a b"])
    )
    return Inventory(
        {
            name: Node(name, draw(values), f"10.0.{n // 256}.{n % 256}", f"fd00::{n:x}")
            for name, n in zip(names, numbers, strict=False)
        }
    )


@given(inventories())
def test_folding_an_inventory_changes_nothing(inventory):
    body = Value.of({"spec": inventory_spec(inventory)})
    assert build_inventory([Document("NodeInventory", "", body)]) == inventory
