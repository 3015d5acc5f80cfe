"""Compares DNS with itself, forward against reverse, and with the inventory."""

import ipaddress
import socket
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import urlsplit

import dns.exception
import dns.resolver
import dns.reversename

from clusterctl.config.model.services import Dns
from clusterctl.errors import ConfigError, Failed, Unreachable, reason
from clusterctl.nodeset import ip_address
from clusterctl.output.report import Row


class NameChecks:
    def __init__(self, settings: Dns) -> None:
        self._resolver = dns.resolver.Resolver(configure=False)
        # Read even with a server of our own, for the search domains.
        with suppress(dns.resolver.NoResolverConfiguration):
            self._resolver.read_resolv_conf("/etc/resolv.conf")
        self._resolver.lifetime = settings.timeout.seconds
        if settings.server:
            self._resolver.nameservers, self._resolver.port = _server(settings.server)

    def host(self, name: str, expected: str, facts: Row) -> None:
        """Fills in `facts`, and fails with all that disagrees. `name` may be an address."""
        if ip_address(name):
            facts["addresses"] = [name]
            if not (names := self._reverse(name)):
                raise Failed(f"{name} has no reverse record")
            name, expected = names[0], name
        canonical, reverse = self._look_up(name, facts)
        if problems := list(_disagreements({name, canonical}, reverse, expected)):
            raise Failed("; ".join(problems))

    def alias(self, name: str, facts: Row) -> None:
        """A service's addresses belong to hosts of other names, which must lead back to them."""
        canonical, reverse = self._look_up(name, facts)
        facts["target"] = canonical
        problems = []
        for address, hosts in reverse.items():
            if not hosts:
                problems.append(f"{address} has no reverse record")
            elif not any(address in self._forward(host)[1] for host in hosts):
                problems.append(f"{address} leads to {hosts[0]}, which does not lead back")
        if problems:
            raise Failed("; ".join(problems))

    def _look_up(self, name: str, facts: Row) -> tuple[str, dict[str, list[str]]]:
        facts["name"] = name
        canonical, addresses = self._forward(name)
        facts["addresses"] = addresses
        if not addresses:
            raise Failed("the name has no address")
        reverse = {address: self._reverse(address) for address in addresses}
        facts["reverse"] = list(dict.fromkeys(n for names in reverse.values() for n in names))
        return canonical, reverse

    def _forward(self, name: str) -> tuple[str, list[str]]:
        (own, first), (own6, second) = self._ask(name, "A"), self._ask(name, "AAAA")
        return own or own6, first + second

    def _reverse(self, address: str) -> list[str]:
        return self._ask(str(dns.reversename.from_address(address)), "PTR")[1]

    def _ask(self, name: str, kind: str) -> tuple[str, list[str]]:
        """The name at the end of any CNAMEs, and its records."""
        try:
            answer = self._resolver.resolve(name, kind, search=True)
        except (dns.resolver.NXDOMAIN, dns.resolver.NoAnswer):
            return "", []
        except dns.resolver.NoNameservers as error:
            # A server for a private zone often refuses what it does not hold.
            if any(attempt[3] == "REFUSED" for attempt in error.kwargs["errors"]):
                return "", []
            raise Unreachable(str(error)) from None
        except dns.exception.Timeout:
            raise Unreachable(f"DNS did not answer in {self._resolver.lifetime:g}s") from None
        except dns.exception.DNSException as error:
            raise Failed(str(error)) from None
        return _plain(answer.canonical_name), sorted(_plain(record) for record in answer)


def _disagreements(names: set[str], reverse: dict[str, list[str]], expected: str) -> Iterator[str]:
    if expected:
        version = ipaddress.ip_address(expected).version
        if {a for a in reverse if ipaddress.ip_address(a).version == version} != {expected}:
            yield f"the inventory has {expected}"
    for address, found in reverse.items():
        if not found:
            yield f"{address} has no reverse record"
        elif not names & set(found):
            yield f"{address} leads back to {', '.join(found)}"


def _plain(record: object) -> str:
    return str(record).lower().removesuffix(".")


def _server(text: str) -> tuple[list[str], int]:
    try:
        parts = urlsplit(f"//[{text}]" if ":" in text and ip_address(text) else f"//{text}")
        found = socket.getaddrinfo(parts.hostname, None, type=socket.SOCK_DGRAM)
        return [str(each[4][0]) for each in found], parts.port or 53
    except (ValueError, OSError) as error:
        raise ConfigError(f'services.dns.server: "{text}": {reason(error)}') from None
