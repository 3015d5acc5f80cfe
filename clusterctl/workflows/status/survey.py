"""Asks the BMCs, the nodes and Slurm, all at once."""

import re
from collections.abc import Callable, Sequence
from functools import cache

import msgspec

from clusterctl.context import Context
from clusterctl.errors import ClusterctlError, ConfigError, ExitCode, Skipped, Status, TargetError
from clusterctl.runs.console import Console
from clusterctl.runs.fanout import Attempt, Step, fan_out
from clusterctl.runs.outcome import Outcome

_UPTIME = re.compile(rb"^([0-9]{1,12})\.[0-9]+ [0-9.]+$", re.MULTILINE)

_Record = Callable[[Outcome], None]
_Ask = Callable[[Attempt, _Record], None]


class Answers(msgspec.Struct):
    by_source: dict[str, dict[str, Outcome]]
    """Source, then node. A node that was not asked, or is unknown to the source, is missing."""
    down: dict[str, str]
    """The sources that gave no answer at all, and why."""
    exit_code: ExitCode


class Survey:
    """Passwords are read once, here, so that it can be asked again and again."""

    def __init__(self, ctx: Context, nodes: Sequence[str]) -> None:
        self._ctx = ctx
        self._nodes = nodes
        self._sources: dict[str, _Ask] = {}
        self._unusable: dict[str, ClusterctlError] = {}
        for name, set_up in (("slurm", self._slurm), ("ssh", self._ssh), ("power", self._power)):
            try:
                if ask := set_up():
                    self._sources[name] = ask
            except ClusterctlError as error:
                self._unusable[name] = error

    def ask(self) -> Answers:
        found: dict[str, dict[str, Outcome]] = {name: {} for name in self._sources}
        down = {name: str(error) for name, error in self._unusable.items()}
        codes = [ExitCode.OK, *(error.exit_code for error in self._unusable.values())]

        def consult(attempt: Attempt) -> None:
            source, outcomes = self._sources[attempt.node], found[attempt.node]
            try:
                source(attempt, lambda outcome: outcomes.update({outcome.node: outcome}))
            except ClusterctlError as error:
                codes.append(error.exit_code)
                raise

        def finished(source: Outcome) -> None:
            codes.append(source.status.exit_code)
            if source.error:
                down[source.node] = (
                    "interrupted" if source.status is Status.SKIPPED else source.error
                )

        try:
            console = self._ctx.console
            fan_out(list(found), consult, limit=len(found), console=console, on_outcome=finished)
        except KeyboardInterrupt:
            codes.append(ExitCode.INTERRUPTED)
        # After Ctrl-C, answers still arrive.
        settled = {name: outcomes.copy() for name, outcomes in found.items()}
        codes += (o.status.exit_code for outcomes in settled.values() for o in outcomes.values())
        return Answers(settled, down, max(codes))

    def _slurm(self) -> _Ask | None:
        if not self._ctx.settings.slurm.role:
            return None
        slurm = self._ctx.slurm

        def ask(_: Attempt, record: _Record) -> None:
            states = slurm.states()
            for node in filter(states.__contains__, self._nodes):
                record(Outcome(node, Status.OK, details={"state": states[node]}))

        return ask

    def _ssh(self) -> _Ask:
        ssh, settings = self._ctx.ssh, self._ctx.settings
        destinations = {node: ssh.node(node) for node in self._nodes}
        patience = (settings.fanout.connect_timeout or settings.ssh.connect_timeout).seconds

        def step(attempt: Attempt) -> None:
            answer = ssh.run(destinations[attempt.node], ["cat", "/proc/uptime"], timeout=patience)
            uptime = _UPTIME.search(answer.stdout)
            attempt.details["uptime"] = uptime and int(uptime[1])

        return _of_each(self._nodes, step, settings.fanout.max)

    def _power(self) -> _Ask | None:
        if not self._ctx.settings.bmc.has_credential:
            return None
        from clusterctl.bmc import targets
        from clusterctl.bmc.driver import Distrusted

        ctx = self._ctx
        nodes = [node for node in self._nodes if ctx.machines.bmc(node)]
        usable, gaps = targets.resolve(nodes, ctx.machines, ctx.settings.bmc, ctx.secrets.login)
        if gaps and not usable:
            raise ConfigError(*targets.explained(gaps))
        # Its transports take long to load, so that is done while the other sources are asked.
        power = cache(lambda: ctx.power(list(usable)))
        left_out: dict[str, TargetError] = {node: Skipped(why) for node, why in gaps.items()}

        def step(attempt: Attempt) -> None:
            if attempt.node in left_out:
                raise left_out[attempt.node].with_traceback(None)
            try:
                power().read(attempt)
            except Distrusted as error:
                # A password that is sent again every few seconds would lock the account.
                left_out[attempt.node] = error
                raise

        return lambda source, record: _of_each(nodes, step, power().limit)(source, record)


def _of_each(nodes: Sequence[str], step: Step, limit: int) -> _Ask:
    def ask(source: Attempt, record: _Record) -> None:
        def unless_stopped(attempt: Attempt) -> None:
            if source.stop.is_set():
                raise Skipped("interrupted")
            step(attempt)

        def keep(outcome: Outcome) -> None:
            if not source.stop.is_set():
                record(outcome)

        fan_out(nodes, unless_stopped, limit=limit, console=Console(), on_outcome=keep)

    return ask
