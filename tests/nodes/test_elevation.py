import re

from clusterctl.nodes.elevation import elevation
from clusterctl.nodes.inventory import Node


def node(name, rack, level=""):
    return Node(name, {"rack": rack, "level": level})


NODES = [node("a1", "R1", "01"), node("a2", "R1", "3"), node("a3", "R1", "3"), node("b1", "R2")]


def test_racks_stand_side_by_side_with_level_one_at_the_bottom(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert elevation(NODES).splitlines() == [
        "     R1             R2",
        "   +--------+     +----+",
        " 3 | a2  a3 |   3 |    |",
        " 2 |        |   2 |    |",
        " 1 | a1     |   1 |    |",
        "   |        |   ? | b1 |",
        "   +--------+     +----+",
    ]


def test_a_narrow_terminal_gets_one_rack_below_the_other(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    assert elevation(NODES).endswith("\n\n     R2\n   +----+\n ? | b1 |\n   +----+\n")


def test_colour_moves_nothing_and_a_label_stays_text():
    labels = {"a1": "off\x1b[2J"}
    coloured = elevation(NODES, labels, {"a1": "red"})
    assert "\x1b[31ma1 off\\x1b[2J\x1b[0m" in coloured
    assert re.sub("\x1b\\[(31|0)m", "", coloured) == elevation(NODES, labels)


def test_an_absurd_level_does_not_draw_an_absurd_rack():
    assert len(elevation([node("a1", "R1", "999999999")]).splitlines()) == 4
