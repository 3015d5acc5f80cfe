"""Reads accounts, users, limits and shares, of the one cluster that the clients belong to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from clusterctl.errors import Failed, UsageError
from clusterctl.output.report import Row
from clusterctl.slurm.clients import Argv, Clients

LIMITS = {
    "maxJobs": "MaxJobs",
    "maxSubmit": "MaxSubmitJobs",
    "maxWall": "MaxWall",
    "maxTres": "MaxTRES",
    "grpJobs": "GrpJobs",
    "grpSubmit": "GrpSubmitJobs",
    "grpTres": "GrpTRES",
}
_ASSOCIATION = {
    "account": "Account",
    "user": "User",
    "partition": "Partition",
    "parent": "ParentName",
    "shares": "Fairshare",
    **LIMITS,
    "qos": "QOS",
}
_SHARE = {
    "account": "Account",
    "user": "User",
    "shares": "RawShares",
    "normalShares": "NormShares",
    "usage": "RawUsage",
    "effectiveUsage": "EffectvUsage",
    "fairShare": "FairShare",
}
_NAMES = ("account", "user", "partition", "parent", "qos")


class Accounting:
    def __init__(self, clients: Clients) -> None:
        self.clients = clients

    @cached_property
    def cluster(self) -> str:
        """`cluster=NAME`. Without it, sacctmgr acts on every cluster of its database."""
        (config,) = self.clients.read(["scontrol", "show", "config"])
        if not (found := re.search(r"^ClusterName\s*= (\S+)$", config, re.MULTILINE)):
            raise Failed("scontrol show config names no ClusterName")
        return f"cluster={found[1]}"

    def associations(self, *conditions: str) -> list[Row]:
        fields = _ASSOCIATION.values()
        (output,) = self.clients.read(_list("association", [self.cluster, *conditions], *fields))
        return _rows(list(_ASSOCIATION), output)

    def accounts(self) -> list[Row]:
        # Only the last field may hold the separator, so each free text has a list of its own.
        tree, organizations, descriptions = self.clients.read(
            _list("association", [self.cluster], "Account", "User", "ParentName"),
            _list("account", ["withcoord"], "Account", "Coordinators", "Organization"),
            _list("account", [], "Account", "Description"),
        )
        parents, users = {}, defaultdict[str, set[str]](set)
        for account, user, parent in records(tree, 3):
            if user:
                users[account].add(user)
            else:
                parents[account] = parent or None
        described = dict(records(descriptions, 2))
        return [
            {
                "name": name,
                "parent": parents[name],
                "organization": organization,
                "coordinators": sorted(filter(None, coordinators.split(","))),
                "userCount": len(users[name]),
                "description": described.get(name),
            }
            for name, coordinators, organization in records(organizations, 3)
            if name in parents
        ]

    def users(self, name: str | None = None) -> list[Row]:
        conditions = ["withassoc", self.cluster, *([f"name={name}"] if name else [])]
        fields = ("User", "DefaultAccount", "AdminLevel", "Account")
        (output,) = self.clients.read(_list("user", conditions, *fields))
        users: dict[str, Row] = {}
        for user, default, level, account in records(output, len(fields)):
            facts = {"name": user, "defaultAccount": default or None, "adminLevel": level}
            if account:
                accounts = users.setdefault(user, facts | {"accounts": []})["accounts"]
                accounts += [] if account in accounts else [account]
        return list(users.values())

    def shares(self) -> list[Row]:
        fields = ",".join(_SHARE.values())
        argv = ["sshare", "--all", "--noheader", "--parsable", f"--format={fields}"]
        return _rows(list(_SHARE), self.clients.read(argv)[0])

    def refuse_strangers(self, users: Sequence[str]) -> None:
        """The system must know each by this very name: getent takes numbers too."""
        # Without a name, getent would list the whole directory.
        output = self.clients.read(["getent", "passwd", *users], passing=2)[0] if users else ""
        known = {line.partition(":")[0] for line in output.splitlines()}
        if strangers := ", ".join(user for user in users if user not in known):
            raise UsageError(f"getent passwd on the Slurm host knows no user {strangers}")


def _list(what: str, conditions: Sequence[str], *fields: str) -> Argv:
    columns = f"format={','.join(fields)}"
    return ["sacctmgr", "--noheader", "--parsable", "list", what, *conditions, columns]


def records(output: str, width: int) -> list[list[str]]:
    """Lines in which each field ends with a bar, the only separator that these clients have."""
    *lines, rest = output.split("|\n")
    found = [line.split("|", width - 1) for line in lines]
    if rest.strip() or any(len(fields) != width for fields in found):
        raise Failed(f"Slurm's answer does not have {width} fields a line: {output[:200]!r}")
    return found


def _rows(keys: Sequence[str], output: str) -> list[Row]:
    return [
        {key: _value(key, text.strip()) for key, text in zip(keys, fields, strict=True)}
        for fields in records(output, len(keys))
    ]


def _value(key: str, text: str) -> str | float | None:
    if key in _NAMES or not re.fullmatch(r"[0-9]+(\.[0-9]+)?", text):
        return text or None
    return float(text) if "." in text else int(text)
