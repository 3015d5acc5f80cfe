"""Machines to reinstall: a simulated BMC each, and a real sshd whose answers a test can set."""

from contextlib import closing, contextmanager

from clusterctl.demo import keys
from clusterctl.demo.machines import Listener, Machine
from clusterctl.demo.redfish import BmcServer
from tests.lab.hosts import SERVER
from tests.lab.sshd import ADDRESSES, USER, make_key

# What each kind of system answers: its root, its uptime, and the age of its root.
SYSTEMS = {
    "untouched": ("xfs /dev/sda2", 9000, 90000),
    "old disk": ("xfs /dev/sda2", 0, 90000),
    "installer": ("ext4 /dev/mapper/live-rw", 0, 0),
    "new": ("xfs /dev/sda2", 0, 0),
}


class _Machine(Machine):
    def power_on(self):
        was_off = not self.powered
        super().power_on()
        if was_off:
            self.on_boot(self)


class Rack:
    def __init__(self, directory, hosts, count, name):
        self.hosts = hosts
        self.known_hosts = directory / "known_hosts"
        self.old_key = make_key(directory / "old_key")
        self.bmcs = BmcServer(keys.certificate(directory / "bmc.pem"), "admin", "password")
        self.root = hosts.folder(SERVER) / "pxesrv"
        self.machines = {
            name.format(n): _Machine(name.format(n), "R1", n, ADDRESSES[n - 1], f"127.71.0.{n}")
            for n in range(1, count + 1)
        }
        self.on_boot = lambda machine: None
        lines = [f"[{SERVER}]:{hosts.sshd.port} {hosts.sshd.host_key}\n"]
        for machine in self.machines.values():
            machine.on_boot = lambda booted: self.on_boot(booted)
            lines.append(f"[{machine.address}]:{hosts.sshd.port} {self.old_key}\n")
            self.runs(machine.name, "untouched")
        self.known_hosts.write_text("".join(lines))
        hosts.program("findmnt", 'cut -d, -f1 "$HOME/system"')
        uptime = 'echo "$(cut -d, -f2 "$HOME/system").25 0.50"'
        hosts.program("cat", f'if [ "$1" = /proc/uptime ]; then {uptime}; else /bin/cat "$@"; fi')
        birth = 'echo $(($(date +%s) - 1 - $(cut -d, -f3 "$HOME/system")))'
        hosts.program("stat", f'if [ "$2" = %W ]; then {birth}; else exec /bin/stat "$@"; fi')

    def runs(self, node, system):
        folder = self.hosts.folder(self.machines[node].address)
        (folder / "system.new").write_text(",".join(map(str, SYSTEMS[system])) + "\n")
        (folder / "system.new").replace(folder / "system")

    def pxesrv(self):
        """Make a pxesrv's directory with the boot path el9. Returns its settings."""
        (self.root / "boot").mkdir(parents=True)
        (self.root / "boot/el9").write_text("#!ipxe\n")
        paths = {"root": self.root, "bootPath": self.root / "boot", "logPath": self.root / "log"}
        return {"role": "server", "staticSuffix": ".static"} | {k: str(v) for k, v in paths.items()}

    def make_persistent(self, *nodes):
        for node in nodes:
            (self.root / f"{self.machines[node].address}.static").symlink_to(self.root / "boot/el9")

    def armed(self):
        """A node's name for each of its links."""
        links = [path.name.removesuffix(".static") for path in self.root.iterdir()]
        return [m.name for m in self.machines.values() for link in links if link == m.address]

    def installs(self, machine, system="new"):
        """The machine uses up its link, as pxesrv has it, and then runs `system`."""
        (self.root / machine.address).unlink(missing_ok=True)
        self.runs(machine.name, system)

    def key_of(self, node):
        start = f"[{self.machines[node].address}]:"
        lines = self.known_hosts.read_text().splitlines()
        return next((line.split(" ", 1)[1] for line in lines if line.startswith(start)), None)

    def boots(self):
        return {name: m.booted_from for name, m in self.machines.items() if m.booted_from}

    def site(self, clusterctl, boot_path, cluster=None, **services):
        nodes = [
            {
                "nodes": m.name,
                "address": m.address,
                "bmcAddress": m.bmc_address,
                "macs": [f"52:54:00:00:00:{m.level:02}"],
                "bootPath": boot_path,
            }
            for m in self.machines.values()
        ]
        settings = self.hosts.settings()
        settings["ssh"]["knownHostsFile"] = str(self.known_hosts)
        clusterctl.environment["BMC_PASSWORD"] = "password"
        clusterctl.site(
            nodes,
            cluster,
            credentials={"bmc": {"username": "admin", "password": {"fromEnv": "BMC_PASSWORD"}}},
            bmc={"credential": "bmc", "order": ["redfish"], "redfish": {"port": self.port}},
            safety={"powerOnBatch": 2, "powerOnStagger": "0s"},
            services={"reinstall": {"user": USER, "pollInterval": "500ms"}, **services},
            **settings,
        )


@contextmanager
def running_rack(directory, hosts, count, name="n{}"):
    rack = Rack(directory, hosts, count, name)
    by_address = {machine.bmc_address: machine for machine in rack.machines.values()}
    with closing(Listener(by_address, rack.bmcs.serve)) as listener:
        rack.port = listener.port
        yield rack
