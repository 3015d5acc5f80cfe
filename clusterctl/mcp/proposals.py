"""Changes that an assistant has planned, and that wait for a person."""

import secrets
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any, NamedTuple

from clusterctl.commands import catalog
from clusterctl.context import Choices
from clusterctl.errors import Refused
from clusterctl.mcp.session import InventoryOnly, Transcript
from clusterctl.nodeset import fold
from clusterctl.output.report import Report
from clusterctl.output.text import printable
from clusterctl.runs.plan import Consent

_LIFETIME = 15 * 60


class Proposal(NamedTuple):
    command: str
    operands: tuple[str, ...]
    nodes: str
    """Resolved when it was planned, so a group that grows adds nothing."""
    preview: str
    needs_count: bool
    expires: float


class Proposals:
    def __init__(self, choices: Choices, clock: Callable[[], float] = time.time) -> None:
        self._choices = choices
        self._clock = clock
        self._waiting: dict[str, Proposal] = {}

    def plan(self, command: str, nodes: str, *operands: str) -> dict[str, Any]:
        """Take the change through the gate as a dry run, and keep what that showed."""
        with closing(InventoryOnly(self._choices, Consent(), Transcript())) as ctx:
            names = ctx.select(nodes)
            needs_count = len(names) > ctx.settings.safety.confirm_above
        proposal = Proposal(
            command, operands, fold(names), "", needs_count, self._clock() + _LIFETIME
        )
        shown = Transcript()
        self._run(proposal, Consent(dry_run=True), shown)
        plan_id = secrets.token_hex(8)
        self._waiting[plan_id] = proposal._replace(preview=_preview(shown))
        return {"planId": plan_id, "preview": _preview(shown)}

    def find(self, plan_id: str) -> Proposal:
        return self._checked(self._waiting.get(plan_id))

    def take(self, plan_id: str) -> Proposal:
        """Only one caller gets it, whatever then becomes of it."""
        return self._checked(self._waiting.pop(plan_id, None))

    def _checked(self, proposal: Proposal | None) -> Proposal:
        if proposal is None or proposal.expires < self._clock():
            raise Refused("there is no such plan: it was used, declined or has expired; plan again")
        return proposal

    def apply(self, proposal: Proposal, answer: str) -> dict[str, Any]:
        person = _Person(proposal.preview, answer)
        return person.answer(self._run(proposal, Consent(), person))

    def _run(self, proposal: Proposal, consent: Consent, console: Transcript) -> Report:
        with closing(InventoryOnly(self._choices, consent, console)) as ctx:
            ctx.command = f"mcp {proposal.command}"
            command = catalog.load(proposal.command)
            return ctx.run(command(ctx, *proposal.operands, nodes=proposal.nodes))


def _preview(transcript: Transcript) -> str:
    return printable("\n".join(transcript.lines))


class _Person(Transcript):
    """Gives the gate the person's answer, if the gate asks about what the person saw."""

    interactive = True

    def __init__(self, confirmed: str, answer: str) -> None:
        super().__init__()
        self._confirmed = confirmed
        self._answer = answer

    def ask(self, question: str, *, secret: bool = False) -> str:
        if secret:
            return super().ask(question)
        if _preview(self) != self._confirmed:
            raise Refused("the nodes have changed since this was planned; nothing was sent")
        return self._answer
