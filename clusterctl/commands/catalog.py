"""Every command, by the words that name it. A module is imported when its command is used.

A command is a function whose first parameter is the Context. It returns a Report if it only
reads, and a Plan if it changes something. A parameter called `command` takes what follows `--`.
"""

import inspect
from collections.abc import Callable
from importlib import import_module

from clusterctl.output.report import Report
from clusterctl.runs.plan import Plan

Command = Callable[..., Report | Plan]

GROUPS = {
    "bmc": "Power and hardware state, through the service processors.",
    "bmc boot": "Choose what machines start from next.",
    "bmc power": "Switch machines on and off.",
    "bmc redfish": "Read and write Redfish resources directly.",
    "boot": "Choose what nodes get when they boot from the network.",
    "boot grub": "The same for GRUB over TFTP.",
    "cinc": "Point nodes at a cookbook archive, and run cinc.",
    "config": "Check and explain the configuration.",
    "connections": "The SSH connections that are kept open between commands.",
    "export": "Write the inventory in the formats of other tools.",
    "import": "Turn the files of other tools into configuration.",
    "dhcp": "See what the DHCP server knows, logs and receives.",
    "dns": "Check names and addresses against each other.",
    "fabric": "InfiniBand links, as the switches see them.",
    "hca": "InfiniBand adapters, as their nodes see them.",
    "job": "Run a command through the cluster's scheduler.",
    "mcp": "Serve an AI assistant.",
    "hostkey": "The file that vouches for SSH host keys.",
    "node": "Look nodes up in the inventory.",
    "pdu": "The racks' power strips.",
    "provision": "Reinstall nodes, and follow them until they are back.",
    "secrets": "Check secrets, and give them to nodes.",
    "slurm": "Nodes, jobs, accounts and users, as Slurm has them.",
    "slurm account": "Accounts, their coordinators, limits and shares.",
    "slurm job": "The queue, and jobs that have ended.",
    "slurm node": "List, drain and resume nodes.",
    "slurm user": "Who may run jobs in which account.",
    "tunnel": "Routes into the site's networks, with sshuttle.",
    "rollout": "Drain, act on, check and resume nodes, a few at a time.",
}

