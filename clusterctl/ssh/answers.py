"""Nodes' answers in groups, so that the odd ones stand out."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from clusterctl.nodeset import fold
from clusterctl.runs.outcome import Outcome


class Answer(NamedTuple):
    nodes: list[str]
    lines: list[str]
    ok: bool

    @property
    def heading(self) -> str:
        return f"{fold(self.nodes)} ({len(self.nodes)})"


def grouped(outcomes: Sequence[Outcome], fingerprints: Mapping[str, bytes]) -> list[Answer]:
    """By exact output and ending. The largest group is first, and of equals one that is ok."""
    groups = defaultdict(list)
    for outcome in outcomes:
        groups[fingerprints.get(outcome.node), outcome.status, outcome.error].append(outcome)
    mixed = len({text[-1] == "\n" for o in outcomes if (text := o.details.get("stdout"))}) > 1
    answers = [
        Answer([o.node for o in group], list(_lines(group[0], mark_end=mixed)), group[0].ok)
        for group in groups.values()
    ]
    return sorted(answers, key=lambda answer: (-len(answer.nodes), not answer.ok))


def _lines(outcome: Outcome, *, mark_end: bool) -> Iterator[str]:
    stdout, stderr = (outcome.details.get(stream, "") for stream in ("stdout", "stderr"))
    yield from _split(stdout)
    if mark_end and stdout and not stdout.endswith("\n"):
        yield "[no newline at the end]"
    yield from (f"[stderr] {line}" for line in _split(stderr))
    if not outcome.ok:
        yield f"[{outcome.status}: {outcome.error}]"


def _split(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def each_once(answers: Sequence[Answer]) -> str:
    return "".join(_block(f"--- {answer.heading}", answer.lines) for answer in answers)


def against_majority(answers: Sequence[Answer]) -> str:
    from difflib import unified_diff

    majority, *others = answers
    if not others:
        ending = [] if majority.ok else majority.lines[-1:]
        return _block(f"No differences: {majority.heading}", ending)
    return "".join(
        _block(
            f"--- {majority.heading}\n+++ {other.heading}",
            list(unified_diff(majority.lines, other.lines, lineterm=""))[2:],
        )
        for other in others
    )


def _block(heading: str, lines: Sequence[str]) -> str:
    return "\n".join([heading, *lines, ""])
