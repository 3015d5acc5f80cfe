"""A node's host name and BMC name, from the site's naming rules."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from clusterctl.config.model.nodes import Naming, NamingRule
from clusterctl.errors import ConfigError, suggestion
from clusterctl.nodeset import is_host

_PLACEHOLDER = re.compile(r"\{([^{}]*)\}")


class _Rule(NamedTuple):
    prefixes: tuple[str, ...]
    pattern: re.Pattern[str]
    host: str
    bmc: str


class Names:
    def __init__(self, naming: Naming, domains: Mapping[str, str]) -> None:
        self._values = {f"domains.{name}": domain for name, domain in domains.items() if domain}
        self._values |= {"bmcPrefix": naming.bmc_prefix, "name": "{name}"}
        self._rules = [self._compiled(rule, index) for index, rule in enumerate(naming.rules)]

    def host(self, name: str) -> str:
        rule = self._rule_for(name)
        return _filled(rule.host, name) if rule and rule.host else name

    def bmc(self, name: str) -> str | None:
        """None where the rules name no BMC, or name the node itself."""
        rule = self._rule_for(name)
        bmc = _filled(rule.bmc, name) if rule and rule.bmc else None
        return None if bmc in (name, self.host(name)) else bmc

    def _rule_for(self, name: str) -> _Rule | None:
        for rule in self._rules:
            if name.startswith(rule.prefixes) and rule.pattern.fullmatch(name):
                return rule
        return None

    def _compiled(self, rule: NamingRule, index: int) -> _Rule:
        path = f"naming.rules[{index}]"
        try:
            pattern = re.compile(rule.match.pattern or ".*")
        except re.error as error:
            raise ConfigError(f"{path}.match.pattern: {error}") from None
        return _Rule(
            tuple(prefix.lower() for prefix in rule.match.prefixes) or ("",),
            pattern,
            self._template(rule.fqdn, f"{path}.fqdn"),
            self._template(rule.bmc, f"{path}.bmc"),
        )

    def _template(self, template: str, path: str) -> str:
        def value(placeholder: re.Match[str]) -> str:
            if placeholder[1] not in self._values:
                hint = suggestion(placeholder[1], self._values)
                raise ConfigError(f"{path}: {placeholder[0]} is not set{hint}")
            return self._values[placeholder[1]]

        return _PLACEHOLDER.sub(value, template).lower().removesuffix(".")


def _filled(template: str, name: str) -> str:
    result = template.replace("{name}", name)
    if not is_host(result):
        raise ConfigError(f'naming.rules: "{result}", made for {name}, is not a host name')
    return result
