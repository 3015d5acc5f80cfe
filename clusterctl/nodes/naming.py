"""A node's host name and BMC name, from the site's naming rules."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from clusterctl.config.model.nodes import Naming, NamingRule
from clusterctl.errors import ConfigError, suggestion
from clusterctl.nodeset import is_host
from clusterctl.value import Path, Value

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")
# Python would read [[:digit:]] as a set of the characters [:digt and a bracket.
_POSIX_CLASS = re.compile(r"\[:(alnum|alpha|digit|lower|xdigit):\]")
_CLASSES = {"alnum": "a-z0-9", "alpha": "a-z", "digit": "0-9", "lower": "a-z", "xdigit": "0-9a-f"}


class _Rule(NamedTuple):
    path: Path
    prefixes: tuple[str, ...]
    pattern: re.Pattern[str]
    host: str
    bmc: str


class Names:
    def __init__(
        self, naming: Naming, domains: Mapping[str, str], tree: Value | None = None
    ) -> None:
        """`tree` is the merged configuration, which knows where each rule was written."""
        self._tree = tree or Value(None)
        self._values = {f"domains.{name}": domain for name, domain in domains.items() if domain}
        self._values |= {"bmcPrefix": naming.bmc_prefix, "name": "{name}"}
        self._problems: list[str] = []
        self._rules = [self._compiled(rule, index) for index, rule in enumerate(naming.rules)]
        if self._problems:
            raise ConfigError(*self._problems)

    def host(self, name: str) -> str:
        return self._checked(self.both(name)[0], name, "fqdn")

    def bmc(self, name: str) -> str | None:
        bmc = self.both(name)[1]
        return bmc and self._checked(bmc, name, "bmc")

    def both(self, name: str) -> tuple[str, str | None]:
        """The two names, unchecked. There is no BMC where the rule names the node itself."""
        rule = self._rule_for(name)
        if rule is None:
            return name, None
        host, bmc = rule.host.replace("{name}", name) or name, rule.bmc.replace("{name}", name)
        return host, None if bmc in ("", name, host) else bmc

    def _rule_for(self, name: str) -> _Rule | None:
        for rule in self._rules:
            if name.startswith(rule.prefixes) and rule.pattern.fullmatch(name):
                return rule
        return None

    def _checked(self, result: str, name: str, field: str) -> str:
        if result != name and not is_host(result) and (rule := self._rule_for(name)):
            message = f"does not give a host name for {name}"
            raise ConfigError(self._problem((*rule.path, field), message))
        return result

    def _problem(self, path: Path, message: str) -> str:
        return self._tree.at(*path).problem(path, message)

    def _compiled(self, rule: NamingRule, index: int) -> _Rule:
        path: Path = ("naming", "rules", index)
        return _Rule(
            path,
            tuple(prefix.lower() for prefix in rule.match.prefixes) or ("",),
            self._pattern(rule.match.pattern, (*path, "match", "pattern")),
            self._template(rule.fqdn, (*path, "fqdn")),
            self._template(rule.bmc, (*path, "bmc")),
        )

    def _pattern(self, text: str, path: Path) -> re.Pattern[str]:
        try:
            return re.compile(_POSIX_CLASS.sub(lambda found: _CLASSES[found[1]], text) or ".*")
        except (re.error, OverflowError, RecursionError) as error:
            self._problems.append(self._problem(path, f"is not a regular expression: {error}"))
            return re.compile("")

    def _template(self, template: str, path: Path) -> str:
        def value(placeholder: re.Match[str]) -> str:
            if placeholder[1] not in self._values:
                message = f"{placeholder[0]} is not set{suggestion(placeholder[1], self._values)}"
                self._problems.append(self._problem(path, message))
            return self._values.get(placeholder[1], "")

        return _PLACEHOLDER.sub(value, template).lower().removesuffix(".")
