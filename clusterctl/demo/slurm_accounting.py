"""The simulated Slurm's accounts and users, and the people whom its host knows."""

from collections.abc import Iterable, Mapping, Sequence

from clusterctl.demo.slurm import options, unquoted

PEOPLE = ("root", "admin", "alice", "bob", "carol", "dave")

_Record = dict[str, str]
"""By sacctmgr's field names, in lower case."""


class Accounts:
    def __init__(self) -> None:
        self._accounts: dict[str, _Record] = {}
        self._users: dict[str, _Record] = {}
        self._members: list[_Record] = []
        self._add_account({"name": "root", "parent": ""})
        for account, user in (("physics", "alice"), ("biology", "bob")):
            self._add_account({"name": account, "description": f"{account} department"})
            self._add_user({"name": user, "account": account})

    def getent(self, words: Sequence[str]) -> str:
        known = (name for name in words[1:] if name in PEOPLE)
        return "".join(f"{n}:x:{1000 * PEOPLE.index(n)}:100::/home/{n}:/bin/bash\n" for n in known)

    def sshare(self, words: Sequence[str]) -> str:
        rows = ({**r, "rawshares": r["fairshare"], "fairshare": ""} for r in self._associations())
        return _table(rows, options(words)["--format"])

    def sacctmgr(self, words: Sequence[str]) -> str:
        verb, kind, *rest = (word for word in words if not word.startswith("--"))
        given = {key.lower(): unquoted(value) for key, value in options(rest).items()}
        match verb, kind:
            case "list", _:
                return _table(self._list(kind, given), given["format"])
            case "add", "account":
                self._add_account(given)
            case "add", "user":
                self._add_user(given)
            case "modify", "user":
                self._users[given["name"]]["defaultaccount"] = given["defaultaccount"]
            case "modify", "account":
                self._accounts[given["name"]] |= {key: _shown(key, given[key]) for key in given}
            case "add" | "delete", "coordinator":
                account = self._accounts[given["account"]]
                had, names = set(account["coordinators"].split(",")), set(given["names"].split(","))
                account["coordinators"] = ",".join(had | names if verb == "add" else had - names)
            case _:
                raise KeyError(verb)
        return ""

    def _list(self, kind: str, given: Mapping[str, str]) -> Iterable[_Record]:
        if kind == "account":
            return self._accounts.values()
        if kind == "user":
            users = (self._users[member["user"]] | member for member in self._members)
            return (user for user in users if given.get("name") in (None, user["user"]))
        return (r for r in self._associations() if given.get("account") in (None, r["account"]))

    def _associations(self) -> Iterable[_Record]:
        for name, account in self._accounts.items():
            yield account
            yield from (member for member in self._members if member["account"] == name)

    def _add_account(self, given: Mapping[str, str]) -> None:
        self._accounts[given["name"]] = {
            "account": given["name"],
            "parentname": given.get("parent", "root"),
            "organization": given.get("organization", "demo").lower(),
            "description": given.get("description", given["name"]).lower(),
            "coordinators": "",
            "fairshare": "1",
        }

    def _add_user(self, given: Mapping[str, str]) -> None:
        first = {"defaultaccount": given["account"], "adminlevel": "None"}
        self._users.setdefault(given["name"], first)
        self._members.append({"user": given["name"], "account": given["account"], "fairshare": "1"})


def _shown(key: str, value: str) -> str:
    kept = ",".join(part for part in value.split(",") if not part.endswith("-1"))
    return "{:02}:{:02}:00".format(*divmod(int(kept), 60)) if key == "maxwall" and kept else kept


def _table(rows: Iterable[_Record], fields: str) -> str:
    keys = fields.lower().split(",")
    return "".join("".join(f"{row.get(key, '')}|" for key in keys) + "\n" for row in rows)
