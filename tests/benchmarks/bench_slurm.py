"""Slurm's answers are played back behind a real sshd: no real cluster of this size runs here."""

from tests.benchmarks.measure import CLUSTERCTL, Row, cost, in_turn, workspace
from tests.lab.sshd import ADDRESSES, running_sshd

# Each client takes the separator from the end of its format, and plays the file for its fields.
_CLIENT = """#!/bin/bash
for word; do case $word in --[Ff]ormat=*) format=$word ;; esac; done
case $format in --format=%i*) answer=jobs ;; --format=%N*) answer=hosts ;; *) answer=nodes ;; esac
exec sed "s/|/${format: -7}/g" "${0%/*}/$answer"
"""
_BMC = {
    "naming": {"rules": [{"bmc": "{name}-bmc.localhost"}]},
    "credentials": {"bmc": {"username": "admin", "password": {"command": ["echo", "unused"]}}},
    "bmc": {"credential": "bmc", "order": ["redfish"]},
}
_WORK = {
    "`slurm node list`": (["slurm", "node", "list"], 0),
    "The job check": (["bmc", "power", "off", "-n", "@all", "--dry-run"], 2),
    "`slurm job list`": (["slurm", "job", "list"], 0),
}


def _write_answers(directory, count):
    names = [f"exe{number:05}" for number in range(1, count + 1)]
    hosts = [names[job % count] for job in range(10 * count)]
    for job in range(0, len(hosts), 20):
        first = job // 20 % (count - 4) + 1
        hosts[job] = f"exe[{first:05}-{first + 3:05}]"
    nodes = (
        f"{name}|{name}|{name}|{partition}|mixed|10/118/0/128|Unknown|Unknown|none|\n"
        for name in names
        for partition in ("batch", "long")
    )
    jobs = (
        f"{job}|user{job % 300}|physics|batch|RUNNING|1:02:03|2-00:00:00|2027-01-04T10:00:00|1|1|"
        f"{where}|None|analysis-{job}|\n"
        for job, where in enumerate(hosts)
    )
    for name, lines in (("nodes", nodes), ("jobs", jobs), ("hosts", (f"{h}|\n" for h in hosts))):
        (directory / name).write_text("".join(lines))
    config = "#!/bin/sh\necho PrivateData = none\n"
    for name, script in (("sinfo", _CLIENT), ("squeue", _CLIENT), ("scontrol", config)):
        (directory / name).write_text(script)
        (directory / name).chmod(0o755)


def _measure(directory, count):
    """The cost and the round trips of each piece of work."""
    site, trips = workspace(directory), directory / "trips"
    _write_answers(directory, count)
    counting = f'ForceCommand echo >>{trips}; PATH={directory}:$PATH; eval "$SSH_ORIGINAL_COMMAND"'
    with running_sshd(directory / "sshd", config=counting) as sshd:
        site.site(
            [{"nodes": f"exe[00001-{count:05}]"}],
            {"slurm": {"role": "login"}},
            hosts={"login": {"host": ADDRESSES[0]}},
            ssh=sshd.settings() | {"keepConnections": "0s"},
            **_BMC,
        )
        for argv, code in _WORK.values():

            def once(argv=argv, code=code):
                trips.write_text("")
                return cost([CLUSTERCTL, *argv], site.environment, code)

            yield in_turn(once)[0], len(trips.read_text())


def rows(directory):
    small, large = (list(_measure(directory / str(count), count)) for count in (1000, 10_000))
    for work, (ours, trips), (tenth, few) in zip(_WORK, large, small, strict=True):
        sized = f"{work}, 10,000 nodes and 100,000 jobs"
        yield Row(sized, "Itself, at a tenth", trips, few, 1, "round trips")
        yield Row(sized, "Itself, at a tenth", ours.wall, tenth.wall, 12)
