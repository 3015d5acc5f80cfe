"""The options that every command takes, before or after its name."""

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from clusterctl.context import Choices
from clusterctl.runs.plan import Consent

TAKING_A_VALUE = ("--config", "--context", "--profile", "--set", "--fanout", "--output", "-o")


@Parameter(name="*", group=Group("Options of every command", sort_key=1))
@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GlobalOptions:
    config: Annotated[
        tuple[str, ...],
        Parameter(metavar="PATH", help="Also read this file or directory. Repeatable."),
    ] = ()
    no_default_config: Annotated[
        bool, Parameter(help="Skip /etc/clusterctl and ~/.config/clusterctl.")
    ] = False
    context: Annotated[str | None, Parameter(metavar="NAME", help="The context to act on.")] = None
    profile: Annotated[
        str | None, Parameter(metavar="NAME", help="Apply this profile's overrides.")
    ] = None
    set: Annotated[
        tuple[str, ...],
        Parameter(metavar="PATH=VALUE", help="Override one setting. Repeatable.", json_list=False),
    ] = ()
    fanout: Annotated[
        int | None, Parameter(metavar="N", help="How many nodes to work on at once.")
    ] = None
    output: Annotated[
        str,
        Parameter(
            alias="-o",
            metavar="FORMAT",
            help="table, wide, json, yaml, csv, nodeset, name, jq=PROGRAM.",
        ),
    ] = "table"
    dry_run: Annotated[bool, Parameter(help="Make every check, and change nothing.")] = False
    yes: Annotated[bool, Parameter(alias="-y", help="Do not ask.")] = False
    force: Annotated[bool, Parameter(help="Act on protected and unknown hosts too.")] = False
    skip_protected: Annotated[bool, Parameter(help="Leave protected hosts out.")] = False
    lose_jobs: Annotated[bool, Parameter(help="Go ahead even if running jobs end.")] = False
    quiet: Annotated[bool, Parameter(alias="-q", help="Print no notes.")] = False
    verbose: Annotated[bool, Parameter(alias="-v", help="Say what is being done.")] = False
    progress: Annotated[bool, Parameter(help="Show progress even without a terminal.")] = False

    def choices(self) -> Choices:
        fanout = () if self.fanout is None else (f"fanout.max={self.fanout}",)
        return Choices(
            self.config, not self.no_default_config, self.context, self.profile, self.set + fanout
        )

    def consent(self) -> Consent:
        return Consent(self.dry_run, self.yes, self.force, self.skip_protected, self.lose_jobs)
