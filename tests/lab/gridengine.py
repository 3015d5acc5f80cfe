"""A real Grid Engine cell with one execution host, `node01`.

Its daemons listen on every address and insist on a host name that resolves both ways, so the cell
has a network, a host name and an /etc/hosts of its own. The clients in `bin` enter them.
"""

import os
import re
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.lab.programs import require, require_root, server, wait_until

HOST = "node01"
_PROGRAMS = Path("/usr/lib/gridengine")
_SHARE = Path("/usr/share/gridengine")

_BOOTSTRAP = """\
admin_user none
default_domain none
ignore_fqdn true
spooling_method classic
spooling_lib libspoolc
spooling_params {common};{spool}
binary_path /usr/lib/gridengine
qmaster_spool_dir {spool}
security_mode none
listener_threads 2
worker_threads 2
scheduler_threads 1
"""


class GridEngine:
    """The queue batch.q has eight slots, the environment smp, and the resource scratch."""

    def __init__(self, directory):
        self.directory = directory
        self.bin = directory / "bin"

    def environment(self):
        return {"PATH": f"{self.bin}:{os.environ['PATH']}"}

    def run(self, program, *argv, check=True):
        done = subprocess.run([self.bin / program, *argv], capture_output=True, text=True)
        assert not (check and done.returncode), (program, argv, done.stdout, done.stderr)
        return done.stdout

    def jobs(self):
        return re.findall(r"<JB_job_number>(\d+)", self.run("qstat", "-xml"))

    def end_jobs(self):
        if jobs := self.jobs():
            self.run("qdel", *jobs, check=False)
            wait_until(lambda: not self.jobs(), "the jobs to end", seconds=120)

    def configure(self, option, template, **fields):
        path = self.directory / "change"
        path.write_text(_with_fields(template, **fields))
        self.run("qconf", option, path)


def _with_fields(text, **fields):
    for name, value in fields.items():
        text, found = re.subn(rf"(?m)^{name} .*(\\\n.*)*", f"{name} {value}", text)
        text += "" if found else f"{name} {value}\n"
    return text


def _write_cell(directory, enter):
    common, spool = directory / "default/common", directory / "qmaster"
    for path in (common, spool / "job_scripts", directory / "execd", directory / "bin"):
        path.mkdir(parents=True)
    for name in ("util", "utilbin", "lib"):
        (directory / name).symlink_to(Path("/var/lib/gridengine", name))
    (common / "bootstrap").write_text(_BOOTSTRAP.format(common=common, spool=spool))
    (common / "act_qmaster").write_text(f"{HOST}\n")
    settings = _with_fields(
        (_SHARE / "default-configuration").read_text(),
        execd_spool_dir=directory / "execd",
        mailer="/bin/true",
        min_uid=0,
        min_gid=0,
        login_shells="none",
        load_report_time="00:00:02",
        reporting_params="accounting=true reporting=false accounting_flush_time=00:00:01",
    )
    (directory / "configuration").write_text(settings)
    for argv in (
        ("spoolinit", "classic", "libspoolc", f"{common};{spool}", "init"),
        ("spooldefaults", "configuration", directory / "configuration"),
        ("spooldefaults", "complexes", _SHARE / "util/resources/centry"),
        ("spooldefaults", "usersets", _SHARE / "util/resources/usersets"),
        ("spooldefaults", "managers", "root"),
    ):
        subprocess.run([*enter, _PROGRAMS / argv[0], *argv[1:]], check=True, capture_output=True)
    for client in ("qsub", "qstat", "qdel", "qacct", "qconf", "qmod"):
        script = directory / "bin" / client
        script.write_text(f'#!/bin/sh\nexec {" ".join(enter)} {_PROGRAMS / client} "$@"\n')
        script.chmod(0o755)


def _isolate(directory, stack):
    """The words that run a program inside the cell."""
    (directory / "hosts").write_text(f"127.0.0.1 {HOST}\n")
    prepare = f"ip link set lo up && hostname {HOST} && mount --bind {directory}/hosts /etc/hosts"
    script = f"{prepare} && touch {directory}/ready && exec sleep infinity"
    argv = ["unshare", "--net", "--uts", "--mount", "sh", "-c", script]
    holder = stack.enter_context(server(argv, directory / "namespace.log"))
    wait_until((directory / "ready").exists, f"a namespace, see {directory}")
    cell = [f"SGE_ROOT={directory}", "SGE_CELL=default"]
    ports = ["SGE_QMASTER_PORT=6444", "SGE_EXECD_PORT=6445"]
    spaces = [f"--target={holder.pid}", "--net", "--uts", "--mount", "--wd=."]
    return ["nsenter", *spaces, "env", *cell, *ports]


def _add_queue(lab):
    lab.run("qconf", "-as", HOST)
    lab.configure("-Mc", lab.run("qconf", "-sc"), scratch="scr MEMORY <= YES NO 0 0")
    lab.configure(
        "-Msconf",
        lab.run("qconf", "-ssconf"),
        schedule_interval="0:0:1",
        flush_submit_sec=1,
        job_load_adjustments="NONE",
    )
    lab.configure(
        "-Ap",
        "",
        pe_name="smp",
        slots=8,
        user_lists="NONE",
        xuser_lists="NONE",
        start_proc_args="NONE",
        stop_proc_args="NONE",
        allocation_rule="$pe_slots",
        control_slaves="FALSE",
        job_is_first_task="TRUE",
        urgency_slots="min",
        accounting_summary="FALSE",
        qsort_args="NONE",
    )
    lab.configure(
        "-Aq",
        lab.run("qconf", "-sq"),
        qname="batch.q",
        hostlist=HOST,
        slots=8,
        pe_list="smp",
        load_thresholds="NONE",
        complex_values="scratch=100G",
    )


@contextmanager
def running_gridengine():
    require_root()
    require("sge_qmaster")
    require("sge_execd")
    with ExitStack() as stack:
        temporary = tempfile.TemporaryDirectory("", "sge-", "/tmp", ignore_cleanup_errors=True)
        lab = GridEngine(directory := Path(stack.enter_context(temporary)))
        enter = _isolate(directory, stack)
        _write_cell(directory, enter)

        def start(daemon):
            argv = [*enter, "SGE_ND=1", _PROGRAMS / daemon]
            stack.enter_context(server(argv, directory / f"{daemon}.log", cwd=directory))

        start("sge_qmaster")
        what = f"Grid Engine, see {directory}"
        wait_until(lambda: HOST in lab.run("qconf", "-sh", check=False), what, seconds=120)
        _add_queue(lab)
        start("sge_execd")
        wait_until(lambda: "lx-" in lab.run("qstat", "-f"), what, seconds=120)
        stack.callback(lab.end_jobs)
        yield lab
