"""A real Slurm cluster with accounting: sixteen slurmd, and a login host behind a real sshd."""

import os
import random
import shlex
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from tests.lab.programs import listening, require, require_root, server, wait_until
from tests.lab.restarts import Restarts
from tests.lab.sshd import running_sshd

NODES = tuple(f"node{number:02}" for number in range(1, 17))
ADDRESSES = {node: f"127.72.0.{number}" for number, node in enumerate(NODES, 1)}
LOGIN = "127.72.1.1"

_SLURM_CONF = """\
ClusterName=lab
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={controller}
SlurmUser=root
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
AuthType=auth/munge
AuthInfo=socket={directory}/munge.sock
StateSaveLocation={directory}/state
SlurmctldPidFile={directory}/slurmctld.pid
SlurmdPidFile={directory}/spool/%n.pid
SlurmdSpoolDir={directory}/spool/%n
SlurmdParameters=config_overrides
Epilog={directory}/epilog
MessageTimeout=30
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
JobAcctGatherType=jobacct_gather/none
MpiDefault=none
MailProg=/bin/true
ReturnToService=1
PrivateData=jobs
SelectType=select/cons_tres
SelectTypeParameters=CR_Core
SchedulerParameters=batch_sched_delay=0,sched_interval=1
PriorityType=priority/multifactor
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={accounting}
AccountingStoragePass={directory}/munge.sock
NodeName=node[01-16] NodeHostname=localhost NodeAddr=127.0.0.1 Port=[{first}-{last}] CPUs=8
NodeSet=pair Nodes=node[15-16]
PartitionName=batch Nodes=ALL Default=YES MaxTime=INFINITE
PartitionName=debug Nodes=node[01-04] MaxTime=30
PartitionName=hidden Nodes=node[15-16] Hidden=YES
"""

_SLURMDBD_CONF = """\
AuthType=auth/munge
AuthInfo=socket={directory}/munge.sock
CommunicationParameters=NoInAddrAny
DbdHost=localhost
DbdAddr=127.0.0.1
DbdPort={accounting}
SlurmUser=root
PidFile={directory}/slurmdbd.pid
StorageType=accounting_storage/mysql
StorageHost=127.0.0.1
StoragePort={database}
StorageUser=slurm
StoragePass=slurm
StorageLoc=slurm_acct_db
"""


class SlurmLab:
    """Partitions: batch (all), debug (node[01-04]), hidden (node[15-16], also NodeSet pair)."""

    def __init__(self, directory):
        self.directory = directory
        self.config = directory / "slurm.conf"
        self.hold_epilog = directory / "hold-epilog"
        """While this file exists, a job that has ended stays COMPLETING."""
        self.restarts = Restarts(directory / "restarts")
        self.ssh_settings = {}
        """A Site's `ssh` section that reaches LOGIN and ADDRESSES."""

    def environment(self):
        return os.environ | {"SLURM_CONF": str(self.config)}

    def run(self, *argv, check=True):
        """The output of a Slurm client."""
        done = subprocess.run(
            list(map(str, argv)),
            env=self.environment(),
            cwd=self.directory / "jobs",
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
        )
        assert not (check and done.returncode), (argv, done.stdout, done.stderr)
        return done.stdout

    def site(self, clusterctl, slurm=None, **spec):
        """Write a site with the nodes in racks R1 to R4, and Slurm on the role `login`."""
        nodes = [
            {"nodes": node, "address": address, "rack": f"R{i // 4 + 1}", "level": i % 4 + 1}
            for i, (node, address) in enumerate(ADDRESSES.items())
        ]
        spec = {"nodes": nodes, "ssh": self.ssh_settings} | spec
        spec["hosts"] = {"login": {"host": LOGIN}} | spec.get("hosts", {})
        return clusterctl.site(cluster={"slurm": {"role": "login", **(slurm or {})}}, **spec)

    def submit(self, *options, script="sleep 600"):
        """Returns the job's id."""
        return self.run("sbatch", "--parsable", *options, "--wrap", script).strip()

    def start_job(self, node, *options, script="sleep 600"):
        """Submit a job to a node, and wait until it has started."""
        job = self.submit("--nodelist", node, *options, script=script)
        wait_until(lambda: self.job_state(job) not in ("PENDING", "CONFIGURING"), f"job {job}")
        return job

    def job_state(self, job):
        return self.run("squeue", "-h", "--states=all", "--jobs", job, "--format=%T").strip()

    def states(self):
        """Each node's state as sinfo writes it, such as idle, mixed or drained."""
        return self._by_node("%T")

    def reasons(self):
        return {node: text for node, text in self._by_node("%E").items() if text != "none"}

    def _by_node(self, field):
        lines = self.run("sinfo", "-ahN", f"--format=%N {field}").splitlines()
        return dict(line.split(" ", 1) for line in lines if line.startswith("node"))

    def update(self, nodes, state, reason="set by a test"):
        why = [] if state == "resume" else [f"reason={reason}"]
        self.run("scontrol", "update", f"nodename={nodes}", f"state={state}", *why)

    def reset(self):
        """No jobs, and every node idle."""
        self.end_jobs()
        self.restarts.reset()
        if changed := [node for node, state in self.states().items() if state != "idle"]:
            self.run("scontrol", "update", f"node={','.join(changed)}", "state=resume", check=False)
        wait_until(self._all_idle, f"idle nodes, see {self.directory}", seconds=180)

    def _all_idle(self):
        return list(self.states().values()) == ["idle"] * len(NODES)

    def end_jobs(self):
        self.hold_epilog.unlink(missing_ok=True)
        if jobs := self.run("squeue", "-ah", "--format=%F").split():
            self.run("scancel", *set(jobs), check=False)
            wait_until(lambda: not self.run("squeue", "-ah"), "the jobs to end", seconds=120)


