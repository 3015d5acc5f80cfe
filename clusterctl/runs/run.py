"""Work under way, and the outcomes that it has so far."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from clusterctl.errors import ClusterctlError, ExitCode, Status
from clusterctl.nodeset import natural_order
from clusterctl.output.report import Report
from clusterctl.runs.console import Console
from clusterctl.runs.fanout import Step, fan_out
from clusterctl.runs.outcome import Outcome
from clusterctl.runs.plan import Work


class Run:
    def __init__(
        self,
        nodes: Sequence[str],
        console: Console,
        *,
        busy: Callable[[Sequence[str]], Mapping[str, str]] = lambda _: {},
        on_outcome: Callable[[Outcome], None] = lambda _: None,
    ) -> None:
        self.nodes = nodes
        self.console = console
        self.outcomes: dict[str, Outcome] = {}
        self._busy = busy
        self._on_outcome = on_outcome

    def record(self, outcome: Outcome) -> None:
        """Report and journal an outcome. A later one for the same node replaces it."""
        self.outcomes[outcome.node] = outcome
        self._on_outcome(outcome)

    def skip(self, nodes: Iterable[str], why: str) -> None:
        for node in nodes:
            self.record(Outcome(node, Status.SKIPPED, why))

    def still_idle(self, nodes: Sequence[str]) -> list[str]:
        """Ask Slurm again, because jobs start meanwhile. Busy nodes are recorded as skipped."""
        busy = self._busy(nodes)
        for node, why in busy.items():
            self.skip([node], why)
        return [node for node in nodes if node not in busy]

    def each(self, nodes: Sequence[str], step: Step, *, limit: int) -> list[Outcome]:
        """Send one batch, and record its outcomes."""
        idle = self.still_idle(nodes)
        fan_out(idle, step, limit=limit, console=self.console, on_outcome=self.record)
        return [self.outcomes[node] for node in nodes]

    def perform(self, work: Work) -> Report:
        """Do the work, and account for every node however it ends."""
        try:
            return work.act(self) or self._report(work, "nothing was sent", ExitCode.OK)
        except KeyboardInterrupt:
            return self._report(work, "interrupted before anything was sent", ExitCode.INTERRUPTED)
        except (ClusterctlError, OSError) as error:
            if not self.outcomes:
                raise
            self.console.warn(f"Stopped: {error}")
            code = error.exit_code if isinstance(error, ClusterctlError) else ExitCode.FAILED
            return self._report(work, "the run stopped before its turn", code)

    def _report(self, work: Work, why_skipped: str, at_least: ExitCode) -> Report:
        self.skip([node for node in self.nodes if node not in self.outcomes], why_skipped)
        report = work.view([self.outcomes[node] for node in natural_order(self.outcomes)])
        return replace(report, exit_code=max(report.exit_code, at_least))
