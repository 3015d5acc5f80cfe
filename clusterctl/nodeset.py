"""ClusterShell's node set syntax: scanning, expanding and folding.

Sets are plain Python collections of names. They are folded only for display.
"""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from clusterctl.errors import UsageError

MAX_NAMES = 1_000_000

_TOKEN = re.compile(r"\s*+(?:([,!&^])|((?:[^\s,!&^\[\]]++|\[[^\[\]]*+\])++))")
_ONE_NAME = re.compile(r"[\w.-]+")
_ADDING = (",", "^")
_BRACKET = re.compile(r"\[([^\[\]]*)\]")
_RANGE = re.compile(r"\s*([0-9]{1,18})(?:\s*-\s*([0-9]{1,18})(?:/([0-9]{1,18}))?)?\s*")
_DIGITS = re.compile(r"([0-9]+)")
_LABEL = r"[A-Za-z0-9_][A-Za-z0-9_-]{0,62}"
_HOST_NAME = re.compile(rf"{_LABEL}(?:\.{_LABEL})*\.?")
_NUMBER_LABELS = re.compile(r"(?:(?:0[xX][0-9a-fA-F]+|[0-9]+)\.?)++")
_LONGEST_HOST_NAME = 253


class NodeSetError(UsageError):
    """A node set cannot be read, or does not resolve."""


def terms(expression: str) -> Iterator[tuple[str, str]]:
    """Each operand with the operator before it, left to right. White space is a union."""
    expression = expression.strip()
    position = 0
    operator: str | None = ","
    while position < len(expression):
        token = _TOKEN.match(expression, position)
        if token is None:
            raise NodeSetError(f"{_quoted(expression)} has a bracket without its partner")
        position = token.end()
        if token[2]:
            yield operator or ",", token[2]
        elif operator:
            raise NodeSetError(f'{_quoted(expression)} has nothing before a "{token[1]}"')
        operator = token[1]
    if not expression:
        raise NodeSetError("the node set is empty")
    if operator:
        raise NodeSetError(f'{_quoted(expression)} has nothing after its last "{operator}"')


def combine(result: set[str], operator: str, operand: Iterable[str]) -> None:
    """Apply one operator of a node set to the result so far."""
    match operator:
        case ",":
            result.update(operand)
        case "!":
            result.difference_update(operand)
        case "&":
            result.intersection_update(operand)
        case "^":
            result.symmetric_difference_update(set(operand))
    refuse_beyond_limit(len(result))


def expand(expression: str) -> list[str]:
    """The names of a node set that has no groups or wildcards, in natural order."""
    names: set[str] = set()
    for operator, operand in bounded_terms(expression):
        combine(names, operator, expand_operand(operand))
    return natural_order(names)


def expand_as_written(expression: str) -> list[str]:
    """The same names in the order in which they were typed, repeats included."""
    if _ONE_NAME.fullmatch(expression):
        return [expression]
    kept = set(expand(expression))
    added = (operand for operator, operand in terms(expression) if operator in _ADDING)
    return [name for operand in added for name in _as_written(operand) if name in kept]


def _as_written(operand: str) -> Iterator[str]:
    parts = [
        [n for span in part.split(",") for n in expand_operand(f"[{span}]")] if odd else [part]
        for part, odd in zip(_BRACKET.split(operand), itertools.cycle((False, True)))
    ]
    return map("".join, itertools.product(*parts))


def bounded_terms(expression: str) -> list[tuple[str, str]]:
    """The terms of a node set that is known to be well formed and within the limit."""
    refuse_beyond_limit(most_names(expression))
    return list(terms(expression))


def most_names(expression: str) -> int:
    """How many names a node set has at most, counted without expanding, and up to the limit."""
    if _ONE_NAME.fullmatch(expression):
        return 1
    total = 0
    for operator, operand in terms(expression):
        total = total + _size(operand) if operator in _ADDING else max(total, _size(operand))
        if total > MAX_NAMES:
            break
    return total


def _size(operand: str) -> int:
    return math.prod(map(_count, _BRACKET.findall(operand))) if "[" in operand else 1


