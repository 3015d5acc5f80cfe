import os

from clusterctl.ssh import hardware


def test_a_real_machine_answers(clusterctl, sshd):
    clusterctl.site(ssh=sshd.settings())
    result = clusterctl("node", "hw", "127.70.0.1,127.70.9.9", "-o", "json")
    real, dead = result.json()
    assert (result.code, dead["status"]) == (3, "unreachable")
    assert real["kernel"] == os.uname().release
    assert real["memoryBytes"] == os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGESIZE")
    assert real["cpus"] >= 1


def test_the_odd_node_stands_out(demo):
    result = demo("node", "hw", "-n", "exe[5-8]")
    _, usual, odd = (line.split() for line in result.out.splitlines())
    assert usual[:3] == ["exe[0005-0006,0008]", "3", "-"]
    assert (odd[:3], odd[-1]) == (["exe0007", "1", "kernel"], "SN0007")


def test_memory_differs_by_a_module_and_not_by_what_firmware_keeps():
    usual, twin, one_of_48_missing = 527_962_112, 527_970_304, 516_962_900
    classes = hardware.memory_classes([twin, usual, one_of_48_missing])
    assert classes[twin] == classes[usual] != classes[one_of_48_missing]
