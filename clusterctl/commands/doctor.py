"""`doctor`: check what this site's commands need."""

from clusterctl.commands.marks import in_person
from clusterctl.context import Context
from clusterctl.output.report import Report


@in_person
def doctor(ctx: Context, *, remote: bool = False) -> Report:
    """Check the configuration, keys and programs that this site needs, and say how to mend them.

    Example: clusterctl doctor --remote

    Args:
        remote: Also log in to each role's host, and ask Slurm.
    """
    from clusterctl.workflows.doctor import findings, local, needs
    from clusterctl.workflows.doctor import remote as on_hosts

    found = list(local.configuration(ctx))
    if any(finding.status == "failed" for finding in found):
        return findings.report(found)
    jobs = ctx.resolved.tree.at("jobs")
    wanted = needs.needs(ctx.settings, jobs.text("role"), jobs.text("defaults", "scheduler"))
    found += [*local.journal(ctx), *local.ssh(ctx), *local.secrets(ctx), *local.bmcs(ctx)]
    found += local.programs_and_files(need for need in wanted if not need.role)
    if remote:
        found += [*on_hosts.roles(ctx, wanted), *on_hosts.protected_hosts(ctx)]
    return findings.report(found)
