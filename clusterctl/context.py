"""Wires the parts of the product together for one context. Each is built on first use.

Imports are made where they are needed, because start-up time is most of a short command.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from clusterctl import storage
from clusterctl.config.configuration import Configuration
from clusterctl.config.contexts import Contexts
from clusterctl.config.resolved import Resolved
from clusterctl.config.sources import read_sources
from clusterctl.errors import UsageError, blaming
from clusterctl.nodes.groups import Groups, GroupSource
from clusterctl.nodes.loading import load_inventory
from clusterctl.nodes.machines import Machines
from clusterctl.nodes.selection import Selector
from clusterctl.output.report import Report
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent, Plan, Work

if TYPE_CHECKING:
    from clusterctl.bmc.network import BmcNetwork
    from clusterctl.bmc.pins import Pins
    from clusterctl.bmc.power import Power
    from clusterctl.config.model import nodes as model
    from clusterctl.config.model.settings import Settings
    from clusterctl.config.project import ProjectFile
    from clusterctl.jobs.desk import Desk
    from clusterctl.nodes.naming import Names
    from clusterctl.nodes.protection import Protection
    from clusterctl.provision.services import Provisioning
    from clusterctl.runs.gate import Gate
    from clusterctl.runs.history import History
    from clusterctl.runs.journal import Journal
    from clusterctl.secrets.store import Secrets
    from clusterctl.slurm.controller import Slurm
    from clusterctl.ssh.client import Ssh
    from clusterctl.ssh.command import Completed
    from clusterctl.ssh.gateways import Gateways
    from clusterctl.ssh.host_keys import HostKeys


class Choices(msgspec.Struct, frozen=True):
    """Which configuration a command runs with."""

    config: Sequence[str] = ()
    default_config: bool = True
    context: str | None = None
    profile: str | None = None
    assignments: Sequence[str] = ()


class Context:
    def __init__(self, choices: Choices, consent: Consent, console: Console) -> None:
        self.choices = choices
        self.consent = consent
        self.console = console
        self.cleanup = ExitStack()
        self.command = ""
        """The words that name the running command, for the journal."""
        self._project: Sequence[ProjectFile] = ()

    def close(self) -> None:
        self.cleanup.close()

    # Configuration

    @cached_property
    def configuration(self) -> Configuration:
        files = read_sources(self.choices.config, with_defaults=self.choices.default_config)
        return Configuration(files)

    @cached_property
    def contexts(self) -> Contexts:
        return Contexts(self.configuration)

    @cached_property
    def resolved(self) -> Resolved:
        choices = self.choices
        scope = self.contexts.choose(choices.context)
        return Resolved(self.configuration, scope, self.profile, choices.assignments, self._project)

    @property
    def profile(self) -> str:
        chosen = self.choices.profile
        return os.environ.get("CLUSTERCTL_PROFILE", "") if chosen is None else chosen

    def program(self) -> list[str]:
        """The start of a command that, pasted into the same shell, acts on the same cluster."""
        choices = {"--context": self.choices.context, "--profile": self.choices.profile}
        chosen = (word for flag, name in choices.items() if name for word in (flag, name))
        return ["clusterctl", *chosen]

    @property
    def name(self) -> str:
        return self.resolved.scope.name

    @property
    def settings(self) -> Settings:
        return self.resolved.settings

    def pinned_choices(self) -> Choices:
        """For a program that runs long: a later `config use-context` must not redirect it."""
        return msgspec.structs.replace(self.choices, context=self.name)

    def sibling(self, context: str, profile: str | None) -> Context:
        """Another context of the same configuration."""
        choices = msgspec.structs.replace(self.choices, context=context, profile=profile)
        other = Context(choices, self.consent, self.console)
        other.configuration = self.configuration
        self.cleanup.callback(other.close)
        return other

    # Nodes

    @cached_property
    def machines(self) -> Machines:
        inventory = load_inventory(self.configuration, self.resolved.scope.inventories)
        return Machines(inventory, lambda: self.names)

    @cached_property
    def names(self) -> Names:
        from clusterctl.nodes.naming import Names

        return Names(self.settings.naming, self.settings.domains, self.resolved.tree)

    @cached_property
    def groups(self) -> Groups:
        built_in: dict[str, Callable[[], GroupSource]] = {
            "last": lambda: self.history.last_groups(self.name, self.console.warn),
            "run": lambda: self.history.run_groups(self.name, self.console.warn),
            "slurm": lambda: self.slurm.groups(),
        }
        return Groups(self.machines.inventory, lambda: self.settings.groups, built_in, self._exec)

    def _exec(self, name: str, source: model.GroupSource) -> GroupSource:
        from clusterctl.nodes.exec_groups import ExecGroups

        assert source.exec
        host, scope = self.ssh.role(source.exec.role), self.resolved.scope
        documents = [document and document.name for document in (scope.site, scope.cluster)]
        return ExecGroups(
            name,
            source.exec,
            lambda argv: self.ssh.run(host, argv).checked(argv[0]),
            cache_ttl=source.cache_ttl,
            cache_scope=ascii([*documents, scope.name, host.host, host.user, host.port]),
        )

    @cached_property
    def selector(self) -> Selector:
        return Selector(self.machines, self.groups)

    def expression(self, given: str | None) -> str | None:
        """The node set of the command line, of standard input or of the environment."""
        if given == "-":
            return self.console.read_input().decode("utf-8-sig", errors="replace")
        return (os.environ.get("CLUSTERCTL_NODES") or None) if given is None else given

    def select(self, given: str | None, *, default_all: bool = False) -> list[str]:
        """The machines that a command is for: at least one, by canonical name."""
        expression = self.expression(given)
        if expression is None and default_all:
            return list(self.machines.inventory.nodes)
        if expression is None:
            raise UsageError("name the nodes with -n, as in: -n 'exe[1-4]' or -n @rack:R02")
        if not (nodes := self.selector.select(expression)):
            raise UsageError(f'"{expression}" selects no node')
        return nodes

    def select_if_given(self, given: str | None) -> list[str] | None:
        """For a command that nodes only narrow down."""
        expression = self.expression(given)
        return None if expression is None else self.select(expression)

    # Running

    def run(self, result: Plan | Report) -> Report:
        """Carry out what a command returned."""
        if isinstance(result, Report):
            return result
        from clusterctl.runs.runner import Runner

        return Runner(self.gate, self.console, lambda: self.journal, self.command).run(result)

    def read(self, nodes: Sequence[str], work: Work) -> Report:
        """Do work that changes nothing, and so needs neither the gate nor the journal."""
        from clusterctl.runs.run import Run

        return Run(nodes, self.console).perform(work)

    @cached_property
    def protection(self) -> Protection:
        from clusterctl.nodes.protection import Protection

        def in_any_inventory(name: str) -> bool:
            loaded = self.configuration.of_kind("NodeInventory")
            inventories = (load_inventory(self.configuration, [each]) for each in loaded)
            others = (Machines(inventory, lambda: self.names) for inventory in inventories)
            return any(machines.knows(machines.canonical(name)) for machines in others)

        _ = self.settings
        return Protection(self.machines, self.groups, self.resolved.tree, in_any_inventory)

    @cached_property
    def gate(self) -> Gate:
        from clusterctl.runs.gate import Gate

        return Gate(
            context=self.name,
            consent=self.consent,
            console=self.console,
            protection=self.protection,
            job_check=(lambda nodes: self.slurm.busy(nodes)) if self.checks_jobs else None,
            confirm_above=self.settings.safety.confirm_above,
        )

    @property
    def checks_jobs(self) -> bool:
        return bool(self.settings.slurm.role and self.settings.safety.slurm_aware)

    @cached_property
    def journal(self) -> Journal:
        from clusterctl.runs.journal import Journal

        journal = Journal(storage.state_dir() / "journal.sqlite")
        self.cleanup.callback(journal.close)
        return journal

    @cached_property
    def history(self) -> History:
        from clusterctl.runs.history import History

        return History(self.journal)

    # Subsystems

    @cached_property
    def secrets(self) -> Secrets:
        from clusterctl.secrets.store import Secrets

        settings = self.settings
        store = Secrets(
            self.configuration, settings.credentials, settings.workstation, self.console
        )
        self.cleanup.callback(store.close)
        return store

    @cached_property
    def ssh(self) -> Ssh:
        from clusterctl.ssh.client import Ssh

        ssh = Ssh(self.name, self.settings, self.machines, self.console)
        self.cleanup.callback(ssh.close)
        return ssh

    @cached_property
    def slurm(self) -> Slurm:
        from clusterctl.slurm.clients import Clients
        from clusterctl.slurm.controller import Slurm

        role, exempt = self.settings.slurm.role, self.settings.slurm.exempt
        if not role:
            raise UsageError("set slurm.role to the role whose host has Slurm's clients")
        host = self.ssh.role(role)

        def shell(script: bytes) -> Completed:
            with blaming(f"role {role}"):
                return self.ssh.run(host, ["sh"], stdin=script)

        clients = Clients(shell)
        return Slurm(clients, self.machines, lambda: self.selector.select(exempt) if exempt else ())

    def jobs(self, file: str | None = None) -> Desk:
        """From here on the settings include `clusterctl-jobs.yaml`, or `file` in its place."""
        from clusterctl.config import project
        from clusterctl.jobs.desk import Desk
        from clusterctl.jobs.hosts import Host, RoleHost, ThisMachine
        from clusterctl.jobs.records import Records

        def host_of(role: str) -> Host:
            return RoleHost(self.ssh, role) if role else ThisMachine(self.cleanup)

        def canonical(name: str) -> str:
            return self.machines.canonical(name)

        paths = project.find(self.console.warn) if file is None else [Path(file).absolute()]
        self._project = [project.read(path, self.configuration.cache_key) for path in paths]
        vars(self).pop("resolved", None)
        _ = self.settings
        records = Records(self.name, self.console)
        return Desk(self.resolved.tree.at("jobs"), host_of, records, canonical, self.console)

    def gateways(self) -> Gateways:
        from clusterctl.ssh.gateways import Gateways

        gateways = Gateways(self.ssh, self.settings, self.selector.select, self.console.warn)
        self.cleanup.callback(gateways.close)
        return gateways

    def host_keys(self) -> HostKeys:
        from clusterctl.ssh.host_keys import HostKeys

        return HostKeys(self.ssh, self.machines)

    def armed_notes(self, nodes: Sequence[str]) -> list[str]:
        """What the preview of a power-on or a restart says about nodes that were left armed."""
        services = self.settings.services
        has_server = services.pxesrv.role or services.http.ipxe_path or services.tftp.role
        return self.provisioning.armed_notes(nodes) if has_server else []

    @cached_property
    def provisioning(self) -> Provisioning:
        from clusterctl.provision.services import Provisioning

        return Provisioning(self.name, self.settings, self.machines, self.selector.select, self.ssh)

    @cached_property
    def pins(self) -> Pins:
        from clusterctl.bmc.pins import Pins

        pins = Pins(Path(self.settings.bmc.redfish.pin_store or storage.state_dir() / "pins.json"))
        self.cleanup.callback(pins.save)
        return pins

    @cached_property
    def bmc_network(self) -> BmcNetwork:
        from clusterctl.bmc.network import BmcNetwork

        network = BmcNetwork(
            self.settings.bmc, self.machines, self.secrets, lambda: self.pins, lambda: self.ssh
        )
        self.cleanup.callback(network.close)
        return network

    def power(self, nodes: Sequence[str], *, ipmi: bool = False, emergency: bool = False) -> Power:
        """Power control for these nodes, with every BMC name and password resolved."""
        from clusterctl.bmc.pacing import Pace
        from clusterctl.bmc.power import Power

        bmcs = self.bmc_network.of(nodes, "ipmi" if ipmi else None, emergency=emergency)
        return Power(bmcs, Pace.of(self.settings.safety))
