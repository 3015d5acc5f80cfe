"""A running simulated cluster, with a site that describes it."""

import os
import secrets
import shlex
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from clusterctl import storage
from clusterctl.demo import keys
from clusterctl.demo.bmc.ipmi import IpmiServer
from clusterctl.demo.boot_host import BootHost
from clusterctl.demo.machines import Listener, make_machines
from clusterctl.demo.node_controls import NodeControls
from clusterctl.demo.redfish import BmcServer
from clusterctl.demo.slurm_host import SlurmHost
from clusterctl.demo.sshd import NodeServer
from clusterctl.output.yaml_text import yaml_text

_PASSWORD_VARIABLE = "DEMO_BMC_PASSWORD"
# The workstation may be a login node, where these would reach the real cluster.
_REAL_CLIENTS = "sbatch scancel squeue sacct sinfo qsub qdel qstat qacct qconf pbsnodes kubectl"
_STAND_IN = '#!/bin/sh\necho "the demo runs jobs with --scheduler local only" >&2\nexit 1\n'


class Cluster:
    def __init__(
        self, directory: Path, count: int, *, slurm: bool = True, boot: bool = True
    ) -> None:
        self.directory = directory
        self.machines = make_machines(count)
        self.password = secrets.token_urlsafe(12)
        self._host_key = keys.ssh_key(directory / "host_key")
        nodes = NodeServer(directory, self._host_key, keys.ssh_key(directory / "id_ed25519"))
        self.bmcs = BmcServer(keys.certificate(directory / "bmc.pem"), "admin", self.password)
        with ExitStack() as stack:
            stack.callback(nodes.close)
            stack.enter_context(closing(NodeControls(directory, self.machines)))
            self.slurm = SlurmHost(directory, self.machines) if slurm else None
            roles = [stack.enter_context(closing(self.slurm)).machine] if self.slurm else []
            self._boot = BootHost(directory, self.machines) if boot else None
            roles += [self._boot.machine] if self._boot else []
            ssh = Listener({m.address: m for m in (*self.machines, *roles)}, nodes.serve)
            self.ssh_port = stack.enter_context(closing(ssh)).port
            https = Listener({m.bmc_address: m for m in self.machines}, self.bmcs.serve)
            self.https_port = stack.enter_context(closing(https)).port
            bmcs = list(map(self.bmcs.of, self.machines))
            self.ipmi = stack.enter_context(closing(IpmiServer(bmcs, "admin", self.password)))
            # Something for the health commands to find.
            bmcs[count // 8].inlet, bmcs[count // 4].bios_version = 38, "2.3.0"
            bmcs[count // 2].hyperthreading = "Enabled"
            self._write_files()
            self._stack = stack.pop_all()

    def close(self) -> None:
        self._stack.close()

    def environment(self) -> dict[str, str]:
        """Where `clusterctl` sees this cluster, and no other configuration, state or agent."""
        foreign = ("CLUSTERCTL_", "SOPS_", "SSH_AUTH_SOCK")
        kept = {name: text for name, text in os.environ.items() if not name.startswith(foreign)}
        return kept | {
            "PATH": f"{self.directory / 'bin'}:{os.environ.get('PATH', os.defpath)}",
            "CLUSTERCTL_CONFIG": str(self.directory / "site"),
            "CLUSTERCTL_NO_DEFAULT_CONFIG": "1",
            "XDG_CONFIG_HOME": str(self.directory / "config"),
            "XDG_STATE_HOME": str(self.directory / "state"),
            "XDG_CACHE_HOME": str(self.directory / "cache"),
            "XDG_RUNTIME_DIR": str(storage.private_dir(self.directory / "run")),
            _PASSWORD_VARIABLE: self.password,
        }

    def _write_files(self) -> None:
        key = f"{self._host_key.get_name()} {self._host_key.get_base64()}"
        site = self._site()
        documents = [("Site", site), ("NodeInventory", self._inventory())]
        cluster: dict[str, Any] = {}
        if self.slurm:
            site.setdefault("hosts", {})["login"] = {"host": self.slurm.machine.address}
            slurm = {"role": "login", "organization": "demo", "defaultAccount": "physics"}
            cluster["slurm"] = slurm
        if self._boot:
            site.setdefault("hosts", {})["boot"] = {"host": self._boot.machine.address}
            site["services"] = self._boot.services()
            cluster["bootPaths"] = [{"nodes": "@all", "path": "el9.ipxe"}]
        if cluster:
            documents.append(("Cluster", {"site": "demo", **cluster}))
        for name, text, mode in (
            ("site/demo.yaml", "---\n".join(_document(*each) for each in documents), 0o600),
            ("site/known_hosts", f"[127.80.*]:{self.ssh_port} {key}\n", 0o600),
            ("site/ssh_config", self._ssh_config(), 0o600),
            ("bin/clusterctl", f'#!/bin/sh\nexec {_PYTHON} -m clusterctl "$@"\n', 0o700),
            *((f"bin/{name}", _STAND_IN, 0o700) for name in _REAL_CLIENTS.split()),
        ):
            path = self.directory / name
            storage.private_dir(path.parent)
            storage.replace_file(path, text.encode(), mode=mode, durable=False)

    def _ssh_config(self) -> str:
        identity = f'IdentitiesOnly yes\nIdentityFile "{self.directory}/id_ed25519"'
        return f"User admin\nPort {self.ssh_port}\n{identity}\n"

    def _site(self) -> dict[str, Any]:
        password = {"fromEnv": _PASSWORD_VARIABLE}
        return {
            "domains": {"demo": "demo.invalid"},
            "naming": {"rules": [{"fqdn": "{name}.{domains.demo}"}]},
            "credentials": {"bmc": {"username": "admin", "password": password}},
            "ssh": {
                "include": ["ssh_config"],
                "knownHostsFile": "known_hosts",
                "connectBy": "address",
                "port": self.ssh_port,
            },
            "jobs": {"defaults": {"scheduler": "local"}},
            "safety": {"powerOnStagger": "200ms"},
            "bmc": {
                "credential": "bmc",
                "order": ["redfish"],
                "redfish": {"port": self.https_port},
                "ipmi": {"port": self.ipmi.port},
                "pdu": {"domain": "demo.invalid"},
            },
        }

    def _inventory(self) -> dict[str, Any]:
        entries = [
            {
                "nodes": machine.name,
                "rack": machine.rack,
                "level": machine.level,
                "address": machine.address,
                "bmcAddress": machine.bmc_address,
            }
            for machine in self.machines
        ]
        return {"defaults": {"attributes": {"class": "exe", "row": "A"}}, "nodes": entries}


_PYTHON = shlex.quote(sys.executable)


def _document(kind: str, spec: dict[str, Any]) -> str:
    header = {"apiVersion": "clusterctl/v1alpha1", "kind": kind, "metadata": {"name": "demo"}}
    return yaml_text(header | {"spec": spec})
