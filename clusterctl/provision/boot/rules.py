"""Which script a node is to boot."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from clusterctl.config.model.nodes import BootRule
from clusterctl.nodes.machines import Machines
from clusterctl.provision.addresses import Gap


class Choice(NamedTuple):
    path: str
    persistent: bool = False


class BootRules:
    def __init__(
        self, rules: Sequence[BootRule], machines: Machines, select: Callable[[str], list[str]]
    ) -> None:
        self._rules = rules
        self._machines = machines
        self._select = select

    def choice(self, node: str, override: str | None = None, persistent: bool = False) -> Choice:
        path, static = Choice(override) if override is not None else self._configured(node)
        return Choice(path, persistent or static)

    def _configured(self, node: str) -> Choice:
        if own := self._machines.node(node).boot_path:
            return Choice(own)
        numbers = self._numbers.get(node, [])
        if not numbers:
            raise Gap("no boot path; add a bootPaths rule or a bootPath, or pass --boot-path")
        if len(numbers) > 1:
            rules = " and ".join(f"bootPaths[{n}] ({self._rules[n].path})" for n in numbers)
            raise Gap(f"in more than one boot rule: {rules}")
        rule = self._rules[numbers[0]]
        return Choice(rule.path, rule.static)

    @cached_property
    def _numbers(self) -> dict[str, list[int]]:
        numbers = defaultdict(list)
        for number, rule in enumerate(self._rules):
            for node in self._select(rule.nodes):
                numbers[node].append(number)
        return numbers
