"""The programs and paths that a site's settings call for, and on which host."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from clusterctl.config.model.settings import Settings
from clusterctl.workflows.doctor.findings import Finding

Kind = Literal["program", "tool", "readable", "writable"]
"""A tool is a program that is also looked for in /usr/sbin and /sbin."""

_SCHEDULER_CLIENTS = {"slurm": "sbatch", "sge": "qsub", "pbs": "qsub", "kubernetes": "kubectl"}


class Need(msgspec.Struct, frozen=True):
    role: str
    """Empty for this machine."""
    kind: Kind
    name: str
    purpose: str
    """What needs a program, or the setting that names a path."""
    fix: str
    optional: bool = False

    def finding(self, met: bool) -> Finding:
        if self.kind in ("program", "tool"):
            name, detail = self.name, f"{'' if met else 'not '}found; it is for {self.purpose}"
        else:
            name = self.purpose
            detail = f"{self.name} is {'' if met else 'missing, or not '}{self.kind}"
        name = f"{self.role}: {name}" if self.role else name
        if met:
            return Finding(name, detail)
        return Finding(name, detail, "warning" if self.optional else "failed", self.fix)


def needs(settings: Settings, jobs_role: str, scheduler: str) -> list[Need]:
    found = [*_workstation(settings), *_ipmi(settings), *_slurm(settings), *_services(settings)]
    for name, source in settings.groups.sources.items():
        if source.exec:
            fix = f"install it, or correct groups.sources.{name}.exec.map"
            found.append(Need(source.exec.role, "program", source.exec.map[0], f"@{name}:", fix))
    if client := _SCHEDULER_CLIENTS.get(scheduler):
        fix = "install it, or set jobs.role to the role whose host has it"
        found.append(Need(jobs_role, "program", client, "job", fix))
    return found


def _workstation(settings: Settings) -> Iterator[Need]:
    own = settings.workstation
    if settings.tunnels:
        fix = "install sshuttle, or set workstation.sshuttleBinary"
        yield Need("", "program", own.sshuttle_binary, "tunnel", fix)
    if own.browser:
        yield Need("", "program", own.browser, "bmc web", "correct workstation.browser", True)
    for setting, path in (
        ("bmc.redfish.caFile", settings.bmc.redfish.ca_file),
        ("services.reinstall.identity", settings.services.reinstall.identity),
    ):
        if path:
            yield Need("", "readable", path, setting, "put the file there, or correct the setting")
    for path in own.identities:
        fix = "put your key there, or take it out of workstation.identities"
        yield Need("", "readable", path, "workstation.identities", fix, True)


def _ipmi(settings: Settings) -> Iterator[Need]:
    bmc = settings.bmc
    orders = [bmc.order, *(vendor.order for vendor in bmc.vendors.values() if vendor.order)]
    if not bmc.has_credential or not any("ipmi" in order for order in orders):
        return
    is_fallback = all(order[0] != "ipmi" for order in orders)
    ipmi = bmc.ipmi
    if ipmi.backend == "ipmipower":
        fix = "install FreeIPMI, or set bmc.ipmi.ipmipowerPath or bmc.ipmi.via"
        yield Need(ipmi.via, "tool", ipmi.ipmipower_path, "power over IPMI", fix, is_fallback)
    fix = "install ipmitool, or set bmc.ipmi.ipmitoolPath or bmc.ipmi.via"
    optional = is_fallback or ipmi.backend != "ipmitool"
    yield Need(ipmi.via, "tool", ipmi.ipmitool_path, "IPMI", fix, optional)


def _slurm(settings: Settings) -> Iterator[Need]:
    if role := settings.slurm.role:
        fix = "put Slurm's clients in the PATH of a non-interactive login, or change slurm.role"
        for name in ("sinfo", "squeue", "scontrol"):
            yield Need(role, "program", name, "slurm node, and the job check", fix)
        for name in ("sacct", "sacctmgr", "sshare"):
            yield Need(role, "program", name, "Slurm's accounting", fix, True)


def _services(settings: Settings) -> Iterator[Need]:
    services = settings.services
    dhcp, pxesrv, tftp, http = services.dhcp, services.pxesrv, services.tftp, services.http
    paths: list[tuple[str, str, Kind, str, bool]] = [
        (dhcp.role, "dhcp.configPath", "readable", dhcp.config_path, False),
        (dhcp.role, "dhcp.logPath", "readable", dhcp.log_path, True),
        (pxesrv.role, "pxesrv.root", "writable", pxesrv.root, False),
        (pxesrv.role, "pxesrv.bootPath", "readable", pxesrv.boot_path, False),
        (pxesrv.role, "pxesrv.logPath", "readable", pxesrv.log_path, True),
        (tftp.role, "tftp.grubPath", "writable", tftp.grub_path, False),
        (tftp.role, "tftp.logPath", "readable", tftp.log_path, True),
        (http.role, "http.ipxePath", "writable", http.ipxe_path, False),
        (http.role, "http.logPath", "readable", http.log_path, True),
    ]
    for role, setting, kind, path, optional in paths:
        if role and path:
            fix = f"correct services.{setting}, or set hosts.{role}.user to an account with access"
            yield Need(role, kind, path, f"services.{setting}", fix, optional)
    if dhcp.role:
        yield Need(dhcp.role, "tool", "tcpdump", "dhcp capture", "install tcpdump", True)
    for server in (pxesrv, http):
        if server.role and server.repo_path:
            yield Need(server.role, "program", "git", "boot sync", "install git", True)
    if services.fabric.role:
        for name in ("iblinkinfo", "perfquery"):
            yield Need(services.fabric.role, "tool", name, "fabric", "install infiniband-diags")
