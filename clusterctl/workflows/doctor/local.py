"""The checks that contact no host."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Iterator, Sequence

from clusterctl import storage
from clusterctl.bmc import targets
from clusterctl.config.configuration import Configuration
from clusterctl.config.sources import read_sources
from clusterctl.context import Context
from clusterctl.errors import ClusterctlError, ConfigError, Status, reason
from clusterctl.nodeset import fold
from clusterctl.output.text import counted, decoded
from clusterctl.secrets import survey
from clusterctl.ssh.known_hosts import HostKey, KnownHosts, without_port
from clusterctl.ssh.route import Route
from clusterctl.workflows.doctor.findings import Finding
from clusterctl.workflows.doctor.needs import Need
from clusterctl.workflows.validation import Validation

_RECORD = "check and record them: clusterctl hostkey refresh"
_SECRET_FIXES = {
    "Secret": "install sops 3.10 or later, and list a key that fits in workstation.identities",
    "credential": "supply the password where credentials.{}.password says",
    "ageFile": "put the file there, and list a key that fits in workstation.identities",
}


def configuration(ctx: Context) -> Iterator[Finding]:
    try:
        files = read_sources(ctx.choices.config, with_defaults=ctx.choices.default_config)
        validation = Validation(Configuration(files, strict=False), ctx.choices)
        if validation.problems:
            raise ConfigError(*validation.problems)
        nodes = ctx.machines.inventory.nodes
    except ClusterctlError as error:
        for problem in getattr(error, "problems", [str(error)]):
            yield Finding("configuration", problem, "failed", "correct it, and run doctor again")
        return
    facts = f"{counted(len(files), 'file')}, context {ctx.name}, {counted(len(nodes), 'node')}"
    yield Finding("configuration", facts if files else "none; clusterctl config init writes one")
    for note in validation.notes:
        yield Finding("configuration", note)


def journal(ctx: Context) -> Iterator[Finding]:
    try:
        ctx.journal.try_writing()
        yield Finding("journal", f"in {storage.state_dir()}")
    except ClusterctlError as error:
        fix = "make it writable, move a damaged one away, or set $XDG_STATE_HOME"
        yield Finding("journal", str(error), "failed", fix)


def programs_and_files(wanted: Iterable[Need]) -> Iterator[Finding]:
    for need in wanted:
        if need.kind == "readable":
            yield need.finding(os.access(need.name, os.R_OK))
        else:
            path = os.environ.get("PATH", os.defpath) + ":/usr/sbin:/sbin" * (need.kind == "tool")
            yield need.finding(shutil.which(need.name, path=path) is not None)


def secrets(ctx: Context) -> Iterator[Finding]:
    documents = ctx.configuration.of_kind("Secret")
    for row in survey.checks(documents, ctx.settings, ctx.secrets, decrypt=True):
        name = f"{row['kind']} {os.path.basename(row['name'])}"
        if row["status"] is Status.OK:
            yield Finding(name, row.get("note", "can be read"))
        else:
            fix = _SECRET_FIXES[row["kind"]].format(row["name"])
            yield Finding(name, row["error"], "failed", fix)


def bmcs(ctx: Context) -> Iterator[Finding]:
    settings, nodes = ctx.settings, list(ctx.machines.inventory.nodes)
    if not settings.bmc.has_credential:
        return
    found, gaps = targets.resolve(nodes, ctx.machines, settings.bmc, None)
    for line in targets.explained(gaps):
        yield Finding("BMCs", line, "warning", "correct the naming rules or the inventory")
    if found:
        yield Finding("BMCs", f"known for {counted(len(found), 'node')}")
    if settings.safety.slurm_aware and not settings.slurm.role:
        fix = "set slurm.role or, on a site without Slurm, safety.slurmAware: false"
        yield Finding("job check", "power commands do not ask Slurm", "warning", fix)


def ssh(ctx: Context) -> Iterator[Finding]:
    binary = ctx.settings.ssh.binary
    try:
        answer = subprocess.run(
            [binary, "-V"], stdin=subprocess.DEVNULL, capture_output=True, timeout=30
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        fix = "install the OpenSSH client, or set ssh.binary"
        yield Finding("ssh", f"{binary}: {reason(error)}", "failed", fix)
        return
    yield Finding("ssh", decoded(answer.stderr).strip() or binary)
    try:
        roles = {name: ctx.ssh.route(ctx.ssh.role(name)) for name in ctx.settings.hosts}
        nodes = {name: ctx.ssh.route(ctx.ssh.node(name)) for name in ctx.machines.inventory.nodes}
        yield from _login_keys([*roles.values(), *nodes.values()])
        yield from _host_keys(roles, nodes)
    except ClusterctlError as error:
        yield Finding("ssh settings", str(error), "failed", "correct that file or setting")


def _login_keys(routes: Sequence[Route]) -> Iterator[Finding]:
    named = {route.expand(path) for route in routes for path in route.options["identityfile"]}
    files = sorted(filter(os.path.isfile, map(os.path.expanduser, named)))
    for path in files:
        if os.stat(path).st_mode & 0o077 and not path.endswith(".pub"):
            yield Finding("login keys", f"others can read {path}", "warning", f"chmod 600 {path}")
    ways = files + ["the agent"] * os.path.exists(os.environ.get("SSH_AUTH_SOCK", ""))
    if ways:
        yield Finding("login keys", ", ".join(ways))
    elif routes:
        fix = "start an agent, or set IdentityFile in ssh_config; Kerberos needs neither"
        yield Finding("login keys", "there is no key file and no agent", "warning", fix)


def _host_keys(roles: dict[str, Route], nodes: dict[str, Route]) -> Iterator[Finding]:
    key_files = {route.key_files for route in (*roles.values(), *nodes.values())}
    known = {files: KnownHosts(files) for files in key_files}

    def is_refused(route: Route, keys: Callable[[KnownHosts, str], list[HostKey]]) -> bool:
        names = (route.key_name, without_port(route.key_name))
        is_listed = any(keys(known[route.key_files], name) for name in names)
        return not is_listed and route.option("stricthostkeychecking") != "accept-new"

    lacking_roles = [role for role in roles if is_refused(roles[role], KnownHosts.keys_for)]
    # Trying each node on each hashed line would take minutes on a large site.
    lacking_nodes = fold(n for n in nodes if is_refused(nodes[n], KnownHosts.likely_keys_for))
    if lacking_roles:
        fix = f"{_RECORD} --role {' --role '.join(lacking_roles)}"
        yield Finding("host keys", f"none is on file for {', '.join(lacking_roles)}", "failed", fix)
    if lacking_nodes:
        fix = f"{_RECORD} -n '{lacking_nodes}'"
        yield Finding("host keys", f"none is on file for {lacking_nodes}", "warning", fix)
    if key_files and not (lacking_roles or lacking_nodes):
        yield Finding("host keys", "none is known to be missing")
