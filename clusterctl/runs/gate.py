"""The checks that every change passes before anything is sent."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

from clusterctl.errors import Declined, Refused, TargetError
from clusterctl.nodeset import fold
from clusterctl.output.text import counted
from clusterctl.runs.console import Console
from clusterctl.runs.plan import Consent, Plan

JobCheck = Callable[[Sequence[str]], Mapping[str, str]]
"""The nodes that are not known to be free of jobs, each with the reason."""


class Protection(Protocol):
    def unknown(self, nodes: Sequence[str]) -> list[str]:
        """The names that an existing inventory does not know."""

    def protected(self, nodes: Sequence[str], *, with_roles: bool) -> tuple[list[str], list[str]]:
        """The protected machines among `nodes`, and what keeps the answer from being sure."""


class Gate:
    def __init__(
        self,
        *,
        context: str,
        consent: Consent,
        console: Console,
        protection: Protection,
        job_check: JobCheck | None,
        confirm_above: int,
    ) -> None:
        self.context = context
        self.consent = consent
        self._console = console
        self._protection = protection
        self._job_check = job_check
        self._confirm_above = confirm_above

    def admit(self, plan: Plan) -> tuple[list[str], list[str]]:
        """The nodes that may be touched, and the names that an emergency has to leave out."""
        if not plan.nodes:
            return [], []
        protected, broken = self._protection.protected(plan.nodes, with_roles=plan.takes_down)
        unknown = self._protection.unknown(plan.nodes)
        spared = self.consent.skip_protected or (plan.emergency and not self.consent.force)
        if spared and protected:
            self._console.warn(f"Leaving out protected hosts: {fold(protected)}")
        left_out = set(protected) if spared else set()
        unknown = [node for node in unknown if node not in left_out]
        unresolved = unknown if plan.emergency and not self.consent.force else []
        self._object(plan, broken, [] if spared else protected, [] if unresolved else unknown)
        left_out.update(unresolved)
        admitted = [node for node in plan.nodes if node not in left_out]
        if not admitted:
            raise Refused(f"nothing is left to {plan.action}: every host is protected or unknown")
        return admitted, unresolved

    def _object(
        self, plan: Plan, broken: list[str], protected: list[str], unknown: list[str]
    ) -> None:
        objections = list(broken)
        if protected:
            objections.append(f"protected: {fold(protected)} (--skip-protected leaves them out)")
        if unknown:
            objections.append(f"not in the inventory: {fold(unknown)}")
        if objections and not (self.consent.force or plan.emergency):
            raise Refused("\n".join([*objections, "Nothing was sent. --force overrides this."]))
        for objection in objections:
            flag = "--force" if self.consent.force else "--emergency"
            self._console.warn(f"{flag} overrides: {objection}")

    def check_jobs(self, plan: Plan, nodes: Sequence[str]) -> list[str]:
        """Refuse to end jobs. Returns what the preview must say about them."""
        if not plan.ends_jobs:
            return []
        if why_not := self._why_unchecked(plan):
            return [f"Jobs were not checked ({why_not})."]
        if busy := self.busy(plan, nodes):
            by_reason = defaultdict(list)
            for node, why in busy.items():
                by_reason[why].append(node)
            lines = [f"{fold(names)}: {why}" for why, names in by_reason.items()]
            advice = "Nothing was sent. Drain them and wait, or pass --lose-jobs."
            raise Refused("\n".join([f"{plan.action} could end running jobs", *lines, advice]))
        return ["Slurm reports no jobs on them."]

    def busy(self, plan: Plan, nodes: Sequence[str]) -> Mapping[str, str]:
        if not plan.ends_jobs or self._job_check is None or self._why_unchecked(plan):
            return {}
        try:
            return self._job_check(nodes)
        except TargetError as error:
            return dict.fromkeys(nodes, f"Slurm could not be asked: {error}")

    def _why_unchecked(self, plan: Plan) -> str:
        if plan.emergency:
            return "--emergency"
        if self.consent.lose_jobs:
            return "--lose-jobs"
        return "" if self._job_check else "slurm.role is unset, or safety.slurmAware is false"

    def preview(self, plan: Plan, nodes: Sequence[str], notes: Sequence[str]) -> None:
        lines = [f"Context: {self.context}", f"Action:  {plan.action}"]
        if nodes:
            lines.append(f"Nodes:   {fold(nodes)} ({counted(len(nodes), 'host')})")
        self._console.warn("\n".join([*lines, *notes]))

    def confirm(self, plan: Plan, count: int) -> None:
        if self.consent.yes:
            return
        if not self._console.interactive:
            raise Refused("there is no terminal to confirm on; pass -y to go ahead")
        if count > self._confirm_above and not plan.emergency:
            agreed = self._console.ask("Type the number of hosts to go ahead: ") == str(count)
        else:
            agreed = self._console.ask("Go ahead? [y/N] ").lower() in ("y", "yes")
        if not agreed:
            raise Declined("not confirmed; nothing was sent")