def expand_operand(operand: str) -> list[str]:
    """The names that one operand's brackets stand for."""
    if "[" not in operand:
        return [operand]
    refuse_beyond_limit(_size(operand))
    # A million copies of a long name would fill the memory before any was checked.
    if len(_BRACKET.sub("0", operand)) > _LONGEST_HOST_NAME:
        raise NodeSetError(f"{_quoted(operand)} is too long for a host name")
    from ClusterShell.NodeSet import RESOLVER_NOGROUP, NodeSet, NodeSetException

    try:
        return list(NodeSet(operand, resolver=RESOLVER_NOGROUP))
    except (NodeSetException, ValueError, TypeError) as error:
        raise NodeSetError(f"{_quoted(operand)} is not a node set: {error}") from None


def _count(ranges: str) -> int:
    """How many numbers a bracket holds. ClusterShell would expand it to find out."""
    total = 0
    for text in ranges.split(","):
        bounds = _RANGE.fullmatch(text)
        if bounds is None:
            raise NodeSetError(f"{_quoted(text)} is not a number or a range such as 1-40")
        first, last, step = int(bounds[1]), int(bounds[2] or bounds[1]), int(bounds[3] or 1)
        if last < first or step == 0:
            raise NodeSetError(f"the range {_quoted(text)} does not count upwards")
        total += (last - first) // step + 1
    return total


def refuse_beyond_limit(count: int) -> None:
    if count > MAX_NAMES:
        raise NodeSetError(f"a node set may hold at most {MAX_NAMES:,} names")


def _quoted(text: str) -> str:
    return f'"{text[:77]}..."' if len(text) > 80 else f'"{text}"'


def natural_key(name: str) -> tuple[str, str]:
    """Sorts n2 before n10."""
    parts = _DIGITS.split(name)
    for index in range(1, len(parts), 2):
        parts[index] = parts[index].zfill(20)
    return "".join(parts), name


def natural_order(names: Iterable[str]) -> list[str]:
    return sorted(names, key=natural_key)


def fold(names: Iterable[str], *, last_number_only: bool = False) -> str:
    """Write names as a node set.

    ClusterShell folds several dimensions in quadratic time, so it is given one at a time.
    `last_number_only` gives one bracket, at the end, which is all that Slurm and FreeIPMI read.
    """
    shapes: defaultdict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for name in set(names):
        parts = _DIGITS.split(name)
        shapes[tuple(parts[::2])].append(tuple(parts[1::2]))
    patterns: list[str] = []
    for texts, rows in shapes.items():
        axes = range(len(texts) - 2, -1, -1)
        if last_number_only:
            axes = axes[: 0 if texts[-1] else 1]
        for axis in axes:
            rows = _fold_axis(rows, axis)
        patterns += ("".join(map("".join, zip(texts, (*row, ""), strict=True))) for row in rows)
    return ",".join(sorted(patterns, key=lambda pattern: natural_key(pattern.replace("[", ""))))


def _fold_axis(rows: list[tuple[str, ...]], axis: int) -> list[tuple[str, ...]]:
    """Join the rows that differ in nothing but their number at `axis`."""
    from ClusterShell.RangeSet import RangeSet

    numbers: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for row in rows:
        numbers[row[:axis] + row[axis + 1 :]].append(row[axis])
    folded = []
    for rest, found in numbers.items():
        text = found[0] if len(found) == 1 else f"[{RangeSet(found)}]"
        folded.append((*rest[:axis], text, *rest[axis:]))
    return folded


def ip_address(text: str) -> str | None:
    """The usual spelling of an IP address, or None if `text` is not one."""
    import ipaddress

    try:
        address = ipaddress.ip_address(text)
    except ValueError:
        return None
    return None if "%" in text else str(getattr(address, "ipv4_mapped", None) or address)


def is_host(name: str) -> bool:
    """Whether `name` is safe to hand to ssh, a URL, a path or a shell."""
    # The resolver reads 10.1 and 010.0.0.1 as addresses, and not as the ones that they look like.
    if ":" in name or _NUMBER_LABELS.fullmatch(name):
        return ip_address(name) is not None
    return len(name) <= _LONGEST_HOST_NAME and _HOST_NAME.fullmatch(name) is not None


def checked_host(name: str) -> str:
    if not is_host(name):
        raise NodeSetError(f"{_quoted(name)} is not a host name or an IP address")
    return name
