"""`secrets list` and `secrets check`. Neither prints a value."""

from clusterctl.context import Context
from clusterctl.errors import ExitCode, Status
from clusterctl.output.report import Report
from clusterctl.secrets import survey


def list_secrets(ctx: Context) -> Report:
    """List the keys of each Secret and the other secrets, with what uses them. Needs no key.

    Example: clusterctl secrets list
    """
    _ = ctx.settings
    rows = list(survey.listing(ctx.configuration.of_kind("Secret"), ctx.resolved.tree))
    names = [f"{row['name']}/{row['key']}" for row in rows if row["name"]]
    return Report(rows, names=names, summary="" if rows else "There are no secrets.")


def check(ctx: Context, *, decrypt: bool = False) -> Report:
    """Check that every secret is where the configuration says.

    Example: clusterctl secrets check --decrypt

    Args:
        decrypt: Also decrypt each one, and run the password helpers.
    """
    documents = ctx.configuration.of_kind("Secret")
    rows = list(survey.checks(documents, ctx.settings, ctx.secrets, decrypt=decrypt))
    failed = any(row["status"] is not Status.OK for row in rows)
    return Report(
        rows,
        summary="" if rows else "There are no secrets.",
        exit_code=ExitCode.FAILED if failed else ExitCode.OK,
    )
