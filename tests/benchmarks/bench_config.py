import shutil

from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.harness import document

NODES_IN_A_RACK = 40


def _nodes(count):
    for index in range(count):
        rack, level = divmod(index, NODES_IN_A_RACK)
        address = ".".join(map(str, (10, *(index + 1).to_bytes(3))))
        yield f"exe{index + 1:05}", f"R{rack + 1:03}", level + 1, address


def _site(directory, count):
    site = workspace(directory)
    rules = [{"fqdn": "{name}.hpc.example.org", "bmc": "{name}.bmc.example.org"}]
    site.site(naming={"rules": rules})
    entries = (
        f"    - nodes: {name}\n      rack: {rack}\n      level: {level}\n"
        f"      address: {address}\n      attributes: {{class: exe}}\n"
        for name, rack, level, address in _nodes(count)
    )
    path = site.write("nodes.yaml", document("NodeInventory") + "spec:\n  nodes:\n")
    # A child's peak memory starts at its parent's, so the text is never held whole.
    with path.open("a") as stream:
        stream.writelines(entries)
    return site.environment


def _clustershell(directory, count):
    (directory / "groups.d").mkdir(parents=True)
    (directory / "groups.conf").write_text("[Main]\ndefault: rack\nautodir: $CFGDIR/groups.d\n")
    racks = (
        f"  R{first // NODES_IN_A_RACK + 1:03}: exe[{first + 1:05}-{first + NODES_IN_A_RACK:05}]\n"
        for first in range(0, count, NODES_IN_A_RACK)
    )
    (directory / "groups.d/racks.yaml").write_text("rack:\n" + "".join(racks))
    return {"CLUSTERSHELL_CFGDIR": str(directory)}


def _ansible(path, count):
    hosts = (
        f"    {name}:\n      rack: {rack}\n      level: {level}\n"
        f"      ansible_host: {address}\n      class: exe\n"
        for name, rack, level, address in _nodes(count)
    )
    path.write_text("all:\n  hosts:\n" + "".join(hosts))
    return ["ansible-inventory", "-i", path, "--host", "exe00001"]


def _rack(environment):
    return cost([CLUSTERCTL, "node", "rack", "exe00001"], environment)


def _validate(environment):
    shutil.rmtree(f"{environment['HOME']}/.cache", ignore_errors=True)
    return cost([CLUSTERCTL, "config", "validate"], environment)


def rows(directory):
    small, large = _site(directory / "small", 10_000), _site(directory / "large", 100_000)
    inventory = _ansible(directory / "hosts.yaml", 10_000)
    validate, ansible, tenfold_validate = in_turn(
        lambda: _validate(small), lambda: cost(inventory, small), lambda: _validate(large)
    )
    groups = small | _clustershell(directory / "clustershell", 10_000)
    rack, nodeset, tenfold_rack = in_turn(
        lambda: _rack(small),
        lambda: cost(["nodeset", "-l", "exe00001"], groups),
        lambda: _rack(large),
        rounds=15,
    )
    yield Row("`node rack`, 10,000 nodes", "`nodeset -l`", rack.wall, nodeset.wall, 1)
    work = "`config validate`, 10,000 nodes, no cache"
    yield Row(work, "`ansible-inventory --host`", validate.wall, ansible.wall, 0.1)
    for name, tenfold, once in (
        ("node rack", tenfold_rack, rack),
        ("config validate", tenfold_validate, validate),
    ):
        work, peer = f"`{name}`, 100,000 nodes", "itself, 10,000 nodes"
        yield Row(work, peer, tenfold.wall, once.wall, 12)
        yield Row(work, peer, tenfold.megabytes, once.megabytes, 12, "MB")
