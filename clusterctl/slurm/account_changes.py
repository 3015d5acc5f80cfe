"""Changes to accounting. Each is checked first, sent once, and read back."""

import math
import re
from collections.abc import Callable, Mapping, Sequence

import msgspec

from clusterctl.duration import Duration
from clusterctl.errors import Failed, OutcomeUnknown, TargetError, TimedOut, UsageError, suggestion
from clusterctl.output.report import Row
from clusterctl.output.text import one_line
from clusterctl.slurm.accounting import LIMITS, Accounting

# sacctmgr expands commas and brackets, so that one name could change many.
_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.@-]{0,127}")
_COUNT = re.compile(r"[0-9]{1,9}")
_RESOURCE = re.compile(r"([A-Za-z][A-Za-z0-9_/:.-]*)=(none|[0-9]{1,15}[KMGTP]?)")
_NO_LIMIT = "none"
_NO_OP = ("Nothing modified", "Nothing new added")


class Change(msgspec.Struct, frozen=True):
    words: Sequence[str]
    """What follows `sacctmgr --immediate`."""
    before: Row | None
    read: Callable[[], Row | None]
    done: Callable[[Row], bool] | None = None
    """Whether a row is as wanted. Unset where Slurm rewrites values, so that only it can tell."""

    @property
    def needed(self) -> bool:
        return not (self.done and self.before and self.done(self.before))


class AccountChanges:
    def __init__(self, accounting: Accounting) -> None:
        self._accounting = accounting

    def add_account(self, name: str, parent: str | None, texts: Mapping[str, str]) -> Change:
        words = ["add", "account", f"name={name}", self._accounting.cluster]
        words += [f'{key}="{_checked_text(key, text)}"' for key, text in texts.items() if text]
        if parent:
            words.append(f"parent={self.account(parent)['name']}")
        before = self._find_account(name)
        if before and parent and before["parent"] != parent:
            raise UsageError(f'the account "{name}" exists, below "{before["parent"]}"')
        return Change(words, before, lambda: self._find_account(name), lambda _: True)

    def set_coordinators(self, account: str, users: Sequence[str], *, remove: bool) -> Change:
        before = self.account(account)
        if remove and before["parent"]:
            above = self.account(before["parent"])
            if inherited := ", ".join(user for user in users if user in above["coordinators"]):
                raise UsageError(f'{inherited}: the right comes from the account "{above["name"]}"')
        if not remove:
            self._accounting.refuse_strangers(users)
            known = [row["name"] for row in self._accounting.users()]
            for user in users:
                _refuse_missing("user", user, known)

        def pending(row: Row) -> list[str]:
            return [user for user in users if (user in row["coordinators"]) == remove]

        verb = "delete" if remove else "add"
        words = [verb, "coordinator", f"account={account}", f"names={','.join(pending(before))}"]
        return Change(words, before, lambda: self._find_account(account), lambda r: not pending(r))

    def set_on_account(self, account: str, settings: Sequence[str]) -> Change:
        def read() -> Row | None:
            rows = self._accounting.associations(f"account={account}")
            return next((row for row in rows if not row["user"]), None)

        self.account(account)
        where = ["where", f"name={account}", self._accounting.cluster]
        return Change(["modify", "account", *where, "set", *settings], read(), read)

    def add_user(self, user: str, account: str) -> Change:
        self._accounting.refuse_strangers([user])
        self.account(account)
        words = ["add", "user", f"name={user}", f"account={account}", self._accounting.cluster]
        return self._of_user(user, words, lambda row: account in row["accounts"])

    def set_default(self, user: str, account: str) -> Change:
        self._accounting.refuse_strangers([user])
        words = ["modify", "user", "where", f"name={user}", self._accounting.cluster]
        words += ["set", f"defaultaccount={account}"]
        change = self._of_user(user, words, lambda row: row["defaultAccount"] == account)
        if not change.before or account not in change.before["accounts"]:
            way_out = f"clusterctl slurm user add {user} --account {account}"
            raise UsageError(f'"{user}" is not in the account "{account}"; first run: {way_out}')
        return change

    def apply(self, change: Change) -> Row:
        """The row that was read back, with `changed`. sacctmgr fails for a change that is none."""
        if not change.needed:
            return {**(change.before or {}), "changed": False}
        failure = self._accounting.clients.change(["sacctmgr", "--immediate", *change.words])
        try:
            after = change.read()
        except TargetError as error:
            raise OutcomeUnknown(f"sent, and could not be read back: {error}") from None
        accepted = not failure or any(sign in str(failure) for sign in _NO_OP)
        if after and (change.done(after) if change.done else accepted):
            return after | {"changed": after != change.before}
        if isinstance(failure, TimedOut):
            raise OutcomeUnknown(str(failure))
        raise failure or Failed("Slurm took the change, and does not show it")

    def account(self, name: str) -> Row:
        accounts = {row["name"]: row for row in self._accounting.accounts()}
        _refuse_missing("account", name, list(accounts))
        return accounts[name]

    def _find_account(self, name: str) -> Row | None:
        return next((row for row in self._accounting.accounts() if row["name"] == name), None)

    def _of_user(self, user: str, words: Sequence[str], done: Callable[[Row], bool]) -> Change:
        def read() -> Row | None:
            return next(iter(self._accounting.users(user)), None)

        return Change(words, read(), read, done)


def _refuse_missing(kind: str, name: str, known: Sequence[str]) -> None:
    if name not in known:
        hint = suggestion(name, known) or f"; see: clusterctl slurm {kind} list"
        raise UsageError(f'Slurm has no {kind} "{name}" on this cluster{hint}')


def user_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise UsageError(f'"{one_line(name)}" is not one name of letters, digits and _ . @ -')
    return name


def account_name(name: str) -> str:
    """Slurm keeps them in lower case."""
    return user_name(name).lower()


def _checked_text(key: str, text: str) -> str:
    if one_line(text) != text or "\\" in text:
        raise UsageError(f"the {key} holds a control character or a backslash")
    # sacctmgr does the same to a quote, unless it takes it for the end of the value.
    return re.sub("['\"]", "`", text)


def share_setting(shares: str) -> str:
    if shares != "parent" and not _COUNT.fullmatch(shares):
        raise UsageError(f'shares are a whole number or "parent", not "{shares}"')
    return f"fairshare={shares}"


def limit_setting(key: str, text: str) -> str:
    """One of LIMITS as sacctmgr takes it."""
    try:
        return f"{LIMITS[key]}={_limit(key, text)}"
    except ValueError as error:
        option = re.sub("(?=[A-Z])", "-", key).lower()
        raise UsageError(f'--{option} {error}, or "{_NO_LIMIT}"; not "{text}"') from None


def _limit(key: str, text: str) -> str:
    if key.endswith("Tres"):
        if not all(_RESOURCE.fullmatch(part) for part in text.split(",")):
            raise ValueError("takes pairs such as cpu=64,mem=1T, each with an amount")
        return text.replace(f"={_NO_LIMIT}", "=-1")
    if text == _NO_LIMIT:
        return "-1"
    if key == "maxWall":
        return str(math.ceil(Duration(text).seconds / 60))
    if not _COUNT.fullmatch(text):
        raise ValueError("must be a whole number")
    return text
