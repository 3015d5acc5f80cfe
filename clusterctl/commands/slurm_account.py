"""`slurm account` and `slurm user`."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from clusterctl.context import Context
from clusterctl.errors import ExitCode, Status, TargetError, UsageError
from clusterctl.output.report import Report, Row
from clusterctl.runs.plan import Plan, Work
from clusterctl.slurm.account_changes import (
    AccountChanges,
    Change,
    account_name,
    limit_setting,
    share_setting,
    user_name,
)
from clusterctl.slurm.accounting import LIMITS

if TYPE_CHECKING:
    from clusterctl.runs.run import Run


def list_accounts(ctx: Context) -> Report:
    """List the accounts of this cluster.

    Example: clusterctl slurm account list
    """
    return Report(ctx.slurm.accounting.accounts())


def add_account(
    ctx: Context,
    name: str,
    /,
    *,
    parent: str | None = None,
    description: str = "",
    organization: str | None = None,
) -> Plan:
    """Add an account to this cluster. One that exists is left as it is.

    Example: clusterctl slurm account add optics --parent physics --description 'Laser lab'

    Args:
        name: The new account.
        parent: The account above it. Default: root.
        description: What it is for.
        organization: Default: slurm.organization.
    """
    account, above = account_name(name), None if parent is None else account_name(parent)
    texts = {
        "description": description,
        "organization": organization or ctx.settings.slurm.organization,
    }
    action = f"add the account {account}" + (f" below {above}" if above else "")
    return _plan(ctx, action, lambda changes: changes.add_account(account, above, texts))


def coordinator(ctx: Context, account: str, /, *users: str, remove: bool = False) -> Plan:
    """Let users manage an account and those below it, on every cluster of the database.

    Example: clusterctl slurm account coordinator physics alice

    Args:
        account: The account.
        users: Users that Slurm already has.
        remove: Take the right away.
    """
    if not users:
        raise UsageError("name the users after the account; slurm account list shows who is one")
    name, names = account_name(account), list(dict.fromkeys(map(user_name, users)))
    action = f"{'remove' if remove else 'add'} coordinators of {name}: {', '.join(names)}"
    return _plan(ctx, action, lambda changes: changes.set_coordinators(name, names, remove=remove))


def limits(
    ctx: Context,
    account: str | None = None,
    /,
    *,
    max_jobs: str | None = None,
    max_submit: str | None = None,
    max_wall: str | None = None,
    max_tres: str | None = None,
    grp_jobs: str | None = None,
    grp_submit: str | None = None,
    grp_tres: str | None = None,
) -> Report | Plan:
    """Show the limits of accounts and their users, or set an account's. "none" lifts a limit.

    Example: clusterctl slurm account limits physics --max-wall 2d --grp-tres cpu=512

    Args:
        account: Default: show all.
        max_jobs: Running jobs of each user.
        max_submit: Running and waiting jobs of each user.
        max_wall: The time of each job, such as 12h.
        max_tres: The resources of each job, such as cpu=64,mem=256G.
        grp_jobs: Running jobs of the whole account.
        grp_submit: Running and waiting jobs of the whole account.
        grp_tres: The resources of the whole account, such as cpu=512,gres/gpu=none.
    """
    values = (max_jobs, max_submit, max_wall, max_tres, grp_jobs, grp_submit, grp_tres)
    given = {key: text for key, text in zip(LIMITS, values, strict=True) if text is not None}
    if given:
        return _set(ctx, account, [limit_setting(key, text) for key, text in given.items()])
    return _of_account(ctx, account, ctx.slurm.accounting.associations())


def shares(ctx: Context, account: str | None = None, shares: str | None = None, /) -> Report | Plan:
    """Show fair-share standings, or set an account's shares.

    Example: clusterctl slurm account shares physics 40

    Args:
        account: Default: show all.
        shares: A whole number, or "parent".
    """
    if shares is not None:
        return _set(ctx, account, [share_setting(shares)])
    return _of_account(ctx, account, ctx.slurm.accounting.shares())


def list_users(ctx: Context, *, account: str | None = None) -> Report:
    """List the users of this cluster, with their accounts.

    Example: clusterctl slurm user list --account physics

    Args:
        account: Only the users of this account.
    """
    rows = ctx.slurm.accounting.users()
    if account is not None:
        name = _existing(ctx, account)
        rows = [row for row in rows if name in row["accounts"]]
    return Report(rows)


def add_user(ctx: Context, user: str, /, *, account: str | None = None) -> Plan:
    """Let a user run jobs in an account. A user's first account becomes the default.

    Example: clusterctl slurm user add carol --account physics

    Args:
        user: A name that `getent passwd` knows on the Slurm host.
        account: Default: slurm.defaultAccount.
    """
    if account is None and not (account := ctx.settings.slurm.default_account):
        raise UsageError("give --account, or set slurm.defaultAccount")
    who, name = user_name(user), account_name(account)
    return _plan(ctx, f"add {who} to the account {name}", lambda c: c.add_user(who, name))


def default(ctx: Context, user: str, account: str, /) -> Plan:
    """Choose the account that a user's jobs go to when they name none.

    Example: clusterctl slurm user default alice physics

    Args:
        user: The user.
        account: One of the user's accounts.
    """
    who, name = user_name(user), account_name(account)
    action = f"make {name} the default account of {who}"
    return _plan(ctx, action, lambda changes: changes.set_default(who, name))


def _existing(ctx: Context, account: str) -> str:
    return str(AccountChanges(ctx.slurm.accounting).account(account_name(account))["name"])


def _of_account(ctx: Context, account: str | None, rows: list[Row]) -> Report:
    if account is not None:
        name = _existing(ctx, account)
        rows = [row for row in rows if row["account"] == name]
    return Report(rows, names=list(dict.fromkeys(row["account"] for row in rows)))


def _set(ctx: Context, account: str | None, settings: Sequence[str]) -> Plan:
    if account is None:
        raise UsageError("name the account whose limits are to be set")
    name = account_name(account)
    action = f"set {' '.join(settings)} on the account {name}"
    return _plan(ctx, action, lambda changes: changes.set_on_account(name, settings))


def _plan(ctx: Context, action: str, make: Callable[[AccountChanges], Change]) -> Plan:
    def prepare(_: Sequence[str]) -> Work:
        changes = AccountChanges(ctx.slurm.accounting)
        change = make(changes)

        def act(_: "Run") -> Report:
            try:
                return Report({"status": Status.OK.value, **changes.apply(change)})
            except TargetError as error:
                return _failure(error.status, str(error), error.exit_code)
            except KeyboardInterrupt:
                return _failure(Status.UNKNOWN, "interrupted", ExitCode.INTERRUPTED)

        sends = f"Sends:   sacctmgr {' '.join(change.words)}"
        return Work(act, notes=[sends if change.needed else "It is so already."])

    return Plan(action, (), prepare)


def _failure(status: Status, error: str, code: ExitCode) -> Report:
    return Report({"status": status.value, "error": error}, names=(), exit_code=code)