COMMANDS = {
    "bmc bios": "bmc_health:bios",
    "bmc boot set": "bmc_boot:set_target",
    "bmc boot show": "bmc_boot:show",
    "bmc boot unset": "bmc_boot:unset",
    "bmc console": "bmc_access:console",
    "bmc events": "bmc_health:events",
    "bmc firmware": "bmc_health:firmware",
    "bmc forget": "bmc_pins:forget",
    "bmc identify": "bmc_access:identify",
    "bmc ping": "bmc_access:ping",
    "bmc power boot": "bmc_power:boot",
    "bmc power cycle": "bmc_power:cycle",
    "bmc power off": "bmc_power:off",
    "bmc power on": "bmc_power:on",
    "bmc power reset": "bmc_power:reset",
    "bmc power soft": "bmc_power:soft",
    "bmc power status": "bmc_power:status",
    "bmc redfish get": "bmc_redfish:get",
    "bmc redfish info": "bmc_redfish:info",
    "bmc redfish patch": "bmc_redfish:patch",
    "bmc redfish post": "bmc_redfish:post",
    "bmc sensors": "bmc_health:sensors",
    "bmc status": "bmc_power:status",
    "bmc trust": "bmc_pins:trust",
    "bmc web": "bmc_access:web",
    "boot grub log": "boot:grub_log",
    "boot grub set": "boot:grub_set",
    "boot grub show": "boot:grub_show",
    "boot grub unset": "boot:grub_unset",
    "boot list": "boot:list_scripts",
    "boot log": "boot:log",
    "boot set": "boot:set_boot",
    "boot status": "boot:status",
    "boot sync": "boot:sync",
    "boot unset": "boot:unset",
    "cinc config": "cinc:config",
    "cinc run": "cinc:run",
    "cinc show": "cinc:show",
    "config contexts": "config:contexts",
    "config diff": "config:diff",
    "config explain": "config:explain",
    "config init": "config:init",
    "config schema": "config:schema",
    "config show": "config:view",
    "config use-context": "config:use_context",
    "completion": "clusterctl.cli.completion:completion",
    "config validate": "config:validate",
    "config view": "config:view",
    "copy": "copy:copy",
    "demo": "clusterctl.demo.command:demo",
    "dhcp capture": "dhcp:capture",
    "dhcp config": "dhcp:config",
    "dhcp hosts": "dhcp:hosts",
    "dhcp log": "dhcp:log",
    "dns aliases": "dns:aliases",
    "dns lookup": "dns:lookup",
    "doctor": "doctor:doctor",
    "connections close": "connections:close",
    "connections list": "connections:list_connections",
    "exec": "exec:execute",
    "export ansible": "exporting:ansible",
    "export clustershell": "exporting:clustershell",
    "export dhcpd": "exporting:dhcpd",
    "export dnsmasq": "exporting:dnsmasq",
    "export genders": "exporting:genders",
    "export hosts": "exporting:hosts",
    "export prometheus": "exporting:prometheus",
    "export ssh-config": "exporting:ssh_config",
    "fabric counters": "fabric:counters",
    "fabric guid": "fabric:guid",
    "fabric state": "fabric:state",
    "hca cable": "hca:cable",
    "hca config": "hca:config",
    "hca firmware": "hca:firmware",
    "hca link": "hca:link",
    "history": "history:list_runs",
    "history show": "history:show",
    "hostkey list": "hostkey:list_keys",
    "hostkey refresh": "hostkey:refresh",
    "hostkey remove": "hostkey:remove",
    "hostkey scan": "hostkey:scan",
    "hostkey verify": "hostkey:verify",
    "import ansible": "importing:ansible",
    "import clustershell": "importing:clustershell",
    "import csv": "importing:csv",
    "import genders": "importing:genders",
    "import hpc-runner": "job_import:hpc_runner",
    "import slurm": "importing:slurm",
    "import squarepeg": "job_import:squarepeg",
    "job cancel": "job:cancel",
    "job explain": "job:explain",
    "job logs": "job:logs",
    "job run": "job:run",
    "job status": "job:status",
    "job submit": "job:submit",
    "login": "login:login",
    "mcp serve": "clusterctl.mcp.command:serve",
    "node attrs": "node_groups:attrs",
    "node describe": "node:describe",
    "node fqdn": "node:fqdn",
    "node groups": "node_groups:groups",
    "node hw": "node_hw:hw",
    "node list": "node:list_nodes",
    "node rack": "node:rack",
    "node select": "node:select",
    "pdu list": "pdu:list_pdus",
    "pdu shell": "pdu:shell",
    "secrets check": "secrets:check",
    "secrets list": "secrets:list_secrets",
    "rollout abort": "rollout:abort",
    "rollout exec": "rollout:execute",
    "rollout reboot": "rollout:reboot",
    "rollout resume": "rollout:resume",
    "rollout status": "rollout:status",
    "provision reinstall": "provision:reinstall",
    "provision status": "provision:status",
    "provision wait": "provision:wait",
    "rollout reinstall": "provision:rollout",
    "secrets push": "secrets_push:push",
    "slurm account add": "slurm_account:add_account",
    "slurm account coordinator": "slurm_account:coordinator",
    "slurm account limits": "slurm_account:limits",
    "slurm account list": "slurm_account:list_accounts",
    "slurm account shares": "slurm_account:shares",
    "slurm job history": "slurm_job:history",
    "slurm job list": "slurm_job:list_jobs",
    "slurm job summary": "slurm_job:summary",
    "slurm node drain": "slurm_node:drain",
    "slurm node list": "slurm_node:list_nodes",
    "slurm node nodeset": "slurm_node:node_set",
    "slurm node resume": "slurm_node:resume",
    "slurm partition": "slurm_node:list_partitions",
    "slurm user add": "slurm_account:add_user",
    "slurm user default": "slurm_account:default",
    "slurm user list": "slurm_account:list_users",
    "status": "status:status",
    "tunnel list": "tunnel:list_tunnels",
    "tunnel start": "tunnel:start",
    "tunnel status": "tunnel:status",
    "tunnel stop": "tunnel:stop",
    "version": "version:version",
}


def load(name: str) -> Command:
    module, _, function = COMMANDS[name].partition(":")
    qualified = module if module.startswith("clusterctl.") else f"clusterctl.commands.{module}"
    command: Command = getattr(import_module(qualified), function)
    return command


def children(group: str) -> list[str]:
    """The words that may follow the name of a group or a command. "" is the top."""
    splits = (name.rpartition(" ") for name in (*GROUPS, *COMMANDS))
    return sorted({word for parent, _, word in splits if parent == group})


def parameters(name: str) -> dict[str, inspect.Parameter]:
    """A command's own parameters, without the Context."""
    return dict(list(inspect.signature(load(name), eval_str=True).parameters.items())[1:])


def summary(name: str) -> str:
    """The first paragraph of the help of a command or a group."""
    text = GROUPS.get(name) or inspect.getdoc(load(name)) or ""
    return " ".join(text.partition("\n\n")[0].split())