def _free_ports(count):
    """Consecutive ports, below those that the kernel hands to outgoing connections."""
    while True:
        first = random.SystemRandom().randrange(10_000, 32_000, 32)
        with suppress(OSError), ExitStack() as probes:
            for port in range(first, first + count):
                probes.enter_context(socket.create_server(("127.0.0.1", port)))
            return range(first, first + count)


def _write_files(lab, ports):
    directory = lab.directory
    for name in ("state", "jobs", *(f"spool/{node}" for node in NODES)):
        (directory / name).mkdir(parents=True)
    hold = shlex.quote(str(lab.hold_epilog))
    for name, text, mode in (
        ("slurm.conf", _SLURM_CONF.format(directory=directory, **ports), 0o644),
        ("slurmdbd.conf", _SLURMDBD_CONF.format(directory=directory, **ports), 0o600),
        # Naming a plugin skips its detection, which fails in a network namespace.
        ("cgroup.conf", "CgroupPlugin=cgroup/v1\n", 0o644),
        ("epilog", f"#!/bin/sh\nwhile [ -e {hold} ]; do /bin/sleep 0.1; done\n", 0o755),
    ):
        (directory / name).write_text(text)
        (directory / name).chmod(mode)


def _start_munge(lab, stack):
    base = lab.directory / "munge"
    lab.run(require("mungekey"), "--create", f"--keyfile={base}.key")
    argv = [require("munged"), "--foreground", f"--socket={base}.sock"]
    argv += [f"--{kind}-file={base}.{kind}" for kind in ("key", "pid", "seed")]
    stack.enter_context(server(argv, f"{base}.log"))
    wait_until(Path(f"{base}.sock").exists, f"munged, see {base}.log")


def _start_database(lab, stack, port):
    base = lab.directory / "db"
    options = ["--no-defaults", "--user=root", f"--datadir={base}", "--skip-name-resolve"]
    options += ["--innodb-log-file-size=8M", "--innodb-flush-log-at-trx-commit=0"]
    lab.run(require("mariadb-install-db"), *options, "--skip-test-db")
    grant = Path(f"{base}.sql")
    grant.write_text("GRANT ALL ON slurm_acct_db.* TO slurm@'127.0.0.1' IDENTIFIED BY 'slurm';\n")
    options += [f"--socket={base}.sock", "--bind-address=127.0.0.1", f"--port={port}"]
    argv = [require("mariadbd"), *options, f"--init-file={grant}"]
    log = Path(f"{base}.log")
    stack.enter_context(server(argv, log))
    wait_until(lambda: "ready for connections" in log.read_text(), f"MariaDB, see {log}", 180)


def _start_daemons(lab, stack, ports):
    def start(log, program, *options):
        # NoInAddrAny binds to whatever the host name resolves to, so that must be loopback.
        argv = ["unshare", "--uts", "sh", "-c", 'hostname localhost; exec "$@"', "-"]
        argv += [require(program), "-D", *options]
        stack.enter_context(server(argv, lab.directory / f"{log}.log", env=lab.environment()))

    for program, port in (("slurmdbd", "accounting"), ("slurmctld", "controller")):
        start(program, program)
        what = f"{program}, see {lab.directory}"
        wait_until(lambda port=port: listening("127.0.0.1", ports[port]), what, seconds=180)
    for node in NODES:
        start(node, "slurmd", "-N", node)


def _start_sshd(lab, stack):
    """Two servers, because one listens on at most sixteen addresses."""
    environment = f"SLURM_CONF={lab.config} {lab.restarts.environment}"
    login, nodes = (
        stack.enter_context(running_sshd(lab.directory / name, addresses, environment=environment))
        for name, addresses in (("login", [LOGIN]), ("nodes", list(ADDRESSES.values())))
    )
    nodes.known_hosts.write_text(login.known_hosts.read_text() + nodes.known_hosts.read_text())
    nodes.ssh_config.write_text(
        f"Host {LOGIN}\n{login.ssh_config.read_text()}"
        f"Host * !{LOGIN}\n{nodes.ssh_config.read_text()}"
    )
    lab.ssh_settings = nodes.settings()


@contextmanager
def running_slurm():
    require_root()
    require("sinfo")
    controller, accounting, database, *nodes = _free_ports(3 + len(NODES))
    ports = {"controller": controller, "accounting": accounting, "database": database}
    with ExitStack() as stack:
        # munged refuses a directory below one that not everybody can enter, as pytest's are.
        directory = tempfile.TemporaryDirectory("", "slurm-", "/tmp", ignore_cleanup_errors=True)
        lab = SlurmLab(Path(stack.enter_context(directory)))
        lab.directory.chmod(0o755)
        _write_files(lab, ports | {"first": nodes[0], "last": nodes[-1]})
        _start_munge(lab, stack)
        _start_database(lab, stack, database)
        _start_daemons(lab, stack, ports)
        _start_sshd(lab, stack)
        lab.reset()
        # A job would outlive its slurmd.
        stack.callback(lab.end_jobs)
        yield lab
